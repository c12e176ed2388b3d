package section

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
)

// A Reader is the bytes of a file, with its account. Decoders that are given a
// Reader, or a part of one, find the account through it.
type Reader struct {
	budget.Holder
	r     io.ReaderAt
	scope *atomic.Pointer[context.Context] // see Under
	cuts  *cutReads
}

// cutReads holds what the latest long reads had fetched when they failed or were
// cancelled, on the file's account.
type cutReads struct {
	mu   sync.Mutex
	list []cutRead
}

type cutRead struct {
	offset int64
	data   []byte
}

const maxCutReads = 32

// NewReader returns r with the given account.
func NewReader(r io.ReaderAt, account *budget.Account) *Reader {
	return &Reader{Holder: budget.Hold(account), r: r, cuts: new(cutReads)}
}

// Open returns r with the account that it has, or else with a new one for a file
// of that size.
func Open(r io.ReaderAt, size int64) *Reader {
	if own, ok := r.(*Reader); ok {
		return own
	}
	account := AccountOf(r)
	if account == nil {
		account = budget.New(Stored(r, size), 0)
	}
	return NewReader(r, account)
}

// Stored returns how many of the size bytes in r really exist, which leaves out
// the holes of a sparse file.
func Stored(r io.ReaderAt, size int64) int64 {
	if file, ok := r.(*os.File); ok {
		return regular.Stored(file, size)
	}
	return max(size, 0)
}

// AccountOf returns the account of r, or of the file that it is part of, or nil.
func AccountOf(r io.ReaderAt) *budget.Account {
	for {
		part, ok := r.(*io.SectionReader)
		if !ok || part == nil {
			return budget.Of(r)
		}
		r, _, _ = part.Outer()
	}
}

// Under returns the same bytes, whose reads end with ctx until release is called.
// It serves a decoder that takes no context, and may keep its reader afterwards.
func (r *Reader) Under(ctx context.Context) (bound *Reader, release func()) {
	bound = new(*r)
	bound.scope = new(atomic.Pointer[context.Context])
	bound.scope.Store(&ctx)
	return bound, func() { bound.scope.Store(nil) }
}

// Derived returns bytes that are made from those of r, under the same context.
func (r *Reader) Derived(other *io.SectionReader) *io.SectionReader {
	if r.scope == nil {
		return other
	}
	bound := NewReader(other, budget.Of(r))
	bound.scope = r.scope
	return io.NewSectionReader(bound, 0, other.Size())
}

// ReadAt implements [io.ReaderAt].
func (r *Reader) ReadAt(p []byte, offset int64) (int, error) {
	return r.ReadAtContext(context.Background(), p, offset)
}

// ReadAtContext goes on where the same read was cut short, so that a table gets
// through however short the deadlines are.
func (r *Reader) ReadAtContext(ctx context.Context, p []byte, offset int64) (n int, err error) {
	if r.scope != nil {
		if own := r.scope.Load(); own != nil {
			ctx = *own
		}
	}
	if len(p) <= pieceSize {
		return ReadAt(ctx, r.r, p, offset)
	}
	account := budget.Of(r).Spare()
	n = copy(p, r.cuts.take(offset, account))
	more, err := ReadAt(ctx, r.r, p[n:], offset+int64(n))
	n += more
	if err != nil && err != io.EOF && !symbolize.IsPermanent(err) && n > 0 {
		r.cuts.keep(offset, p[:n], account)
	}
	return n, err
}

func (c *cutReads) keep(offset int64, data []byte, account *budget.Account) {
	if account.Borrow(int64(len(data))) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.list) == maxCutReads {
		c.drop(0, account)
	}
	c.list = append(c.list, cutRead{offset: offset, data: bytes.Clone(data)})
}

func (c *cutReads) take(offset int64, account *budget.Account) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.list, func(cut cutRead) bool { return cut.offset == offset }); i >= 0 {
		return c.drop(i, account)
	}
	return nil
}

func (c *cutReads) drop(i int, account *budget.Account) []byte {
	data := c.list[i].data
	c.list = slices.Delete(c.list, i, i+1)
	account.Return(int64(len(data)))
	return data
}

// pieceSize is the most that is read between two looks at a context.
const pieceSize = 128 << 10

// ReadAt reads from r until ctx ends. The bytes must lie within the declared
// size of r. The error is [io.EOF] itself only where they do not exist.
func ReadAt(ctx context.Context, r io.ReaderAt, p []byte, offset int64) (n int, err error) {
	switch r := r.(type) {
	case interface {
		ReadAtContext(context.Context, []byte, int64) (int, error)
	}:
		if budget.Of(r) != nil { // one of ours, and no chance likeness
			return r.ReadAtContext(ctx, p, offset)
		}
	case *io.SectionReader:
		outer, start, size := r.Outer()
		if offset < 0 || offset >= size {
			return 0, io.EOF
		}
		n, err = ReadAt(ctx, outer, p[:min(int64(len(p)), size-offset)], start+offset)
		if err == nil && n < len(p) {
			err = io.EOF
		}
		return n, err
	}
	piece := len(p)
	if ctx.Done() != nil {
		piece = pieceSize
	}
	for n < len(p) {
		if err := ctx.Err(); err != nil {
			return n, err
		}
		want := min(piece, len(p)-n)
		got, err := r.ReadAt(p[n:n+want], offset+int64(n))
		n += got
		if got < want {
			return n, shortRead(r, err)
		}
	}
	return n, nil
}

// shortRead tells the end of the bytes from the end of a connection. Only memory
// and files are believed when they end before their declared size.
func shortRead(r io.ReaderAt, err error) error {
	switch r.(type) {
	case *bytes.Reader, *strings.Reader, *os.File:
		return err
	}
	if err == nil || err == io.EOF {
		return fmt.Errorf("the read ended early: %w", io.ErrUnexpectedEOF)
	}
	return err
}
