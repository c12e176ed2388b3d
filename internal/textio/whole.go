package textio

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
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
// With an error it also returns the whole lines that came before the fault.
func Unpack(data []byte) (text []byte, err error) {
	if len(data) > MaxText {
		return nil, LimitError(MaxText)
	}
	if bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		data, err = gunzip(data)
	}
	if detect(data) != nil {
		data = new(decoder).decode(make([]byte, 0, len(data)/2), data, true)
	}
	if err != nil {
		data = data[:bytes.LastIndexAny(data, "\r\n")+1]
	}
	return bytes.TrimPrefix(data, []byte(byteOrderMark)), err
}

// gunzip keeps only as much as a plausible size says, and counts the rest before
// it makes room, so that a bomb costs little memory.
func gunzip(data []byte) ([]byte, error) {
	// Real texts shrink 5 to 20 times.
	limit := min(max(16<<20, 100*int64(len(data))), MaxText)
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("cannot decompress: %w", err)
	}
	// The size at the end is only a guess: the file may be cut, or have several members.
	guess := int64(binary.LittleEndian.Uint32(data[len(data)-4:]))
	if guess > min(limit, 20*int64(len(data)), 32<<20) {
		guess = 0
	}
	text := bytes.NewBuffer(make([]byte, 0, guess+bytes.MinRead))
	var rest int64
	if _, err = text.ReadFrom(io.LimitReader(r, guess)); err == nil {
		rest, err = io.Copy(io.Discard, io.LimitReader(r, limit+1-guess))
	}
	switch size := int64(text.Len()) + rest; {
	case size > limit:
		return nil, LimitError(limit)
	case errors.Is(err, gzip.ErrChecksum): // nothing says which bytes are wrong
		return nil, fmt.Errorf("cannot decompress: %w", err)
	case rest > 0:
		text = bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		r.Reset(bytes.NewReader(data)) // which worked the first time
		_, err = text.ReadFrom(r)
	}
	if err != nil {
		err = fmt.Errorf("cannot decompress: %w", err)
	}
	return text.Bytes(), err
}
