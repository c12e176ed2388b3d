package textio

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// A decoder turns chunks of input, cut anywhere, into UTF-8 with "\n" line ends.
type decoder struct {
	detected bool
	utf16    binary.ByteOrder // nil for UTF-8
	held     []byte           // too little to decode yet
	afterCR  bool
}

func (d *decoder) decode(text, chunk []byte, last bool) []byte {
	if len(d.held) > 0 {
		chunk, d.held = append(d.held, chunk...), nil
	}
	if !d.detected {
		// A lone line end is a whole line, whose sender may be waiting.
		if len(chunk) < 2 && !last && !bytes.ContainsAny(chunk, "\r\n") {
			d.held = bytes.Clone(chunk)
			return text
		}
		d.detected, d.utf16 = true, detect(chunk)
	}
	start := len(text)
	if d.utf16 == nil {
		text = append(text, chunk...)
	} else {
		text = d.appendUTF16(text, chunk, last)
	}
	return text[:start+d.unifyLineEnds(text[start:])]
}

// detect knows UTF-16 by its mark, or by the zero byte of an ASCII character.
func detect(head []byte) binary.ByteOrder {
	switch {
	case len(head) < 2:
		return nil
	case head[0] == 0xFF && head[1] == 0xFE, head[0] != 0 && head[1] == 0:
		return binary.LittleEndian
	case head[0] == 0xFE && head[1] == 0xFF, head[0] == 0 && head[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func (d *decoder) appendUTF16(text, chunk []byte, last bool) []byte {
	for len(chunk) >= 2 {
		r, size := rune(d.utf16.Uint16(chunk)), 2
		if startsPair := 0xD800 <= r && r < 0xDC00; startsPair {
			if len(chunk) < 4 {
				break
			}
			if r = utf16.DecodeRune(r, rune(d.utf16.Uint16(chunk[2:]))); r != utf8.RuneError {
				size = 4
			}
		}
		text, chunk = utf8.AppendRune(text, r), chunk[size:]
	}
	if last && len(chunk) > 0 {
		return utf8.AppendRune(text, utf8.RuneError)
	}
	d.held = bytes.Clone(chunk)
	return text
}

// unifyLineEnds rewrites text in place and returns its new length. A "\r" ends
// its line at once, since waiting to see a "\n" could stall a dialogue.
func (d *decoder) unifyLineEnds(text []byte) int {
	if !d.afterCR && bytes.IndexByte(text, '\r') < 0 {
		return len(text)
	}
	n := 0
	for _, c := range text {
		secondHalf := d.afterCR && c == '\n'
		if d.afterCR = c == '\r'; d.afterCR {
			c = '\n'
		}
		if !secondHalf {
			text[n] = c
			n++
		}
	}
	return n
}
