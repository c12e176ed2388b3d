// Package textio reads lines of text as people save it: in UTF-8 or UTF-16,
// with or without byte-order marks, and with any system's line ends.
//
//   - For a stream, use a [Reader].
//   - For a whole text in memory, use [Unpack] and then [Lines].
//   - To change some lines and keep all other bytes, use [Rewrite], or a [Draft]
//     if the changes are known only later.
//   - For a file that grows, or a rule of your own for long lines, use a [Splitter].
//
// It never waits for input past the end of a line, so it suits a dialogue
// over a pipe as well as a file.
package textio

import (
	"bytes"
	"errors"
	"io"
)

// MaxLine is the length of the longest line, in bytes of UTF-8.
const MaxLine = 1 << 20

// ErrTooLong stands in for a line longer than [MaxLine]. Reading can go on.
var ErrTooLong = errors.New("line is longer than 1 MiB")

// A Reader's reads start small for a dialogue, and grow if the source fills one.
const minRead, maxRead = 64 << 10, 1 << 20

// A Splitter finds the lines in the chunks of a file. It holds all text that has
// not been discarded. The zero value is ready for the first chunk.
type Splitter struct {
	decoder Decoder
	text    []byte
	start   int // of the text that has not been discarded
	scanned int // text[start:scanned] holds no line end
	ends    int // how many line ends were discarded
	offset  uint64
}

// Add takes the next chunk, which may be cut anywhere.
func (s *Splitter) Add(chunk []byte) {
	if s.start > 0 {
		s.text = s.text[:copy(s.text, s.text[s.start:])]
		s.start, s.scanned = 0, s.scanned-s.start
	}
	s.text = s.decoder.Append(s.text, chunk)
}

// Fill adds what one read of src into buffer gives.
func (s *Splitter) Fill(src io.Reader, buffer []byte) (n int, err error) {
	n, err = src.Read(buffer)
	s.Add(buffer[:n])
	// A lone line end is a whole line, whose sender may be waiting.
	if s.decoder.charset.decoder == nil && bytes.ContainsAny(buffer[:n], "\r\n") {
		s.Flush()
	}
	return n, err
}

// Flush decodes the bytes that wait for the rest of their character.
func (s *Splitter) Flush() { s.text = s.decoder.decode(s.text, nil, true) }

// Peek returns what has arrived of the current line, without its end, and
// whether that has arrived too. The bytes are valid until more are added.
func (s *Splitter) Peek() (line []byte, ended bool) {
	i := bytes.IndexByte(s.text[s.scanned:], '\n')
	if i < 0 {
		s.scanned = len(s.text)
	} else {
		s.scanned += i
	}
	return s.text[s.start:s.scanned], i >= 0
}

// Discard drops the first n bytes of what Peek returned.
func (s *Splitter) Discard(n int) {
	s.start += n
	s.offset += uint64(n)
}

// Advance drops all that Peek returned, and the line end if that has arrived.
func (s *Splitter) Advance() {
	if s.scanned < len(s.text) && s.text[s.scanned] == '\n' {
		s.scanned++
		s.ends++
	}
	s.Discard(s.scanned - s.start)
}

// Number returns the number of the current line, counting from 1.
func (s *Splitter) Number() int { return s.ends + 1 }

// Offset returns how much was dropped, in UTF-8 with one-byte line ends.
func (s *Splitter) Offset() uint64 { return s.offset }

// Memory returns the size of the buffer.
func (s *Splitter) Memory() int { return cap(s.text) }

// Shrink frees the room for chunks, which an idle file does not need.
func (s *Splitter) Shrink() {
	s.text = append([]byte(nil), s.text[s.start:]...)
	s.start, s.scanned = 0, s.scanned-s.start
}

// A Reader splits its source into lines of UTF-8. It passes on bytes that are
// not valid UTF-8, since paths and symbols need not be.
type Reader struct {
	src    io.Reader
	err    error // from src, reported once the lines are used up
	buffer []byte
	lines  Splitter
	number int
}

// NewReader returns a Reader that reads from src.
func NewReader(src io.Reader) *Reader {
	return &Reader{src: src, buffer: make([]byte, minRead)}
}

// Line returns the next line without its end, or [io.EOF] after the last.
// Blank lines are returned too. The bytes are valid until the next call.
func (r *Reader) Line() ([]byte, error) {
	line, ended := r.lines.Peek()
	tooLong := false
	for !ended && r.err == nil {
		if len(line) > MaxLine {
			r.lines.Advance()
			tooLong = true
		}
		r.fill()
		line, ended = r.lines.Peek()
	}
	// After a failed read, an unfinished line may be only part of one.
	if !ended && (r.err != io.EOF || len(line) == 0 && !tooLong) {
		return nil, r.err
	}
	r.number = r.lines.Number()
	r.lines.Advance()
	if tooLong || len(line) > MaxLine {
		return nil, ErrTooLong
	}
	return TrimMark(line), nil
}

// Ready reports whether Line would return without reading from the source.
func (r *Reader) Ready() bool {
	_, ended := r.lines.Peek()
	return ended || r.err != nil
}

// Number returns the number of the last line read, counting from 1.
func (r *Reader) Number() int { return r.number }

func (r *Reader) fill() {
	var n int
	n, r.err = r.lines.Fill(r.src, r.buffer)
	if r.err != nil {
		r.lines.Flush()
	} else if n == len(r.buffer) && n < maxRead {
		r.buffer = make([]byte, maxRead)
	}
}

// TrimMark returns line without a byte-order mark. Files that were joined with
// cat have one on later lines too.
func TrimMark(line []byte) []byte { return bytes.TrimPrefix(line, []byte(byteOrderMark)) }
