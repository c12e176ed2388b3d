// Package inflate gives random access to a compressed section, inflating it
// only as far as it is read.
package inflate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

// The methods that sections are compressed with, as ELF numbers them.
const (
	Zlib = 1
	Zstd = 2
)

const (
	chunkSize = 64 << 10

	// Real debug sections shrink about 3 to 20 times.
	maxRatio  = 256
	freeBytes = 16 << 20
)

// limit is the most that compressed bytes may inflate to.
func limit(compressed int64) uint64 {
	return max(freeBytes, maxRatio*uint64(min(compressed, 1<<40)))
}

// A reader is the inflated form of a section. Parts that have been inflated
// are read without a lock, also while another goroutine inflates more.
type reader struct {
	name   string
	method uint32
	source *io.SectionReader
	size   int64
	meter  *meter.Meter

	chunks atomic.Pointer[[][]byte]

	mu     sync.Mutex
	input  watchedReader
	stream stream
	damage error
}

// New returns a reader of the size bytes that source claims to inflate to.
// It counts the memory that it keeps in m.
func New(name string, method uint32, source *io.SectionReader, size uint64, m *meter.Meter) (*io.SectionReader, error) {
	if method != Zlib && method != Zstd {
		return nil, &symbolize.DamageError{Section: name, Cause: fmt.Sprint("unknown compression method ", method)}
	}
	if most := limit(source.Size()); size > most {
		cause := fmt.Sprintf("%d compressed bytes claim to hold %d, over the limit of %d", source.Size(), size, most)
		return nil, &symbolize.DamageError{Section: name, Cause: cause}
	}
	r := &reader{name: name, method: method, source: source, size: int64(size), meter: m}
	r.chunks.Store(new([][]byte))
	return io.NewSectionReader(r, 0, r.size), nil
}

// ReadAt implements [io.ReaderAt] for offsets within the section.
func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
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
func (r *reader) extend(have int) error {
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
	chunk, err := r.inflate(start, int(min(chunkSize, r.size-start)))
	end := start + int64(len(chunk))
	if chunk = bytes.Clone(chunk); err != nil || end == r.size {
		r.meter.Add(-r.streamSize())
		if z, ok := r.stream.(*zlibStream); ok {
			*z = zlibStream{}
			spareStreams.Put(z)
		}
		r.stream = nil
	}
	if err != nil && r.input.err != nil {
		return r.input.err
	}
	if err != nil {
		r.damage = &symbolize.DamageError{Section: r.name, Offset: uint64(end), Cause: "cannot decompress: " + err.Error()}
	}
	r.meter.Add(len(chunk))
	r.chunks.Store(new(append(chunks, chunk)))
	return nil
}

// inflate returns n bytes from start on, beginning again if a failed read of
// the source has cost us the stream.
func (r *reader) inflate(start int64, n int) ([]byte, error) {
	if r.stream == nil {
		r.input = watchedReader{r: io.NewSectionReader(r.source, 0, r.source.Size())}
		if r.method == Zstd {
			r.stream = &zstdStream{source: &r.input}
		} else {
			z := spareStreams.Get().(*zlibStream)
			z.source, r.stream = &r.input, z
		}
		r.meter.Add(r.streamSize())
		for range start / chunkSize {
			if _, err := r.stream.next(chunkSize); err != nil {
				return nil, err
			}
		}
	}
	return r.stream.next(n)
}

// Most sections are much smaller than a stream's own buffers.
var spareStreams = sync.Pool{New: func() any { return new(zlibStream) }}

func (r *reader) streamSize() int {
	if r.method == Zstd { // the usual window, or what the section needs of it
		return chunkSize + int(min(r.size, 8<<20))
	}
	return meter.Of[zlibStream]()
}

type stream interface {
	next(n int) ([]byte, error)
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
