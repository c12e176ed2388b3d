package demangle

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

type sample struct{ mangled, full string }

// samples returns compiler-made names with llvm-cxxfilt's reading of each.
func samples(t testing.TB) []sample { return readSamples(t, "testdata/names.tsv") }

func readSamples(t testing.TB, path string) (all []sample) {
	text, err := os.ReadFile(path)
	if err != nil || len(text) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for line := range strings.Lines(string(text)) {
		mangled, full, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "\t")
		all = append(all, sample{mangled: mangled, full: full})
	}
	return all
}

func TestFullFormMatchesLLVM(t *testing.T) {
	// LLVM 19 rejects the first and expands the pack twice in the second.
	fromSource := map[string]string{
		"_ZN4shop6nestedINS_3BoxEiEEvT_IS2_IT0_EE": "void shop::nested<shop::Box, int>(shop::Box<shop::Box<int>>)",
		"_ZN4shop4foldIJilEEEDTfrplfp_EDpT_":       "decltype((fp + ...)) shop::fold<int, long>(int, long)",
	}
	d := New(Full)
	for _, s := range samples(t) {
		s.full = cmp.Or(fromSource[s.mangled], s.full)
		if got := d.Name(s.mangled); got != s.full {
			t.Errorf("%s\n got %s\nwant %s", s.mangled, got, s.full)
		}
	}
}

func TestForms(t *testing.T) {
	for name, want := range map[string][3]string{
		"_ZNK2ns3BoxIiE3putIcEEvT_":   {"void ns::Box<int>::put<char>(char) const", "ns::Box<int>::put<char>", "ns::Box::put"},
		"_ZZ3runiEN5Local2goEv":       {"run(int)::Local::go()", "run()::Local::go", "run()::Local::go"},
		"_Z3runi.isra.0.cold":         {"run(int) (.isra.0.cold)", "run", "run"},
		"_Z3runi@plt":                 {"run(int)@plt", "run@plt", "run@plt"},
		"_Z3runi@@V_2":                {"run(int)@@V_2", "run@@V_2", "run@@V_2"},
		"__Z3runi":                    {"run(int)", "run", "run"},
		"_RNvMC4shopINtB2_3BoxlE3put": {"<shop::Box<i32>>::put", "<shop::Box<i32>>::put", "<shop::Box>::put"},
		"_RINvC4shop4passlE":          {"shop::pass::<i32>", "shop::pass::<i32>", "shop::pass"},
	} {
		for form, want := range want {
			if got := New(Form(form)).Name(name); got != want {
				t.Errorf("form %d of %s = %q, want %q", form, name, got, want)
			}
		}
	}
}

// The expected names are the paths in the Rust source.
func TestLegacyRust(t *testing.T) {
	for name, want := range map[string]string{
		"_ZN5names3run28_$u7b$$u7b$closure$u7d$$u7d$17ha51bb8212d3de4abE": "names::run::{{closure}}",
		"_ZN5names4pass17h0453e7392c6ae2e6E.llvm.7":                       "names::pass",
		"_ZN3std2io5stdio6_print17h0123456789abcdefE":                     "std::io::stdio::_print",

		"_ZN57_$LT$names..Grid$LT$T$C$_$GT$$u20$as$u20$names..Shape$GT$4area17h16b1c15075af74fbE": "<names::Grid<T,_> as names::Shape>::area",
	} {
		if got := New(Full).Name(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestOtherNamesPassUnchanged(t *testing.T) {
	for _, name := range []string{
		"", "_", "i", "main", "Z3runi", "_start", "_Z", "_R", "_ZERO", "_Rb_tree_color", "_Z99short", "_Z@plt",
		"_GLOBAL__sub_I_main.cc", "main.(*T).Run", "?run@@YAXH", "memcpy@GLIBC_2.14", "_Z\xff\x00",
	} {
		for _, form := range []Form{Full, NoParams, NoTemplates} {
			if got := New(form).Name(name); got != name {
				t.Errorf("form %d of %q = %q", form, name, got)
			}
		}
	}
}

func TestWarmNamesAllocateNothing(t *testing.T) {
	d, all := New(Full), append(samples(t), sample{mangled: "plain"}, sample{mangled: "_Zbad"})
	allocs := testing.AllocsPerRun(3, func() {
		for _, s := range all {
			d.Name(s.mangled)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want none", allocs)
	}
}

func TestMemoStaysWithinBudget(t *testing.T) {
	d, padding := New(Full), strings.Repeat("x", 8000)
	var group sync.WaitGroup
	for g := range 4 {
		group.Go(func() {
			for i := range memoBytes / len(padding) / 2 {
				id := fmt.Sprint("f", g/2, "_", i, padding) // goroutines race in pairs
				if got := d.Name(fmt.Sprint("_Z", len(id), id, "v")); got != id+"()" {
					t.Errorf("name %d came back as %.20q", i, got)
					return
				}
			}
		})
	}
	group.Wait()
	held := 0
	for i := range d.memo {
		for name, result := range d.memo[i].names {
			held += len(name) + len(result)
		}
	}
	if held > memoBytes || held < memoBytes/2 {
		t.Errorf("the memo holds %d bytes, want it nearly full at %d", held, memoBytes)
	}
}

func BenchmarkName(b *testing.B) {
	all := samples(b)
	b.Run("cold", func(b *testing.B) {
		d := New(Full)
		for i := 0; b.Loop(); i++ {
			d.demangle(all[i%len(all)].mangled)
		}
	})
	b.Run("warm", func(b *testing.B) {
		d := New(Full)
		for i := 0; b.Loop(); i++ {
			d.Name(all[i%len(all)].mangled)
		}
	})
}
