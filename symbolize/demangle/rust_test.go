package demangle

import (
	"math/rand"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	lib "github.com/ianlancetaylor/demangle"

	"github.com/symkit/symkit/internal/escape"
)

func rustSamples(t testing.TB) []sample {
	fromLLVM := slices.DeleteFunc(samples(t), func(s sample) bool { return !strings.HasPrefix(s.mangled, "_R") })
	return append(fromLLVM, readSamples(t, "testdata/rust.tsv")...)
}

func TestRustMatchesRustsOwnDemangler(t *testing.T) {
	d := New(Full)
	for _, s := range readSamples(t, "testdata/rust.tsv") {
		if got := d.Name(s.mangled); got != s.full {
			t.Errorf("%s\n got %s\nwant %s", s.mangled, got, s.full)
		}
	}
}

// The expected names follow from the grammar.
func TestRareRust(t *testing.T) {
	for name, want := range map[string][2]string{
		"_RNSNvC1a1f6vtable":                  {"a::f::{shim:vtable#0}", "a::f::{shim:vtable#0}"},
		"_RNXNvC1a1fs0_0":                     {"a::f::{X#2}", "a::f::{X#2}"},
		"_RNCC1aslYGhA16ahyd_0":               {"a::{closure#18446744073709551615}", "a::{closure#18446744073709551615}"},
		"_RNcNtC1a1T0":                        {"a::T", "a::T"},
		"_RNvC1a3_1_b":                        {"a::1_b", "a::1_b"},
		"_RNvC1a2ö":                           {"a::ö", "a::ö"},
		"_RINvC1a1fL_pKpE":                    {"a::f::<'_, _, _>", "a::f"},
		"_RNvYWPhuNtC1a1T1f":                  {"<*const u8 is !null as a::T>::f", "<*const u8 is !null as a::T>::f"},
		"_RNvMC1aDNtC1a1Tp1NKj1_EL_1f":        {"<dyn a::T<N = 1>>::f", "<dyn a::T>::f"},
		"_RNvMC1aDINtC1a1ThEp1IuEL_1f":        {"<dyn a::T<u8, I = ()>>::f", "<dyn a::T>::f"},
		"_RINvC1a1fKRe3c3e_KQTEE":             {`a::f::<"<>", {&mut ()}>`, "a::f"},
		"_ZN7a$u1b$b1f17h0123456789abcdefE":   {"a$u1b$b::f", "a$u1b$b::f"},
		"__ZN8_$SP$a.$1f17h0123456789abcdefE": {"@a.$::f", "@a.$::f"},
	} {
		if got := [2]string{New(Full).Name(name), New(NoTemplates).Name(name)}; got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestMalformedRustPassesUnchanged(t *testing.T) {
	for kind, name := range map[string]string{
		"a later version":          "_R1NvC1a1f",
		"cut short":                "_RNvC1a5f@plt",
		"trailing text":            "_RNvC1a1fx",
		"a reference ahead":        "_RNvB9_1fC1a",
		"a reference to itself":    "_RB_",
		"an unbound lifetime":      "_RINvC1a1fRL0_hE",
		"a lifetime out of scope":  "_RINvC1a1fFG_EuRL0_hE",
		"a large disambiguator":    "_RNCC1aslYGhA16ahye_0",
		"a large length":           "_RC99999999999999999999a",
		"a third truth value":      "_RINvC1a1fKb2_E",
		"a surrogate":              "_RINvC1a1fKcd800_E",
		"a negative unsigned":      "_RINvC1a1fKhn1_E",
		"a string of half a byte":  "_RINvC1a1fKRe6_E",
		"Punycode cut short":       "_RCu3a_z",
		"Punycode of a C1 control": "_RCu1a",
	} {
		if got := New(Full).Name(name); got != name {
			t.Errorf("%s: got %q", kind, got)
		}
	}
}

// Each level doubles how often 15,000 bytes are read, for four bytes of output.
func TestLimitOfRustWork(t *testing.T) {
	silent := "MINvC1a1f" + strings.Repeat("a", 15000) + "Ea"
	for levels, want := range map[int]int{7: 127, 8: 0} {
		if got := strings.Count(New(Full).Name(rustPairsOf(silent, levels)), "<i8>"); got != want {
			t.Errorf("%d levels name the impl %d times, want %d", levels, got, want)
		}
	}
}

// checkRust calls the schemes directly, so that no panic is hidden.
func checkRust(t *testing.T, name string, form Form) {
	isText := func(s string) bool { return utf8.ValidString(s) && !strings.ContainsFunc(s, escape.IsUnsafe) }
	for _, scheme := range []func(string, Form) (string, string, bool){demangleRust, demangleLegacyRust} {
		text, rest, ok := scheme(name, form)
		if ok && (len(text) >= maxOutput || len(rest) >= len(name) || isText(name) && utf8.ValidString(text) && !isText(text)) {
			t.Errorf("%q gave %.100q and left %q", name, text, rest)
		}
	}
}

func TestDamagedRustNames(t *testing.T) {
	random, all := rand.New(rand.NewSource(1)), rustSamples(t)
	for range 50_000 {
		name, other := []byte(all[random.Intn(len(all))].mangled), all[random.Intn(len(all))].mangled
		for range 1 + random.Intn(3) {
			name[random.Intn(len(name))] = other[random.Intn(len(other))]
		}
		checkRust(t, string(name), Form(random.Intn(3)))
		checkRust(t, string(name[:random.Intn(len(name))]), Full)
	}
}

func FuzzRust(f *testing.F) {
	for _, s := range rustSamples(f) {
		f.Add(s.mangled, uint8(Full))
	}
	f.Add(rustPairs(10), uint8(Full))
	f.Fuzz(func(t *testing.T, name string, form uint8) {
		checkRust(t, name[:min(len(name), maxMangled)], Form(form%3))
	})
}

func BenchmarkRust(b *testing.B) {
	names := map[bool][]string{}
	for _, s := range rustSamples(b) {
		if lib.Filter(s.mangled) != s.mangled {
			isV0 := strings.HasPrefix(s.mangled, "_R")
			names[isV0] = append(names[isV0], s.mangled)
		}
	}
	b.Run("v0", func(b *testing.B) { besideLibrary(b, names[true]) })
	b.Run("legacy", func(b *testing.B) { besideLibrary(b, names[false]) })
}

func besideLibrary(b *testing.B, names []string) {
	b.Run("symkit", func(b *testing.B) {
		d := New(Full)
		for i := 0; b.Loop(); i++ {
			d.demangle(names[i%len(names)])
		}
	})
	b.Run("library", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			lib.Filter(names[i%len(names)], lib.LLVMStyle)
		}
	})
}
