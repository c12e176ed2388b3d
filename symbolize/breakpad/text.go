package breakpad

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	blockSize = 128 << 10 // small enough to stay in the processor's cache
	maxLine   = 16 << 20
)

// toUTF8 converts the start of a file, or all of it. The text starts with ASCII,
// so a zero in the first two bytes gives away UTF-16 that has no byte order mark.
func toUTF8(raw []byte) []byte {
	unmarked := encoding.Nop
	switch bytes.IndexByte(raw, 0) {
	case 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case 1:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	// These decoders replace what is invalid, and do not fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), raw)
	return text
}

// read fills p. A file that is shorter than declared may still be on its way, so
// that is a failed read and no damage.
func read(ctx context.Context, r io.ReaderAt, p []byte, offset int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	n, err := r.ReadAt(p, offset)
	if n == len(p) {
		return nil
	}
	if err == nil || err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("reading the Breakpad file at offset %#x: %w", offset, err)
}

// A scanner goes through the lines in a part of the text. After an error it can
// go on from where it was.
type scanner struct {
	offset, end int64
	inLongLine  bool
}

// scan visits each line, with its line break. That is missing if the line was
// cut, by the end of the text or at maxLine.
func (s *scanner) scan(ctx context.Context, text io.ReaderAt, visit func(line []byte, offset int64)) error {
	block := make([]byte, min(blockSize, s.end-s.offset))
	for s.offset < s.end {
		block = block[:min(int64(len(block)), s.end-s.offset)]
		if err := read(ctx, text, block, s.offset); err != nil {
			return err
		}
		lines := block[:bytes.LastIndexByte(block, '\n')+1]
		if len(lines) == 0 {
			if endsInHole(block) {
				s.end = s.offset + int64(len(block))
			}
			if len(block) < maxLine && int64(len(block)) < s.end-s.offset {
				block = make([]byte, 2*len(block))
				continue
			}
			lines = block
		}
		for line := range bytes.Lines(lines) {
			if !s.inLongLine && s.offset < s.end {
				visit(line, s.offset)
			}
			s.inLongLine = isCut(line)
			s.offset += int64(len(line))
		}
	}
	return nil
}

// endsInHole reports whether the text has given way to zeros. A sparse file can
// have terabytes of them.
func endsInHole(text []byte) bool {
	return bytes.Count(text[max(0, len(text)-blockSize):], []byte{0}) == blockSize
}

func isCut(line []byte) bool { return len(line) == 0 || line[len(line)-1] != '\n' }

// A record is a line that is read field by field. A bad field is remembered, so
// that the reader checks once, at the end.
type record struct {
	kind string // the keyword, or "line" for a line record, or "" for a blank line
	rest []byte
	cut  bool
	bad  bool
}

// keywords has, of those that start alike, first the one whose loss costs most.
var keywords = []string{"FUNC", "PUBLIC", "INLINE", "INLINE_ORIGIN", "FILE", "STACK", "INFO", "MODULE"}

func parse(line []byte) record {
	cut := isCut(line)
	line = bytes.TrimSpace(line)
	r := record{rest: line, cut: cut, bad: cut}
	if len(line) == 0 {
		return r
	}
	if !startsWithAddress(line) {
		word := r.word()
		for _, keyword := range keywords {
			if keyword == string(word) || cut && len(line) < len(keyword) && keyword[:len(line)] == string(line) {
				r.kind = keyword
				return r
			}
		}
	}
	r.kind, r.rest = "line", line
	return r
}

// startsWithAddress knows most line records by their first byte.
func startsWithAddress(line []byte) bool {
	c := line[0]
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'f'
}

func (r *record) word() []byte {
	word, rest, _ := bytes.Cut(r.rest, []byte(" "))
	r.rest = bytes.TrimLeft(rest, " ")
	return word
}

// count returns how many fields are left.
func (r *record) count() (n int) {
	for ahead := *r; len(ahead.word()) > 0; {
		n++
	}
	return n
}

// skip passes over the next field if it is the given one.
func (r *record) skip(field string) {
	after := *r
	if string(after.word()) == field {
		*r = after
	}
}

func (r *record) hex() uint64 {
	n, err := strconv.ParseUint(string(r.word()), 16, 64)
	r.bad = r.bad || err != nil
	return n
}

// addresses reads an address and a size.
func (r *record) addresses() (start, end uint64) {
	start = r.hex()
	end = start + r.hex()
	r.bad = r.bad || end < start
	return start, end
}

func (r *record) decimal(least, most int64) int64 {
	n, err := strconv.ParseInt(string(r.word()), 10, 64)
	r.bad = r.bad || err != nil || n < least || n > most
	return n
}

// id reads the label of a file or an origin, which can be [none].
func (r *record) id() int64 { return r.decimal(none, math.MaxInt64) }

func (r *record) lineNumber() int32 { return int32(r.decimal(0, math.MaxInt32)) }

// fault says what is wrong with a bad record.
func (r *record) fault() string {
	if r.cut {
		return "the line is cut short, or longer than 16 MiB"
	}
	if r.kind == "line" {
		return "the line is neither a line record nor any other"
	}
	return "a number in the " + r.kind + " record is missing, malformed or out of range"
}
