package escape

import "testing"

func TestString(t *testing.T) {
	for text, want := range map[string]string{
		`a\b "é" ~`: `a\b "é" ~`, "a\n\x1b[\x7f": `a\x0a\x1b[\x7f`, "\xff\u0085": `\xff\xc2\x85`, "\u202e\ufffd": `\xe2\x80\xae` + "\ufffd",
	} {
		if got := String(text); got != want {
			t.Errorf("%q became %s, want %s", text, got, want)
		}
	}
}
