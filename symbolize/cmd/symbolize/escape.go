package main

import (
	"unicode"
	"unicode/utf8"
)

const hexDigits = "0123456789abcdef"

// plain marks the bytes that neither text nor JSON has to look at.
var plain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

func plainPrefix(s string) int {
	for i := range len(s) {
		if !plain[s[i]] {
			return i
		}
	}
	return len(s)
}

// appendText writes control characters and stray bytes as \xNN. A name from a
// file could otherwise forge an answer or take over a terminal.
func appendText(out []byte, s string) []byte {
	for {
		n := plainPrefix(s)
		if out, s = append(out, s[:n]...), s[n:]; s == "" {
			return out
		}
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsControl(r) || r == utf8.RuneError && size == 1 {
			for _, c := range []byte(s[:size]) {
				out = append(out, '\\', 'x', hexDigits[c>>4], hexDigits[c&15])
			}
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
}

// appendJSONString quotes s. JSON cannot hold stray bytes, so each becomes U+FFFD.
func appendJSONString(out []byte, s string) []byte {
	out = append(out, '"')
	for {
		n := plainPrefix(s)
		if out, s = append(out, s[:n]...), s[n:]; s == "" {
			return append(out, '"')
		}
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case unicode.IsControl(r):
			out = append(out, '\\', 'u', '0', '0', hexDigits[r>>4], hexDigits[r&15])
		default:
			out = utf8.AppendRune(out, r)
		}
		s = s[size:]
	}
}
