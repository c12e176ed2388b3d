// Package escape keeps names from files from forging a line or taking over a
// terminal.
package escape

import (
	"unicode"
	"unicode/utf8"
)

// IsUnsafe reports whether r is a control character, a line or paragraph
// separator, or a mark that changes the direction of text.
func IsUnsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// Append appends s to out, with unsafe characters and bytes that are not UTF-8
// written as \xNN.
func Append(out []byte, s string) []byte {
	const hexDigits = "0123456789abcdef"
	for {
		n := 0
		for n < len(s) && s[n]-' ' <= '~'-' ' {
			n++
		}
		out, s = append(out, s[:n]...), s[n:]
		if s == "" {
			return out
		}
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || IsUnsafe(r) {
			for _, c := range []byte(s[:size]) {
				out = append(out, '\\', 'x', hexDigits[c>>4], hexDigits[c&15])
			}
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
}

// String is like [Append] for a string.
func String(s string) string { return string(Append(nil, s)) }
