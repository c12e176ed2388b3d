package textio

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/symkit/symkit/internal/budget"
)

// MaxText is the size of the largest text that is read whole.
const MaxText = 256 << 20

// A LimitError says that a text is too large to be read.
type LimitError uint64

func (e LimitError) Error() string {
	return fmt.Sprintf("the text is over the limit of %d bytes", uint64(e))
}

// ReadAll reads r to its end, expecting about size bytes.
func ReadAll(r io.Reader, size int64) ([]byte, error) {
	if size > MaxText {
		return nil, LimitError(MaxText)
	}
	b := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	n, err := b.ReadFrom(io.LimitReader(r, MaxText+1))
	if n > MaxText {
		return nil, LimitError(MaxText)
	}
	return b.Bytes(), err
}

// Unpack returns a saved text as UTF-8 without a byte-order mark, whether or
// not it is gzipped. Plain UTF-8 is not copied, and keeps its line ends.
//
// With an error it also returns the whole lines that came before the fault, if
// nothing casts doubt on them. The text has a budget of its own.
func Unpack(data []byte) (text []byte, err error) {
	task := NewTask(context.Background(), budget.New(int64(len(data)), 0))
	defer task.End()
	return task.Unpack(data)
}

// Unpack is like the function of that name. It charges for one reading of the
// text, and returns none if the task stops.
func (t *Task) Unpack(data []byte) (text []byte, err error) {
	text, err = t.UnpackAll(data)
	if err != nil {
		text = WholeLines(text)
	}
	return text, err
}

// WholeLines returns text without a last line that has no end.
func WholeLines(text []byte) []byte { return text[:bytes.LastIndexAny(text, "\r\n")+1] }

// UnpackAll is like [Task.Unpack], but keeps the start of a line that is cut.
// JSON is often one line.
func (t *Task) UnpackAll(data []byte) (text []byte, err error) {
	if len(data) > MaxText {
		return nil, LimitError(MaxText)
	}
	if bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		data, err = t.gunzip(data)
	} else {
		t.Spend(len(data))
	}
	if detect(data).utf16 != nil {
		data = t.fromUTF16(data)
	}
	if t.err != nil {
		return nil, t.err
	}
	return TrimMark(data), err
}

// Lines yields the offset of each line in text, and the line without its end.
func Lines(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		hasCR := bytes.IndexByte(text, '\r') >= 0
		next := 0
		for line := range bytes.Lines(text) {
			start := next
			next += len(line)
			if line[len(line)-1] == '\n' {
				line = line[:len(line)-1]
			}
			for more := true; more; {
				var rest []byte
				if hasCR {
					line, rest, _ = bytes.Cut(line, []byte{'\r'})
				}
				if !yield(start, line) {
					return
				}
				start += len(line) + 1
				line, more = rest, len(rest) > 0
			}
		}
	}
}

func (t *Task) fromUTF16(data []byte) (text []byte) {
	if !t.Borrow(int64(len(data)) * 3 / 2) { // two bytes may become three
		return nil
	}
	var d Decoder
	text = make([]byte, 0, len(data)/2)
	for len(data) > 0 && t.check() {
		n := min(len(data), workPerCheck)
		text = d.decode(text, data[:n], n == len(data))
		data = data[n:]
	}
	return text
}

// gunzip keeps only as much as a plausible size says, and counts the rest before
// it makes room, so that a bomb costs little memory.
func (t *Task) gunzip(data []byte) ([]byte, error) {
	stream, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("cannot decompress: %w", err)
	}
	r, limit := t.Reader(stream), min(t.account.MemoryLimit(), MaxText)
	// The size at the end is only a guess: the file may be cut, or have several members.
	// Real texts shrink 5 to 20 times.
	guess := int64(binary.LittleEndian.Uint32(data[len(data)-4:]))
	if guess > min(20*int64(len(data)), 32<<20) || t.account.Fits(2*guess) != nil {
		guess = 0
	}
	if !t.Borrow(guess) {
		return nil, t.err
	}
	text := bytes.NewBuffer(make([]byte, 0, guess+bytes.MinRead))
	var rest int64
	if _, err = text.ReadFrom(io.LimitReader(r, guess)); err == nil {
		rest, err = io.Copy(io.Discard, io.LimitReader(r, limit+1-guess))
	}
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch size := int64(text.Len()) + rest; {
	case size > MaxText:
		return nil, LimitError(MaxText)
	case corrupt || errors.Is(err, gzip.ErrChecksum): // nothing says which bytes are wrong
		return nil, fmt.Errorf("cannot decompress: %w", err)
	case rest > 0 && !t.Borrow(size), !t.Spend(int(size)):
		return nil, t.err
	case rest > 0:
		text = bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		stream.Reset(bytes.NewReader(data)) // which worked the first time
		_, err = text.ReadFrom(r)
	}
	if err != nil {
		err = fmt.Errorf("cannot decompress: %w", err)
	}
	return text.Bytes(), err
}
