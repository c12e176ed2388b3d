package symbolize

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/once"
)

// A LazyResolver opens the resolver inside at its first lookup, and forwards
// all the optional interfaces to it. Once that is open, it takes no lock.
type LazyResolver struct {
	ctx  context.Context
	open func(context.Context) (Resolver, error)
	cell once.Cell[opened]
}

type opened struct {
	Resolver
	miss error // in place of a resolver
}

// NewLazy returns a resolver that calls open when it is first needed, with the
// context of that lookup. Calls never overlap, and the resolver that they return
// must not keep the context.
//
// If open fails, that is the lookup's error. A miss and a permanent error (see
// [IsPermanent]) are remembered. After any other, the next lookup tries again.
func NewLazy(open func(context.Context) (Resolver, error)) *LazyResolver {
	return &LazyResolver{ctx: context.Background(), open: open}
}

// Lazy returns a resolver that calls open at its first lookup, once even
// under concurrency. If open fails, every lookup returns that error.
//
// Deprecated: Use [NewLazy], which passes on the context and tries a failed read again.
func Lazy(open func() (Resolver, error)) Resolver {
	first := sync.OnceValues(open)
	return NewLazy(func(context.Context) (Resolver, error) { return first() })
}

var errNoResolver = errors.New("symbolize.Lazy: open returned no resolver")

// Open returns the resolver inside, under ctx, and opens it if need be.
func (l *LazyResolver) Open(ctx context.Context) (Resolver, error) {
	o, err := l.cell.GetContext(ctx, func(o *opened) error {
		r, err := l.open(ctx)
		switch {
		case errors.Is(err, ErrNotFound):
			o.miss = err
		case err != nil:
			return err
		case r == nil:
			return errNoResolver
		default:
			o.Resolver = r
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case o.miss != nil || ctx.Done() == nil:
		return o.Resolver, o.miss
	}
	return WithContext(ctx, o.Resolver), nil
}

// held returns the resolver inside if it is open, or else nil.
func (l *LazyResolver) held() Resolver {
	if o := l.cell.Peek(); o != nil {
		return o.Resolver
	}
	return nil
}

// Resolve implements [Resolver].
func (l *LazyResolver) Resolve(dst []Frame, addr uint64) ([]Frame, error) {
	if r := l.held(); r != nil {
		return r.Resolve(dst, addr)
	}
	r, err := l.Open(l.ctx)
	if err != nil {
		return dst, err
	}
	return r.Resolve(dst, addr)
}

// ResolveBatch implements [BatchResolver].
func (l *LazyResolver) ResolveBatch(ctx context.Context, addrs []uint64) ([]Result, error) {
	r, err := l.Open(ctx)
	if err != nil {
		return slices.Repeat([]Result{{Err: err}}, len(addrs)), ctx.Err()
	}
	return resolveSorted(ctx, r, addrs)
}

// ResolveRanges implements [RangeResolver].
func (l *LazyResolver) ResolveRanges(start, end uint64) iter.Seq[Range] {
	r, err := l.Open(l.ctx)
	if err != nil {
		return failedRange(start, end, err)
	}
	return Ranges(r, start, end)
}

// WithContext implements [ContextResolver].
func (l *LazyResolver) WithContext(ctx context.Context) Resolver {
	return &LazyResolver{ctx: ctx, open: l.Open}
}

// Memory implements [MemoryReporter]. It opens nothing.
func (l *LazyResolver) Memory() int64 { return Memory(l.held()) }

// Problems implements [ProblemReporter]. It opens nothing.
func (l *LazyResolver) Problems() []error {
	if err := l.cell.Err(); err != nil {
		return []error{err}
	}
	return Problems(l.held())
}
