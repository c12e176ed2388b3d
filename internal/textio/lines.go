// Package textio reads lines of text as people save it: in UTF-8 or UTF-16,
// with or without byte-order marks, and with any system's line ends.
//
// It never waits for input past the end of a line, so it suits a dialogue
// over a pipe as well as a file.
package textio

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// MaxLine is the length of the longest line, in bytes of UTF-8.
const MaxLine = 1 << 20

// ErrTooLong stands in for a line longer than [MaxLine]. Reading can go on.
var ErrTooLong = errors.New("line is longer than 1 MiB")

const (
	byteOrderMark = "\uFEFF"
	// Reads start small for a dialogue, and grow while the source fills them.
	minRead, maxRead = 64 << 10, 1 << 20
)

// A Reader splits its source into lines of UTF-8. It passes on bytes that are
// not valid UTF-8, since paths and symbols need not be.
type Reader struct {
	src     io.Reader
	err     error // from src, reported once text is used up
	decoder decoder
	raw     []byte // the buffer for reads
	text    []byte // decoded, with every line end made "\n"
	start   int    // of the next line in text
	scanned int    // text[start:scanned] holds no line end
	tooLong bool   // the start of the next line was dropped
	number  int
}

// NewReader returns a Reader that reads from src.
func NewReader(src io.Reader) *Reader {
	return &Reader{src: src, raw: make([]byte, minRead)}
}

// Line returns the next line without its end, or [io.EOF] after the last.
// Blank lines are returned too. The bytes are valid until the next call.
func (r *Reader) Line() ([]byte, error) {
	for !r.Ready() {
		r.fill()
	}
	// After a failed read, an unfinished line may be only part of one.
	if r.scanned == len(r.text) && (r.err != io.EOF || r.start == r.scanned && !r.tooLong) {
		return nil, r.err
	}
	line, tooLong := r.text[r.start:r.scanned], r.tooLong
	r.start = min(r.scanned+1, len(r.text))
	r.scanned, r.tooLong = r.start, false
	r.number++
	if tooLong || len(line) > MaxLine {
		return nil, ErrTooLong
	}
	// Files joined with cat have a mark on later lines too.
	return bytes.TrimPrefix(line, []byte(byteOrderMark)), nil
}

// Ready reports whether Line would return without reading from the source.
func (r *Reader) Ready() bool {
	if i := bytes.IndexByte(r.text[r.scanned:], '\n'); i >= 0 {
		r.scanned += i
		return true
	}
	r.scanned = len(r.text)
	return r.err != nil
}

// Number returns the number of the last line read, counting from 1.
func (r *Reader) Number() int { return r.number }

func (r *Reader) fill() {
	if len(r.text)-r.start > MaxLine {
		r.start, r.tooLong = len(r.text), true
	}
	if r.start > 0 {
		r.text = slices.Delete(r.text, 0, r.start)
		r.start, r.scanned = 0, len(r.text)
	}
	var n int
	n, r.err = r.src.Read(r.raw)
	r.text = r.decoder.decode(r.text, r.raw[:n], r.err != nil)
	if n == len(r.raw) && n < maxRead {
		r.raw = make([]byte, maxRead)
	}
}
