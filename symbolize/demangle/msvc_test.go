package demangle

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// msvcSamples returns names that Clang made, with llvm-undname's reading of each.
func msvcSamples(t testing.TB) []sample { return readSamples(t, "testdata/msvc.tsv") }

func TestMSVCMatchesLLVM(t *testing.T) {
	d := New(Full)
	for _, s := range msvcSamples(t) {
		if got := d.Name(s.mangled); got != s.full {
			t.Errorf("%s\n got %s\nwant %s", s.mangled, got, s.full)
		}
		if got := d.Text("at " + s.mangled + "+0x1c"); got != "at "+s.full+"+0x1c" {
			t.Errorf("%s in a line = %s", s.mangled, got)
		}
	}
}

func TestMSVCForms(t *testing.T) {
	for name, want := range map[string][3]string{
		"??$put@D@?$Box@H@ns@@QEBAXD@Z": {"public: void __cdecl ns::Box<int>::put<char>(char) const", "ns::Box<int>::put<char>", "ns::Box::put"},
		"??1?$Box@H@@QAE@XZ":            {"public: __thiscall Box<int>::~Box<int>(void)", "Box<int>::~Box<int>", "Box::~Box"},
		"??BA@@QAE?AU?$Box@H@@XZ":       {"public: struct Box<int> __thiscall A::operator struct Box<int>(void)", "A::operator struct Box<int>", "A::operator struct Box"},
		"?n@?1??run@@YAXH@Z@4HA":        {"int `void __cdecl run(int)'::`2'::n", "`run'::`2'::n", "`run'::`2'::n"},
		"??_7?$Box@H@@6B@":              {"const Box<int>::`vftable'", "Box<int>::`vftable'", "Box::`vftable'"},
		"?f@A@@W3AEXXZ":                 {"[thunk]: public: virtual void __thiscall A::f`adjustor{4}'(void)", "A::f`adjustor{4}'", "A::f`adjustor{4}'"},
		"?run@@YAXH@Z.cold":             {"void __cdecl run(int) (.cold)", "run", "run"},
		"??_C@_13NEIAEHFG@?$AAx@":       {`L"x"`, `L"x"`, `L"x"`},
		// Two templates that a short form spells alike have a digit each.
		"?f@?$A@H@?$A@D@@YAXU2@@Z": {"void __cdecl A<char>::A<int>::f(struct A<char>)", "A<char>::A<int>::f", "A::A::f"},
		// LLVM 19 spells the second mention of the namespace as its key.
		"?f@?A0x1234abcd@@YAXUS@1@@Z": {"void __cdecl `anonymous namespace'::f(struct `anonymous namespace'::S)", "`anonymous namespace'::f", "`anonymous namespace'::f"},
		// Clang made this of "namespace n { namespace { struct S; void f(S); } }", and LLVM 19 miscounts it.
		"?f@?A0xDC34F783@n@@YAXUS@?A0xDC34F783@1@@Z": {"void __cdecl n::`anonymous namespace'::f(struct n::`anonymous namespace'::S)", "n::`anonymous namespace'::f", "n::`anonymous namespace'::f"},
		// LLVM 19 rejects the first three, and names only the first base of the last.
		"??__E?$v@H@@YAXXZ": {"void __cdecl `dynamic initializer for 'v<int>''(void)", "`dynamic initializer for 'v<int>''", "`dynamic initializer for 'v''"},
		"?f@@YA?A_PXZ":      {"auto __cdecl f(void)", "f", "f"},
		"?f@@YA?A_TXZ":      {"decltype(auto) __cdecl f(void)", "f", "f"},
		"??_7C@@6BA@@B@@@":  {"const C::`vftable'{for `A's `B'}", "C::`vftable'{for `A's `B'}", "C::`vftable'{for `A's `B'}"},
	} {
		for form, want := range want {
			if got := New(Form(form)).Name(name); got != want {
				t.Errorf("form %d of %s = %q, want %q", form, name, got, want)
			}
		}
	}
}

func TestMSVCUnreadableNamesPassUnchanged(t *testing.T) {
	const levels = 1000
	// Each level has the one before it nine times.
	multiplied := "?f@@YAXPAH"
	for _, digit := range "012345678" {
		multiplied += "P6AX" + strings.Repeat(string(digit), 9) + "@Z"
	}
	// Each pointer copies a parameter of 100 kB, and the function is only a scope.
	copied := "?x@?1??f@@YAXU" + strings.Repeat("n", 1000) + "@@P6AX" + strings.Repeat("0", 100) + "@Z" + strings.Repeat("P6AX1@Z", 1000) + "@Z@4HA"
	for _, name := range []string{
		"?", "??", "?why", "?f@@YAXXZx", "?f@@YAX0@Z", "?f@1@YAXXZ", "??0@QAE@XZ", "??BA@@QAE@XZ", "?f@@YAXU?$?0H@@@Z",
		"??@0123456789abcdef0123456789abcdef@", "??_C@_01A@abc@", "??_C@_0A@A@@", "?x@@3YPPPPPPPPPPPPPPPP@HA", "?x@@3YA@HA",
		"??$f@$0BAAAAAAAAAAAAAAAA@@@YAXXZ", multiplied + "@Z", copied,
		"?x@@3" + strings.Repeat("PA", levels) + "HA",
		"?x@@3" + strings.Repeat("U?$A@", levels) + "H" + strings.Repeat("@@", levels) + "A",
		strings.Repeat("?x@?1?", levels) + "?f@@YAXXZ" + strings.Repeat("@4HA", levels),
	} {
		for _, form := range []Form{Full, NoParams, NoTemplates} {
			if got := boundedName(t, form, name); got != name {
				t.Errorf("form %d of %.80s = %.80s", form, name, got)
			}
		}
	}
}

func TestMSVCCutNamesPassUnchanged(t *testing.T) {
	for _, s := range msvcSamples(t) {
		if strings.HasPrefix(s.mangled, "??_B") || strings.HasPrefix(s.mangled, "??__J") {
			continue // a guard's last number is optional
		}
		for end := range len(s.mangled) {
			if text, _, ok := demangleMSVC(s.mangled[:end], Full); ok {
				t.Errorf("%s = %s", s.mangled[:end], text)
			}
		}
	}
}

// checkMSVC calls the scheme itself, so that a panic is not recovered.
func checkMSVC(t *testing.T, name string) {
	_, fullRest, fullOK := demangleMSVC(name, Full)
	for _, form := range []Form{Full, NoParams, NoTemplates} {
		text, rest, ok := demangleMSVC(name, form)
		if ok && (len(text) >= maxOutput+len(name) || !strings.HasSuffix(name, rest)) || fullOK && (!ok || rest != fullRest) {
			t.Errorf("form %d of %q = %.200q, %q, %v", form, name, text, rest, ok)
		}
	}
}

func TestMSVCDamagedNames(t *testing.T) {
	all, random := msvcSamples(t), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		head, tail := all[random.IntN(len(all))].mangled, all[random.IntN(len(all))].mangled
		checkMSVC(t, head[:random.IntN(len(head))]+tail[random.IntN(len(tail)):])
		changed := []byte(head)
		changed[random.IntN(len(head))] = byte(random.IntN(128))
		checkMSVC(t, string(changed))
	}
}

func FuzzMSVC(f *testing.F) {
	for _, s := range msvcSamples(f) {
		f.Add(s.mangled)
	}
	f.Fuzz(func(t *testing.T, name string) { checkMSVC(t, name[:min(len(name), maxMangled)]) })
}
