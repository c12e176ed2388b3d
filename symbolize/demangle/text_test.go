package demangle

import "testing"

func TestText(t *testing.T) {
	d := New(Full).With(atSigns)
	for text, want := range map[string]string{
		"":                                   "",
		"call\t1030 <_Z1fv@plt+0x4>:":        "call\t1030 <f()@plt+0x4>:",
		"a.so(_Z1fv.arch_x86-64-v3.0+0x1c)":  "a.so(f() (.arch_x86-64-v3.0)+0x1c)",
		"main;_Z1fv;_RNvC1a1g 12":            "main;f();a::g 12",
		"‘_Z2öv’ is in _Z1gv.":               "‘ö()’ is in g().",
		"_Z1fv-0x4 @_Z1fv $_Z1fv ._Z1fv @ $": "f()-0x4 @f() $f() .f() @ $",
		"my_Z1fv \xff why?":                  "my_Z1fv \xff why?",
		"<?<lambda_1>@@YAXXZ>":               "<<lambda_1>>",
		"_ZN4a..b4$LT$17h0123456789abcdefE,": "a::b::<,",
	} {
		if got := d.Text(text); got != want {
			t.Errorf("%q = %q, want %q", text, got, want)
		}
	}
}
