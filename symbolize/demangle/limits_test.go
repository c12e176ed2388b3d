package demangle

import (
	"fmt"
	"math/rand"
	"runtime"
	"strings"
	"testing"
	"testing/quick"

	lib "github.com/ianlancetaylor/demangle"

	"github.com/symkit/symkit/internal/recovered"
)

// pairs mangles P<P<...>, P<...>>, levels deep. Its innermost level is the
// given arguments, P is substitution p, and that level is substitution first.
func pairs(levels int, innermost string, p, first int) string {
	name := "1PI" + strings.Repeat(reference(p)+"I", levels-1) + innermost + "E"
	for i := range levels - 1 {
		name += reference(first+i) + "E"
	}
	return name
}

func plainPairs(levels int) string    { return "_Z1f" + pairs(levels, "ii", 0, 1) }
func templatePairs(levels int) string { return "_Z1fIiEv" + pairs(levels, "T_S1_", 1, 3) }

// rustPairs mangles a::f::<((), ()), ...>, each argument a pair of the one before.
func rustPairs(levels int) string { return rustPairsOf("TuuE", levels) }

func rustPairsOf(first string, levels int) string {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	name, last := "INvC1a1f"+first, 8
	for range levels - 1 {
		back := fmt.Sprintf("B%c%c%c_", digits[(last-1)/62/62], digits[(last-1)/62%62], digits[(last-1)%62])
		name, last = name+"T"+back+back+"E", len(name)
	}
	return "_R" + name + "E"
}

func closurePairs(levels int) string {
	name := "_Z1fNUliE_E"
	for i := range levels - 1 {
		name += "NUl" + reference(i) + reference(i) + "E_E"
	}
	return name
}

// emptyPacks doubles a pack of nothing in each enclosing function.
func emptyPacks(levels int) string {
	name := "_Z1fIJEEvZ1fIJT_T_EEv"
	for level := range levels - 1 {
		name += fmt.Sprintf("Z1fIJTL%d__TL%[1]d__EEv", level)
	}
	return name + "i" + strings.Repeat("E1a", levels)
}

func TestSmallDoublingsAreWrittenOut(t *testing.T) {
	want := "int"
	for range 10 {
		want = "P<" + want + ", " + want + ">"
	}
	for name, want := range map[string]string{
		plainPairs(10):    "f(" + want + ")",
		templatePairs(10): "void f<int>(" + want + ")",
		rustPairs(2):      "a::f::<((), ()), (((), ()), ((), ()))>",
	} {
		if got := New(Full).Name(name); got != want {
			t.Errorf("%s\n got %.200s\nwant %.200s", name, got, want)
		}
	}
}

func costlyNames() map[string]string {
	const deep = maxMangled/2 - 20
	return map[string]string{
		"20 pairs":            plainPairs(20),
		"60 pairs":            plainPairs(60),
		"pairs of parameters": templatePairs(60),
		"pairs of closures":   closurePairs(60),
		"pairs in Rust":       rustPairs(60),
		"silent Rust impls":   rustPairsOf("MINvC1a1f"+strings.Repeat("a", 15000)+"Ea", 21),
		"silent Rust paths":   rustPairsOf("C0", 60),
		"a cycle in Rust":     "_RNvB_1f",
		"a long Rust cycle":   "_RNvMINvC1a1f" + strings.Repeat("a", 15000) + "EB_1f",
		"Rust lifetimes":      "_RINvC1a1fFGzzzzzzzz_EuE",
		"long Punycode":       "_RCu16000" + strings.Repeat("a", 16000),
		"pairs past a rarity": "_Z1fIiEvDAi" + pairs(60, "T_S1_", 1, 3),
		"empty packs":         emptyPacks(60),
		"pack expansions":     "_Z1fIJiiiiEEv" + strings.Repeat("Dp1PIT_", 40) + strings.Repeat("E", 40),
		"conversions":         "_Z" + strings.Repeat("N1acvT_I", 50) + "i" + strings.Repeat("EE", 50) + "v",
		"deep pointers":       "_Z1f" + strings.Repeat("P", deep) + "i",
		"deep packs":          "_Z1fI" + strings.Repeat("J", deep) + strings.Repeat("E", deep) + "Evv",
		"deep expressions":    "_Z1fDT" + strings.Repeat("nt", deep) + "fp_E",
		"deep thunks":         "_Z" + strings.Repeat("GA", deep) + "1fv",
		"deep past a rarity":  "_Z1fDAi" + strings.Repeat("P", deep) + "i",
		"long":                "_Z1f" + strings.Repeat("P", 10<<20) + "i",
		"long in Rust":        "_RINvC1a1f" + strings.Repeat("R", 10<<20) + "uE",
	}
}

// boundedName fails t if name takes much memory or gives much output.
func boundedName(t *testing.T, form Form, name string) string {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := New(form).Name(name)
	runtime.ReadMemStats(&after)
	if what := recovered.Take(); what != "" {
		t.Error(what)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > 64<<20 || len(got) > maxOutput+len(name) {
		t.Errorf("%.300q allocated %d bytes and gave %d", name, used, len(got))
	}
	return got
}

func TestCostlyNamesPassUnchanged(t *testing.T) {
	for kind, name := range costlyNames() {
		t.Run(kind, func(t *testing.T) {
			if got := boundedName(t, Full, name); got != name {
				t.Errorf("got %.100s", got)
			}
			boundedName(t, NoParams, name)
			boundedName(t, NoTemplates, name)
		})
	}
}

func TestShortFormsSkipCostlyParameters(t *testing.T) {
	if got := New(NoParams).Name(templatePairs(60)); got != "f<int>" {
		t.Errorf("got %.100s, want f<int>", got)
	}
}

func TestDeepestRustName(t *testing.T) {
	const depth = maxMangled - 20
	got := boundedName(t, Full, "_RINvC1a1f"+strings.Repeat("R", depth)+"uE")
	if want := "a::f::<" + strings.Repeat("&", depth) + "()>"; got != want {
		t.Errorf("got %.100s", got)
	}
}

// The weights bound the library only while both number substitutions alike.
// Its message for a reference that is out of range gives away its count.
func TestWeigherNumbersSubstitutionsAsTheLibraryDoes(t *testing.T) {
	compared := 0
	for _, s := range samples(t) {
		encoding, ok := strings.CutPrefix(s.mangled, "_Z")
		if !ok {
			continue
		}
		w := weigher{rest: encoding}
		if w.encoding(true); w.rest != "" || w.unweighed != "" {
			t.Errorf("%s: stopped at %s", s.mangled, w.rest+w.unweighed)
		}
		_, err := lib.ToAST(s.mangled + reference(9999))
		var want int
		if n, _ := fmt.Sscanf(fmt.Sprint(err), "substitution index out of range (9999 >= %d)", &want); n == 1 {
			if compared++; len(w.subs) != want {
				t.Errorf("%s has %d substitutions, want %d", s.mangled, len(w.subs), want)
			}
		}
	}
	if compared < 20 {
		t.Errorf("only %d names could be compared", compared)
	}
}

func TestSplicedNamesStayBounded(t *testing.T) {
	all := samples(t)
	for _, name := range []string{templatePairs(40), closurePairs(40), rustPairs(40), emptyPacks(40)} {
		all = append(all, sample{mangled: name})
	}
	property := func(first, second, cut, resume uint16, form uint8) bool {
		a, b := all[int(first)%len(all)].mangled, all[int(second)%len(all)].mangled
		name := a[:2+int(cut)%(len(a)-1)] + b[int(resume)%len(b):]
		return boundedName(t, Form(form%3), name) != "" && !t.Failed()
	}
	if err := quick.Check(property, &quick.Config{MaxCount: 2000, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func FuzzName(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(s.mangled, uint8(Full))
	}
	for _, name := range costlyNames() {
		if len(name) < 1000 {
			f.Add(name, uint8(Full))
		}
	}
	f.Fuzz(func(t *testing.T, name string, form uint8) {
		if got := boundedName(t, Form(form%3), name); got != name && (got == "" || !oneOf(name[0], "_?")) {
			t.Errorf("%q became %q", name, got)
		}
	})
}

func TestLimitOfOutput(t *testing.T) {
	const repeats = 246
	long := strings.Repeat("T", 1040)
	// Each form has one long type, references to it, and a last type that makes up the size.
	for _, c := range []struct{ mangled, again, opening, closing string }{
		{"_Z1f" + strings.Repeat("y", 200) + "%d%s%s%d%s", "S_", "f(" + strings.Repeat("unsigned long long, ", 200), ")"},
		{"_RINvC1a1fC%d%s%sC%d%sE", "B7_", "a::f::<", ">"},
	} {
		for size, ok := range map[int]bool{256<<10 - 1: true, 256 << 10: false} {
			start := c.opening + strings.Repeat(long+", ", 1+repeats)
			last := strings.Repeat("U", size-len(start)-len(c.closing))
			name := fmt.Sprintf(c.mangled, len(long), long, strings.Repeat(c.again, repeats), len(last), last)
			want := name
			if ok {
				want = start + last + c.closing
			}
			if got := boundedName(t, Full, name); got != want {
				t.Errorf("%d bytes: got %d, %.20q, want %.20q", size, len(got), got, want)
			}
		}
	}
}

// What follows "_Z" counts, with each reference replaced by what it stands for.
func TestLimitOfACXXNameWrittenOut(t *testing.T) {
	const repeats = 250
	long := strings.Repeat("T", 1040)
	for past := range 2 {
		last := strings.Repeat("U", 256<<10+past-len("1f")-(1+repeats)*len("1040"+long)-len("96"))
		name := fmt.Sprintf("_Z1f1040%s%s%d%s", long, strings.Repeat("S_", repeats), len(last), last)
		want := name
		if past == 0 {
			want = "f(" + strings.Repeat(long+", ", 1+repeats) + last + ")"
		}
		if got := boundedName(t, Full, name); got != want {
			t.Errorf("256 KiB and %d: got %.20q, want %.20q", past, got, want)
		}
	}
}
