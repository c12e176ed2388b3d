package demangle

import (
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/recovered"
)

// atSigns reads "?NAME@@YAXXZ", whose at signs are no version.
var atSigns = Scheme{Prefixes: []string{"?"}, Demangle: func(name string, _ Form) (text, rest string, ok bool) {
	return strings.Cut(name[1:], "@@YAXXZ")
}}

// The clones are spelt as llvm-cxxfilt-19 spells them.
func TestEverySchemeTakesEverySuffix(t *testing.T) {
	names := map[string][2]string{
		"_Z5scalei":                      {"scale(int)", "scale"},
		"_ZN1a1bE":                       {"a::b", "a::b"},
		"_ZTV1a":                         {"vtable for a", "vtable for a"},
		"_ZN1a3$_0clEv":                  {"a::$_0::operator()()", "a::$_0::operator()"},
		"_ZN8._anon_01fEPS_":             {"._anon_0::f(._anon_0*)", "._anon_0::f"},
		"_Z1f5a$plt":                     {"f(a$plt)", "f"},
		"_Z3a@bv":                        {"a@b()", "a@b"},
		"_RNvC1a1f":                      {"a::f", "a::f"},
		"__RNvC1a1f":                     {"a::f", "a::f"},
		"_ZN4a..b1f17h0123456789abcdefE": {"a::b::f", "a::b::f"},
		"?f@@YAXXZ":                      {"f", "f"},
	}
	full, short := New(Full).With(atSigns), New(NoParams).With(atSigns)
	for name, want := range names {
		for _, clone := range []string{"", ".cold", ".isra.0.cold", ".arch_x86-64-v3.0", "._Msve2", ".__uniq.12", ".a$b", "."} {
			for _, linker := range []string{"", "@plt", "$plt", "$pltgot", "@@V_2.1", "@V_2@plt", "$plt@V"} {
				shown := ""
				if clone != "" {
					shown = " (" + clone + ")"
				}
				symbol := name + clone + linker
				if got := full.Name(symbol); got != want[0]+shown+linker {
					t.Errorf("%s = %q", symbol, got)
				}
				if got := short.Name(symbol); got != want[1]+linker {
					t.Errorf("%s without parameters = %q", symbol, got)
				}
			}
		}
	}
}

func TestSuffixesOfOneScheme(t *testing.T) {
	for name, want := range map[string]string{
		"___Z1fv_block_invoke.2":                      "invocation function for block in f()",
		"____Z1fv_block_invoke_2@plt":                 "invocation function for block in f()@plt",
		"___ZN3$_01fEv_block_invoke$plt":              "invocation function for block in $_0::f()$plt",
		"__ZN1a1bE$tlv$init":                          "a::b$tlv$init",
		"__RNvC1a1b$tlv$init":                         "a::b$tlv$init",
		"_RNvC1a1f.llvm.1":                            "a::f (.llvm.1)",
		"_ZN1a1f17h0123456789abcdefE.llvm.7.cold@plt": "a::f (.cold)@plt",
		"_ZN1a17h0123456789abcdefEv":                  "a::h0123456789abcdef()",
	} {
		if got := New(Full).Name(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestAddedSchemes(t *testing.T) {
	answering := func(text, rest string, ok bool) Scheme {
		return Scheme{Prefixes: []string{"_Z"}, Demangle: func(string, Form) (string, string, bool) { return text, rest, ok }}
	}
	base := New(Full)
	for want, d := range map[string]*Demangler{
		"first": base.With(answering("first", "", true), answering("second", "", true)),
		"later": base.With(answering("earlier", "", true)).With(answering("later", "", true)),
		"kept":  base.With(answering("kept", "", true)).With(atSigns),
		"f()": base.With(Scheme{}, answering("refused", "", false), answering("", "", true), answering("half", "v", true),
			answering(strings.Repeat("x", maxOutput), "", true),
			Scheme{Prefixes: []string{"_"}, Demangle: func(string, Form) (string, string, bool) { panic("broken") }}),
	} {
		if got := d.Name("_Z1fv"); got != want {
			t.Errorf("got %.20q, want %q", got, want)
		}
	}
	if recovered.Take() == "" {
		t.Error("the panic was not noted")
	}
	if got := base.Name("?f@@YAXXZ"); got != "void __cdecl f(void)" {
		t.Errorf("With changed its receiver, which gives %q", got)
	}
}
