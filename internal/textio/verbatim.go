package textio

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// A Verbatim reads the same text as a [Reader], for a filter that must give
// back every byte that it does not change.
type Verbatim struct {
	src      *bufio.Reader
	err      error
	detected bool
	utf16    binary.ByteOrder // nil for UTF-8
	raw      []byte
	end      rune // of the current line, or 0
	lastEnd  string
	tooLong  bool
	unended  bool // the current piece is not the last of its line
}

// NewVerbatim returns a Verbatim that reads from src.
func NewVerbatim(src io.Reader) *Verbatim {
	return &Verbatim{src: bufio.NewReaderSize(src, minRead), lastEnd: "\n"}
}

// Next returns the bytes of the next line with its end, or [io.EOF]. The "\n"
// of a "\r\n" comes as a line of its own, and a line longer than [MaxLine] in
// several pieces. The bytes are valid until the next call.
func (v *Verbatim) Next() ([]byte, error) {
	afterCR := v.end == '\r'
	v.raw, v.end, v.tooLong = v.raw[:0], 0, v.unended
	if !v.detected {
		v.detect()
	}
	for v.end == 0 && len(v.raw) <= MaxLine*v.width() && v.err == nil {
		v.readSome()
	}
	v.unended = v.end == 0 && v.err == nil
	v.tooLong = v.tooLong || v.unended || len(v.text()) > MaxLine*v.width()
	switch {
	case len(v.raw) == 0:
		return nil, v.err
	case afterCR && v.end == '\n' && len(v.raw) == v.width():
		v.lastEnd = "\r\n"
	case v.end != 0:
		v.lastEnd = string(v.end)
	}
	return v.raw, nil
}

func (v *Verbatim) detect() {
	// A lone line end is a whole line, whose sender may be waiting.
	head, err := v.src.Peek(1)
	if err == nil && (v.src.Buffered() > 1 || head[0] != '\n' && head[0] != '\r') {
		head, err = v.src.Peek(2)
	}
	if v.detected, v.utf16, v.err = true, detect(head), err; err != nil {
		v.raw = append(v.raw, head...)
	}
}

func (v *Verbatim) width() int {
	if v.utf16 != nil {
		return 2
	}
	return 1
}

func (v *Verbatim) unit(b []byte) rune {
	if v.utf16 != nil {
		return rune(v.utf16.Uint16(b))
	}
	return rune(b[0])
}

// readSome moves what has arrived of the current line into raw.
func (v *Verbatim) readSome() {
	width := v.width()
	if rest, err := v.src.Peek(width); err != nil {
		v.raw, v.err = append(v.raw, rest...), err
		return
	}
	chunk, _ := v.src.Peek(v.src.Buffered())
	n := 0
	for ; v.end == 0 && n+width <= len(chunk); n += width {
		if c := v.unit(chunk[n:]); c == '\n' || c == '\r' {
			v.end = c
		}
	}
	v.raw = append(v.raw, chunk[:n]...)
	v.src.Discard(n)
}

// text returns the whole code units of the current line, without its end.
func (v *Verbatim) text() []byte {
	if v.end != 0 {
		return v.raw[:len(v.raw)-v.width()]
	}
	return v.raw[:len(v.raw)-len(v.raw)%v.width()]
}

// Text returns the current line in UTF-8, with any byte-order mark, and the
// raw bytes that follow it. Encoding the one and adding the other gives the
// line back. A line that is too long, or that a failed read cut, has no text.
func (v *Verbatim) Text() (text string, rest []byte) {
	if v.tooLong || v.end == 0 && v.err != io.EOF {
		return "", v.raw
	}
	units := v.text()
	rest = v.raw[len(units):]
	if v.utf16 == nil {
		return string(units), rest
	}
	decoded := make([]byte, 0, len(units))
	for ; len(units) > 0; units = units[2:] {
		r := v.unit(units)
		if len(units) >= 4 {
			if pair := utf16.DecodeRune(r, v.unit(units[2:])); pair != utf8.RuneError {
				r, units = pair, units[2:]
			}
		}
		if utf16.IsSurrogate(r) { // UTF-8 forbids it, but it must come back
			decoded = append(decoded, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		} else {
			decoded = utf8.AppendRune(decoded, r)
		}
	}
	return string(decoded), rest
}

// Encode appends text to dst in the encoding of the source.
func (v *Verbatim) Encode(dst []byte, text string) []byte {
	if v.utf16 == nil {
		return append(dst, text...)
	}
	var pair [2]uint16
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		units := utf16.AppendRune(pair[:0], r)
		if size == 1 && text[0] == 0xED && len(text) >= 3 {
			units[0], size = 0xD000|uint16(text[1]&0x3F)<<6|uint16(text[2]&0x3F), 3
		}
		for _, unit := range units {
			dst = append(dst, 0, 0)
			v.utf16.PutUint16(dst[len(dst)-2:], unit)
		}
		text = text[size:]
	}
	return dst
}

// LineEnd returns how the current line ends, or else how the one before it did.
// After a "\r" it waits for the next character.
func (v *Verbatim) LineEnd() string {
	if v.end == '\r' && v.err == nil {
		next, err := v.src.Peek(v.width())
		if err == nil && v.unit(next) == '\n' {
			return "\r\n"
		} else if err != nil { // Peek tells it only once
			v.src = bufio.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(next)), failed{err}))
		}
	}
	return v.lastEnd
}

type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }
