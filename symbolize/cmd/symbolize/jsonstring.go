package main

import (
	"unicode"
	"unicode/utf8"
)

const hexDigits = "0123456789abcdef"

// plain marks the bytes that JSON takes as they are.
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
