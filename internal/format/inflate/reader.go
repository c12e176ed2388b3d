package inflate

import (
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
	chunkSize = 64 << 10      // of one step of a stream
	spanSize  = 4 * chunkSize // which takes about half a millisecond to inflate

	// nearby is how far from a read the spans that a stream passes are worth keeping,
	// since the workers of a batch read close behind each other.
	nearby = 1 << 20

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

// A reader is the inflated form of a section. What it has been through once can be
// read while another goroutine inflates more.
type reader struct {
	budget.Holder
	group  *Group
	id     uint64
	name   string
	method uint32
	source *io.SectionReader
	size   int64

	ready atomic.Pointer[[]span] // a prefix of spans

	lock     once.Lock
	stream   stream
	spans    []span
	next     span // that the stream is in
	inflated int64
	kept     int  // bytes on the meter
	lent     bool // spans became ready before they were verified
	verified bool
	damage   error
}

// A span is spanSize bytes of a section, or its rest.
type span struct {
	data    []byte        // for zstd
	restart *restartPoint // for zlib, but not at the start
	sum     uint32        // for zlib, up to its end
}

// ReadAt implements [io.ReaderAt] for offsets within the section.
func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	return r.ReadAtContext(context.Background(), p, offset)
}

// ReadAtContext inflates only until ctx ends, and goes on from there the next time.
func (r *reader) ReadAtContext(ctx context.Context, p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		spans, index, within := r.readySpans(), int(offset/spanSize), int(offset%spanSize)
		var copied int
		switch {
		case offset/spanSize >= int64(len(spans)):
			err = r.extend(ctx, offset)
		case r.method == Zstd:
			copied = copy(p[n:], spans[index].data[within:])
		default:
			copied, err = r.readAgain(ctx, &spans[index], index, p[n:], within)
		}
		n, offset = n+copied, offset+int64(copied)
	}
	return n, err
}

func (r *reader) readySpans() []span {
	if spans := r.ready.Load(); spans != nil {
		return *spans
	}
	return nil
}

func (r *reader) sizeOf(index int) int { return int(min(spanSize, r.size-int64(index)*spanSize)) }

// readAgain copies from a span of zlib, which it inflates again unless it is cached.
func (r *reader) readAgain(ctx context.Context, s *span, index int, p []byte, within int) (int, error) {
	cache, key, size := r.group.cache(), spanKey{r.id, index}, r.sizeOf(index)
	if n := cache.read(key, p, within); n > 0 {
		return n, nil
	}
	in := r.input()
	if cache.grow(size) {
		in.account = nil // the work was paid for the first time
	} else if err := in.account.Spend(int64(size / chunkSize * chunkWork)); err != nil { // or the repeats would have no bound
		return 0, section.Exceeded(r.name, uint64(index)*spanSize, err)
	}
	z := newZlibStream(in)
	defer z.release()
	if s.restart != nil {
		z.restart(s.restart)
	}
	data := cache.buffer(size)
	var err error
	for len(data) < size && err == nil {
		var chunk []byte
		chunk, err = z.next(ctx, min(chunkSize, size-len(data)))
		data = append(data, chunk...)
	}
	if failure, ok := err.(sourceError); ok {
		return 0, failure.error
	}
	if err != nil || z.sum != s.sum {
		return 0, &symbolize.DamageError{Section: r.name, Offset: uint64(index) * spanSize, Cause: "the file was changed while in use"}
	}
	n := copy(p, data[within:])
	cache.add(key, data)
	return n, nil
}

// extend makes the byte at offset ready.
func (r *reader) extend(ctx context.Context, offset int64) error {
	for int64(len(r.readySpans())) <= offset/spanSize {
		// Taking the lock for each chunk lets those go on who need fewer.
		if err := r.lock.Lock(ctx); err != nil {
			return err
		}
		err := r.advance(ctx, offset)
		r.lock.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// advance inflates one more chunk on the way to offset.
func (r *reader) advance(ctx context.Context, offset int64) error {
	if r.damage != nil || int64(len(r.readySpans())) > offset/spanSize {
		return r.damage
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// Damage to a string changes a name and leaves everything well-formed.
	early := !strings.Contains(r.name, "str") && r.inflated+chunkSize <= r.size-tailSize
	needed := offset + 1 - r.inflated
	if !early || offset >= r.size-tailSize {
		needed = r.size - r.inflated
	}
	if r.method == Zlib {
		needed /= spanSize / historySize
	}
	account := budget.Of(r)
	if err := cmp.Or(account.Fits(needed), account.Spend(0)); err != nil {
		return section.Exceeded(r.name, uint64(r.inflated), err)
	}
	err := r.inflate(ctx, offset)
	if failure, ok := err.(sourceError); ok {
		return failure.error
	}
	switch {
	case err != nil:
		r.condemn(err)
	case r.verified || early && r.inflated%spanSize == 0 && r.group.admit(r):
		r.ready.Store(new(r.spans))
	}
	return r.damage
}

func (r *reader) inflate(ctx context.Context, wanted int64) error {
	if r.stream == nil {
		r.stream = r.newStream()
	}
	if n := min(chunkSize, r.size-r.inflated); n > 0 {
		chunk, err := r.stream.next(ctx, int(n))
		if err != nil {
			return err
		}
		r.take(chunk, wanted)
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

// take adds a chunk to the next span. Most spans of zlib are only passed, and not copied.
func (r *reader) take(chunk []byte, wanted int64) {
	z, isZlib := r.stream.(*zlibStream)
	index, size := len(r.spans), r.sizeOf(len(r.spans))
	switch {
	case r.inflated%spanSize != 0:
	case !isZlib:
		r.next.data = make([]byte, 0, size)
		r.keep(size)
	case max(wanted-r.inflated, r.inflated-wanted) <= nearby || r.group.cache().hasRoom(size):
		r.next.data = r.group.cache().buffer(size)
	}
	if r.next.data != nil {
		r.next.data = append(r.next.data, chunk...)
	}
	r.inflated += int64(len(chunk))
	if r.inflated%spanSize != 0 && r.inflated < r.size {
		return
	}
	done := r.next
	r.next = span{}
	if isZlib {
		if done.data != nil {
			r.group.cache().add(spanKey{r.id, index}, done.data)
		}
		done.data, done.sum = nil, z.sum
		if r.inflated < r.size {
			r.next.restart = z.restartPoint()
			r.keep(meter.Of[restartPoint]() + historySize)
		}
	}
	r.spans = append(r.spans, done)
}

func (r *reader) keep(bytes int) {
	r.kept += bytes
	r.group.Memory.Add(bytes)
}

func (r *reader) input() input {
	return input{name: r.name, data: r.source, account: budget.Of(r), memory: &r.group.Memory}
}

func (r *reader) newStream() stream {
	if r.method == Zstd {
		return newZstdStream(r.input(), r.size)
	}
	return newZlibStream(r.input())
}

// condemn drops the whole section. A fault shows long after the bit that causes
// it, so nothing says which of the bytes before it are right.
func (r *reader) condemn(cause error) {
	r.damage = &symbolize.DamageError{Section: r.name, Offset: uint64(r.inflated), Cause: "cannot decompress: " + cause.Error()}
	if r.lent {
		r.group.taint.CompareAndSwap(nil, &r.damage)
	}
	r.ready.Store(nil)
	r.keep(-r.kept)
	r.stream.release()
	r.stream, r.spans, r.next = nil, nil, span{}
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
