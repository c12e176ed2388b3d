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
func ReadAll(r io.Reader, size int64) ([]byte, error) { return readUpTo(r, size, MaxText) }

func readUpTo(r io.Reader, size, limit int64) ([]byte, error) {
	if size > limit {
		return nil, LimitError(limit)
	}
	b := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	n, err := b.ReadFrom(io.LimitReader(r, limit+1))
	if n > limit {
		return nil, LimitError(limit)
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

func gunzip(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("cannot decompress: %w", err)
	}
	// Real texts shrink 5 to 20 times.
	limit := min(max(16<<20, 100*int64(len(data))), MaxText)
	// In a file that is cut, the size at the end is whatever stands there.
	size := int64(binary.LittleEndian.Uint32(data[len(data)-4:]))
	text, err := readUpTo(r, min(size, 20*int64(len(data)), limit), limit)
	switch {
	case errors.Is(err, gzip.ErrChecksum): // nothing says which bytes are wrong
		return nil, fmt.Errorf("cannot decompress: %w", err)
	case err != nil:
		return text, fmt.Errorf("cannot decompress: %w", err)
	}
	return text, nil
}
