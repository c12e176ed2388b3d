package textio

import (
	"bytes"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// A charset converts between the bytes of a file and UTF-8. It keeps byte-order
// marks, and passes on invalid UTF-8, since paths and symbols need not be valid.
type charset struct {
	decoder transform.Transformer
	utf16   encoding.Encoding // nil for UTF-8
}

// detect goes by the first two bytes: a mark, or else the zero byte that an
// ASCII character has in UTF-16.
func detect(head []byte) charset {
	if len(head) < 2 {
		return charset{decoder: transform.Nop}
	}
	// In both cases, little-endian text starts with the greater byte.
	utf16 := unicode.UTF16(unicode.Endianness(head[0] > head[1]), unicode.IgnoreBOM)
	if (head[0] == 0) != (head[1] == 0) {
		return charset{utf16.NewDecoder(), utf16}
	}
	// BOMOverride waits for a third byte, which a dialogue may never send. Giving
	// it two as if they were all makes it choose now.
	decoder := unicode.BOMOverride(transform.Nop)
	if _, markSize, _ := decoder.Transform(nil, head[:2], true); markSize == 0 {
		utf16 = nil
	}
	return charset{decoder, utf16}
}

// A Decoder turns chunks of a file into UTF-8 with "\n" line ends. The zero
// value is ready for the first chunk.
type Decoder struct {
	charset charset
	held    []byte // too little to decode yet
	afterCR bool
}

// Append appends the text of the next chunk, which may be cut anywhere.
func (d *Decoder) Append(text, chunk []byte) []byte { return d.decode(text, chunk, false) }

func (d *Decoder) decode(text, chunk []byte, last bool) []byte {
	if len(d.held) > 0 {
		chunk = append(d.held, chunk...)
	}
	if d.charset.decoder == nil {
		if len(chunk) < 2 && !last {
			d.held = bytes.Clone(chunk)
			return text
		}
		d.charset = detect(chunk)
	}
	room := len(chunk)
	if d.charset.utf16 != nil {
		room = (room + 1) / 2 * 3 // two bytes may become three
	}
	start := len(text)
	text = slices.Grow(text, room)[:start+room]
	// The only error is that the chunk ends within a character.
	n, used, _ := d.charset.decoder.Transform(text[start:], chunk, last)
	d.held = bytes.Clone(chunk[used:])
	return text[:start+d.unifyLineEnds(text[start:start+n])]
}

// unifyLineEnds rewrites text in place and returns its new length. A "\r" ends
// its line at once, since waiting to see a "\n" could stall a dialogue.
func (d *Decoder) unifyLineEnds(text []byte) int {
	if !d.afterCR && bytes.IndexByte(text, '\r') < 0 {
		return len(text)
	}
	n := 0
	for _, c := range text {
		secondHalf := d.afterCR && c == '\n'
		d.afterCR = c == '\r'
		if d.afterCR {
			c = '\n'
		}
		if !secondHalf {
			text[n] = c
			n++
		}
	}
	return n
}
