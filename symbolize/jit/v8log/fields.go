package v8log

import (
	"bytes"
	"fmt"
	"math"
	"unicode/utf16"
	"unicode/utf8"
)

// fields takes a record apart from the left, and keeps its first fault.
type fields struct {
	rest  []byte
	done  bool // the last field has been taken
	fault string
}

func (f *fields) next() []byte {
	if f.done && f.fault == "" {
		f.fault = "too few fields"
	}
	field, rest, more := bytes.Cut(f.rest, []byte{','})
	f.rest, f.done = rest, !more
	return field
}

func (f *fields) expect(ok bool, field []byte, what string) {
	if !ok && f.fault == "" {
		f.fault = fmt.Sprintf("%q is no %s", field[:min(len(field), 40)], what)
	}
}

func (f *fields) address() uint64 {
	field := f.next()
	n, ok := parseAddress(field)
	f.expect(ok, field, "address")
	return n
}

func (f *fields) decimal() uint64 {
	field := f.next()
	n, ok := parseDecimal(field)
	f.expect(ok, field, "number")
	return n
}

func (f *fields) signed() int64 {
	field := f.next()
	digits, negative := bytes.CutPrefix(field, []byte("-"))
	n, ok := parseDecimal(digits)
	f.expect(ok && n <= math.MaxInt64, field, "number")
	if negative {
		return -int64(n)
	}
	return int64(n)
}

// creation takes the fields of code-creation that come before the name.
func (f *fields) creation() (tag []byte, time, start, size uint64) {
	tag = f.next()
	f.signed() // the kind, whose numbers are internal
	time, start, size = uint64(max(f.signed(), 0)), f.address(), f.decimal()
	if f.done {
		f.next()
	}
	return tag, time, start, size
}

func cutLast(text []byte, separator byte) (before, after []byte, found bool) {
	i := bytes.LastIndexByte(text, separator)
	if i < 0 {
		return text, nil, false
	}
	return text[:i], text[i+1:], true
}

func parseAddress(text []byte) (uint64, bool) {
	if len(text) > 2 && text[0] == '0' && text[1] == 'x' {
		return parseHex(text[2:])
	}
	return 0, string(text) == "0"
}

func parseHex(text []byte) (n uint64, ok bool) {
	for _, c := range text {
		switch lower := c | 0x20; {
		case isDigit(c):
			n = n<<4 | uint64(c-'0')
		case 'a' <= lower && lower <= 'f':
			n = n<<4 | uint64(lower-'a'+10)
		default:
			return 0, false
		}
	}
	return n, 0 < len(text) && len(text) <= 16
}

func parseDecimal(text []byte) (n uint64, ok bool) {
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return n, 0 < len(text) && len(text) <= 19
}

// maxEscape is the length of \uNNNN.
const maxEscape = 6

// decodeEscape returns the UTF-16 unit that text's leading backslash stands for.
func decodeEscape(text []byte) (unit rune, size int) {
	if len(text) < 2 {
		return '\\', 1
	}
	switch text[1] {
	case '\\':
		return '\\', 2
	case 'n':
		return '\n', 2
	case 'x':
		size = 4
	case 'u':
		size = maxEscape
	}
	if size > 0 && size <= len(text) {
		if n, ok := parseHex(text[2:size]); ok {
			return rune(n), size
		}
	}
	return '\\', 1
}

func unescape(text []byte) string {
	if bytes.IndexByte(text, '\\') < 0 {
		return string(text)
	}
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		if text[0] != '\\' {
			out, text = append(out, text[0]), text[1:]
			continue
		}
		r, size := decodeEscape(text)
		text = text[size:]
		if utf16.IsSurrogate(r) && len(text) > 0 && text[0] == '\\' {
			low, size := decodeEscape(text)
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				text = text[size:]
			}
		}
		out = utf8.AppendRune(out, r)
	}
	return string(out)
}

// unescapePath is for a C string, in which \xNN is a byte and not a code point.
func unescapePath(text []byte) string {
	var out []byte
	for len(text) > 0 {
		unit, size := rune(text[0]), 1
		if unit == '\\' {
			unit, size = decodeEscape(text)
		}
		out, text = append(out, byte(unit)), text[size:]
	}
	return string(out)
}
