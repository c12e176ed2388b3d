// Package inflate gives random access to a compressed section, inflating it
// only as far as it is read.
package inflate

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/symkit/symkit/symbolize"
)

// A Method is a compression format.
type Method uint8

// The methods that sections are compressed with.
const (
	Zlib Method = iota + 1
	Zstd
)

const (
	chunkSize = 64 << 10

	// Real debug sections shrink about 3 to 20 times.
	maxRatio  = 256
	freeBytes = 16 << 20

	maxZstdWindow = 128 << 20 // as the zstd command allows by default
)

// Limit is the most that compressed bytes may inflate to.
func Limit(compressed int64) uint64 {
	return max(freeBytes, maxRatio*uint64(min(compressed, 1<<40)))
}

// A Reader is the inflated form of a section. Parts that have been inflated
// are read without a lock, also while another goroutine inflates more.
type Reader struct {
	name   string
	method Method
	source *io.SectionReader
	size   int64

	chunks atomic.Pointer[[][]byte]

	mu     sync.Mutex
	input  watchedReader
	stream io.Reader
	damage error
}

// New returns a reader of the size bytes that source claims to inflate to.
func New(name string, method Method, source *io.SectionReader, size uint64) (*io.SectionReader, error) {
	if limit := Limit(source.Size()); size > limit {
		cause := fmt.Sprintf("%d compressed bytes claim to hold %d, over the limit of %d", source.Size(), size, limit)
		return nil, &symbolize.DamageError{Section: name, Cause: cause}
	}
	r := &Reader{name: name, method: method, source: source, size: int64(size)}
	r.chunks.Store(new([][]byte))
	return io.NewSectionReader(r, 0, r.size), nil
}

// ReadAt implements [io.ReaderAt] for offsets within the section.
func (r *Reader) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		index, within := offset/chunkSize, offset%chunkSize
		chunks := *r.chunks.Load()
		if index >= int64(len(chunks)) || within >= int64(len(chunks[index])) {
			if err := r.extend(len(chunks)); err != nil {
				return n, err
			}
			continue
		}
		copied := copy(p[n:], chunks[index][within:])
		n, offset = n+copied, offset+int64(copied)
	}
	return n, nil
}

// extend adds a chunk, unless there are more than have by now.
func (r *Reader) extend(have int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	chunks := *r.chunks.Load()
	if len(chunks) > have {
		return nil
	}
	if r.damage != nil {
		return r.damage
	}
	start := int64(have) * chunkSize
	chunk := make([]byte, min(chunkSize, r.size-start))
	n, err := r.read(chunk, start)
	if err != nil || start+int64(n) == r.size {
		r.stream = nil
	}
	if r.input.err != nil {
		return r.input.err
	}
	if err != nil {
		r.damage = &symbolize.DamageError{Section: r.name, Offset: uint64(start) + uint64(n), Cause: "cannot decompress: " + err.Error()}
	}
	r.chunks.Store(new(append(chunks, chunk[:n])))
	return nil
}

// read inflates the bytes from start on, beginning again if a failed read of
// the source has cost us the stream.
func (r *Reader) read(chunk []byte, start int64) (n int, err error) {
	if r.stream == nil {
		r.input = watchedReader{r: io.NewSectionReader(r.source, 0, r.source.Size())}
		input := bufio.NewReaderSize(&r.input, int(min(r.source.Size(), 32<<10)))
		if r.method == Zstd {
			// With one decoder, zstd starts no goroutine and needs no closing.
			r.stream, err = zstd.NewReader(input, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		} else {
			r.stream, err = zlib.NewReader(input)
		}
		if err != nil {
			return 0, err
		}
		if _, err := io.CopyN(io.Discard, r.stream, start); err != nil {
			return 0, err
		}
	}
	return io.ReadFull(r.stream, chunk)
}

// A watchedReader tells a failure to read from a fault in what was read.
type watchedReader struct {
	r   io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}
