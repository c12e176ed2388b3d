package inflate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

const (
	chunkSize = 64 << 10

	// tailSize is how much of a section's end is used only once verified. Inflating
	// it takes a few milliseconds.
	tailSize = 1 << 20

	// What a block's tables and a chunk cost, in the budget's units of work.
	blockWork = 256
	chunkWork = chunkSize / 8
)

// A stream inflates a section from its start. After a sourceError it can be
// called again, and goes on where it was.
type stream interface {
	// next returns n further bytes, valid until the next call. All but the last
	// call must ask for chunkSize.
	next(ctx context.Context, n int) ([]byte, error)
	// finish checks that the stream ends here, and its checksum.
	finish(ctx context.Context) error
	release()
}

// A sourceError is no fault of the stream: a failed read, the end of a context,
// or a refusal by the budget.
type sourceError struct{ error }

var (
	errShort    = errors.New("it holds fewer bytes than its header says")
	errLong     = errors.New("it holds more bytes than its header says")
	errChecksum = errors.New("wrong checksum")
)

// A reader is the inflated form of a section. Parts that are ready are read
// without a lock, also while another goroutine inflates more.
type reader struct {
	budget.Holder
	group  *Group
	name   string
	method uint32
	source *io.SectionReader
	size   int64

	ready atomic.Pointer[[][]byte] // a prefix of chunks

	lock     once.Lock
	stream   stream
	chunks   [][]byte
	inflated int64
	lent     bool // chunks became ready before they were verified
	verified bool
	damage   error
}

// ReadAt implements [io.ReaderAt] for offsets within the section.
func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	return r.ReadAtContext(context.Background(), p, offset)
}

// ReadAtContext inflates only until ctx ends, and keeps what it has by then.
func (r *reader) ReadAtContext(ctx context.Context, p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		chunks, index := *r.ready.Load(), offset/chunkSize
		if index >= int64(len(chunks)) {
			if err := r.extend(ctx, offset+1); err != nil {
				return n, err
			}
			continue
		}
		copied := copy(p[n:], chunks[index][offset%chunkSize:])
		n, offset = n+copied, offset+int64(copied)
	}
	return n, nil
}

// extend makes the bytes before end ready.
func (r *reader) extend(ctx context.Context, end int64) error {
	for int64(len(*r.ready.Load()))*chunkSize < end {
		// Taking the lock for each chunk lets those go on who need fewer.
		if err := r.lock.Lock(ctx); err != nil {
			return err
		}
		err := r.advance(ctx, end)
		r.lock.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// advance inflates one more chunk on the way to end.
func (r *reader) advance(ctx context.Context, end int64) error {
	if r.damage != nil || r.verified {
		return r.damage
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// Damage to a string changes a name and leaves everything well-formed.
	early := !strings.Contains(r.name, "str") && r.inflated+chunkSize <= r.size-tailSize
	if !early || end > r.size-tailSize {
		end = r.size
	}
	account := budget.Of(r)
	if err := cmp.Or(account.Fits(end-r.inflated), account.Spend(0)); err != nil {
		return section.Exceeded(r.name, uint64(r.inflated), err)
	}
	err := r.inflate(ctx)
	if passing, ok := err.(sourceError); ok {
		return passing.error
	}
	switch {
	case err != nil:
		r.condemn(err)
	case r.verified || early && r.group.admit(r):
		r.ready.Store(new(r.chunks))
	}
	return r.damage
}

func (r *reader) inflate(ctx context.Context) error {
	if r.stream == nil {
		r.stream = r.newStream()
	}
	if n := min(chunkSize, r.size-r.inflated); n > 0 {
		chunk, err := r.stream.next(ctx, int(n))
		if err != nil {
			return err
		}
		r.chunks = append(r.chunks, bytes.Clone(chunk))
		r.inflated += n
		r.group.Memory.Add(int(n))
		budget.Of(r).Spend(chunkWork * n / chunkSize) // the next chunk gets the refusal
	}
	if r.inflated < r.size {
		return nil
	}
	if err := r.stream.finish(ctx); err != nil {
		return err
	}
	r.stream.release()
	r.stream, r.verified = nil, true
	return nil
}

func (r *reader) newStream() stream {
	in := input{name: r.name, data: r.source, account: budget.Of(r), memory: &r.group.Memory}
	if r.method == Zstd {
		return newZstdStream(in, r.size)
	}
	return newZlibStream(in)
}

// condemn drops the whole section. A fault shows long after the bit that causes
// it, so nothing says which of the bytes before it are right.
func (r *reader) condemn(cause error) {
	r.damage = &symbolize.DamageError{Section: r.name, Offset: uint64(r.inflated), Cause: "cannot decompress: " + cause.Error()}
	if r.lent {
		r.group.taint.CompareAndSwap(nil, &r.damage)
	}
	r.ready.Store(new([][]byte))
	r.group.Memory.Add(-int(r.inflated))
	r.stream.release()
	r.stream, r.chunks = nil, nil
}

// An input is the compressed bytes of a stream, with what it is charged to.
type input struct {
	name    string
	data    *io.SectionReader
	offset  int64 // of the next byte to read
	account *budget.Account
	memory  *meter.Meter
}

// read fills p as far as the bytes go. What came before an error counts too.
func (in *input) read(ctx context.Context, p []byte) (n int, atEnd bool, err error) {
	n, err = section.ReadAt(ctx, in.data, p, in.offset)
	in.offset += int64(n)
	if err != nil && err != io.EOF {
		return n, false, sourceError{err}
	}
	return n, err == io.EOF, nil
}

// refused turns an answer of the account into the stream's.
func (in *input) refused(err error) error {
	if err == nil {
		return nil
	}
	return sourceError{section.Exceeded(in.name, 0, err)}
}
