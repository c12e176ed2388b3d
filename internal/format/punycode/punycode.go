// Package punycode decodes the Punycode (RFC 3492) in which Rust and Swift write
// identifiers that are not ASCII.
package punycode

import (
	"slices"
	"strings"
	"unicode"
)

// Decode returns the code points of id, whose delimiter is an underscore. Its digits
// are the small letters and then the ten highDigits. Surrogates are not refused.
func Decode(id, highDigits string) (text []rune, ok bool) {
	const base, tMin, tMax, skew = 36, 1, 26, 38
	alphabet := "abcdefghijklmnopqrstuvwxyz" + highDigits
	delimiter := strings.LastIndexByte(id, '_')
	runes, deltas := []rune(id[:max(delimiter, 0)]), id[delimiter+1:]
	var code, at, bias, damp int64 = 0x80, 0, 72, 700
	for deltas != "" {
		var delta int64
		for k, weight := int64(base), int64(1); ; k += base {
			if deltas == "" || weight > 1<<40 {
				return nil, false
			}
			digit := int64(strings.IndexByte(alphabet, deltas[0]))
			if digit < 0 {
				return nil, false
			}
			deltas = deltas[1:]
			delta += digit * weight
			threshold := min(max(k-bias, tMin), tMax)
			if digit < threshold {
				break
			}
			weight *= base - threshold
		}

		places := int64(len(runes) + 1)
		code, at = code+(at+delta)/places, (at+delta)%places
		if code > unicode.MaxRune {
			return nil, false
		}
		runes = slices.Insert(runes, int(at), rune(code))
		at++

		delta, damp = delta/damp, 2
		delta += delta / places
		for bias = 0; delta > (base-tMin)*tMax/2; bias += base {
			delta /= base - tMin
		}
		bias += (base - tMin + 1) * delta / (delta + skew)
	}
	return runes, true
}
