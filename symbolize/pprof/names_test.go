package pprof_test

import (
	"context"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pprof"
)

func lineOf(t testing.TB, frame symbolize.Frame) profile.Line {
	p := &profile.Profile{Location: []*profile.Location{{ID: 1}}}
	always := func(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) { return append(dst, frame), nil }
	if err := pprof.Fill(context.Background(), p, symbolize.ResolverFunc(always)); err != nil {
		t.Fatal(err)
	}
	return p.Location[0].Line[0]
}

func TestShortNames(t *testing.T) {
	for source, names := range map[string]map[string]string{
		"symtab": {
			"work.cold": "work", "work.isra.0.cold": "work", "work.constprop.0.part.12": "work", "work.llvm.8812": "work",
			"work.__uniq.1234.llvm.5": "work", "_ZN2ns4workIiEEvT_.isra.0": "ns::work", "work.other": "work.other",
			"main._omp_fn.0": "main._omp_fn.0", "work@plt": "work@plt", "-[Cart add:]": "-[Cart add:]",
		},
		"dwarf": {
			"sort<int*, less<int> >": "sort", "Box<int>::put<char>": "Box::put", "operator()<int>": "operator()",
			"operator<": "operator<", "operator<<": "operator<<", "operator< <int>": "operator<", "operator<<int>": "operator<",
			"operator<< <char>": "operator<<", "operator<<<char>": "operator<<", "operator><int>": "operator>", "operator->": "operator->",
			"operator<=><int>": "operator<=>", "<lambda(int)>": "<lambda(int)>", "{closure#0}<fn() -> u8>": "{closure#0}",
			"<T as Trait>::call<u8>": "<T as Trait>::call", "half<open": "half<open", "my_operator<int>": "my_operator",
		},
		"pclntab": {"main.cold": "main.cold", "main.F[chan<- int]": "main.F[chan<- int]"},
		"perfmap": {
			"JS:~hot /a.js:2:13": "hot", "JS:^hot /a.js:2:13": "hot", "JS:*'hot /a.js:2:13": "hot", "LazyCompile:*hot /a.js:2": "hot",
			"JS:~ /app/a.js:7:1": "(anonymous a.js:7:1)", "Builtin:ArrayMap": "Builtin:ArrayMap", "py::<module>:/a.py": "py::<module>:/a.py",
			"void [app] C::M(int32[])[OptimizedTier1]": "void [app] C::M(int32[])", "void [app] C::M()[QuickJitted]": "void [app] C::M()",
			"table.cold": "table.cold",
		},
	} {
		for raw, want := range names {
			if f := lineOf(t, symbolize.Frame{Function: raw, Source: source}).Function; f.Name != want || f.SystemName != raw {
				t.Errorf("%s: got %q and %q, want %q", raw, f.Name, f.SystemName, want)
			}
		}
	}
}

func TestV8NamesFillInTheFields(t *testing.T) {
	frame := symbolize.Frame{Function: "JS:*get size /my app/a.js:2:13", Source: "perfmap"}
	l := lineOf(t, frame)
	if f := l.Function; f.Name != "get size" || f.Filename != "/my app/a.js" || f.StartLine != 2 || l.Line != 2 || l.Column != 13 {
		t.Errorf("got %+v in %+v", l, f)
	}
	frame.Line, frame.Column = 9, 4 // as a jitdump gives them
	if l := lineOf(t, frame); l.Line != 9 || l.Column != 4 || l.Function.StartLine != 2 {
		t.Errorf("got %+v in %+v", l, l.Function)
	}
}

func FuzzShortName(f *testing.F) {
	for _, seed := range []string{"operator<< <a<b> >", "JS:*f /a.js:1:2", "f.part.0", "><"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if got := lineOf(t, symbolize.Frame{Function: raw}).Function; got.SystemName != raw || got.Name == "" && raw != "" {
			t.Errorf("%q: got %+v", raw, got)
		}
	})
}

func TestCLeavesOfGoProfiles(t *testing.T) {
	cpu, nameless := &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}, &profile.Function{ID: 1}
	p := &profile.Profile{SampleType: []*profile.ValueType{cpu}, PeriodType: cpu, Function: []*profile.Function{nameless}}
	entry := fixture.Symbol(t, "gcc5.elf", "outer").Value
	first, both := load(t, p, "gcc5.elf", entry-1), loadLeaf(t, p, "gcc5.elf")
	first.Line, both.Line = []profile.Line{{Function: nameless}}, []profile.Line{{Function: nameless}}
	p.Sample = []*profile.Sample{{Location: []*profile.Location{first, both}, Value: []int64{1}}, {Location: []*profile.Location{both}, Value: []int64{1}}}

	before := p.String()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if pprof.Symbolize(ended, p) == nil || p.String() != before {
		t.Errorf("an ended context left\n%s", p)
	}
	pprof.Symbolize(t.Context(), p, pprof.Root(t.TempDir())) // which finds no file, and must not count twice
	symbolizeAll(t, p)
	leaf, caller := p.Sample[0].Location[0], p.Sample[0].Location[1]
	if leaf.Address != first.Address+1 || leaf.Line[len(leaf.Line)-1].Function.Name != "outer" || p.Sample[1].Location[0].Address != caller.Address+1 {
		t.Errorf("got\n%s", p)
	}
	checkLeaf(t, caller)
}
