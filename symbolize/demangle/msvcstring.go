package demangle

import (
	"bytes"
	"fmt"
	"strings"
)

// maxWideBytes is how much of a wchar_t string its name can hold.
const maxWideBytes = 64

// stringLiteral reads the name of a string, which holds only its first bytes.
// The size counts all of them, with the terminator.
//
//	string = ("0" | "1") size checksum {byte} "@"
func (p *msvcParser) stringLiteral() string {
	isWide := p.accept("1")
	if !isWide {
		p.expect("0")
	}
	size := p.unsigned()
	p.word()
	var data []byte
	for p.more() {
		data = append(data, p.stringByte())
	}
	prefix, width := "L", 2
	if !isWide {
		prefix, width = guessEncoding(data, size)
	}
	if size == 0 || len(data)%width != 0 || uint64(len(data)) > size {
		return p.fail()
	}
	closing := `"...`
	if uint64(len(data)) == size {
		data, closing = data[:len(data)-width], `"`
	} else if isWide && size <= maxWideBytes {
		closing = `"` // older versions of MSVC write less, which LLVM does not mark
	}
	var text []byte
	for ; len(data) > 0; data = data[width:] {
		var char uint32
		for i, b := range data[:width] {
			if isWide { // only wchar_t is written with its high byte first
				char = char<<8 | uint32(b)
			} else {
				char |= uint32(b) << (8 * i)
			}
		}
		text = appendEscaped(text, char)
	}
	return p.concat(prefix, `"`, string(text), closing)
}

// stringByte reads one byte of a string.
//
//	byte = itself | "?" digit | "?" letter | "?$" 2 nibbles
func (p *msvcParser) stringByte() byte {
	if p.accept("?$") {
		return p.nibble()<<4 | p.nibble()
	}
	if !p.accept("?") {
		return p.next()
	}
	c := p.next()
	if isDigit(c) {
		return ",/\\:. \n\t'-"[c-'0']
	}
	if !isLower(c) && !isUpper(c) {
		p.fail()
	}
	return c | 0x80
}

// guessEncoding tells char, char16_t and char32_t apart, which the name does
// not. It goes by the terminator of a short string, and by the share of zeros
// in a long one, with LLVM's thresholds.
func guessEncoding(data []byte, size uint64) (prefix string, width int) {
	zeros, for16, for32 := len(data)-len(bytes.TrimRight(data, "\x00")), 2, 4
	if size >= 32 {
		zeros, for16, for32 = bytes.Count(data, []byte{0}), len(data)/3, 2*len(data)/3
	}
	switch {
	case size%4 == 0 && zeros >= for32:
		return "U", 4
	case size%2 == 0 && zeros >= for16:
		return "u", 2
	}
	return "", 1
}

func appendEscaped(text []byte, char uint32) []byte {
	if char < 0x7f {
		if i := strings.IndexByte("\x00'\"\\\a\b\f\n\r\t\v", byte(char)); i >= 0 {
			return append(text, '\\', `0'"\abfnrtv`[i])
		}
		if char >= ' ' {
			return append(text, byte(char))
		}
	}
	digits := 2
	for char>>(4*digits) != 0 {
		digits += 2
	}
	return fmt.Appendf(text, `\x%0*X`, digits, char)
}
