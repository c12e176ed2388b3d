package store

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/symbolize"
)

// A handle is what a Module and an Index have in common.
type handle struct {
	store *Store
	key   Key
	open  opener
	entry atomic.Pointer[entry] // the last that it used

	// Guarded by store.mu. A failure belongs to the handle, since another with
	// the same key may have a way to the file.
	failure  error
	failedAt time.Time
}

func (m *handle) resolve(ctx context.Context, dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	// Pinning would write to memory that all cores share. So this runs the risk
	// of an eviction, which the File reports, and then starts again with a pin.
	if e, f := m.current(); f != nil {
		if frames, err := under(ctx, f).Resolve(dst, addr); err != fs.ErrClosed {
			m.store.used(e, f)
			return frames, err
		}
	}
	e, f, err := m.pin(ctx, m.open)
	if err != nil {
		return dst, err
	}
	defer m.store.unpin(e)
	return under(ctx, f).Resolve(dst, addr)
}

func (m *handle) resolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	e, f, err := m.pin(ctx, m.open)
	if err == nil {
		defer m.store.unpin(e)
		return symbolize.Batch(ctx, f, addrs)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	results := make([]symbolize.Result, len(addrs))
	for i := range results {
		results[i].Err = err
	}
	return results, nil
}

func (m *handle) resolveRanges(ctx context.Context, start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		e, f, err := m.pin(ctx, m.open)
		if err != nil {
			if !errors.Is(err, symbolize.ErrNotFound) {
				yield(symbolize.Range{Start: start, End: end, Result: symbolize.Result{Err: err}})
			}
			return
		}
		defer m.store.unpin(e)
		symbolize.Ranges(under(ctx, f), start, end)(yield)
	}
}

// current returns a nil file if the module must be found or opened first.
func (m *handle) current() (*entry, file) {
	if e := m.entry.Load(); e != nil {
		return e, e.held()
	}
	return nil, nil
}

// under spares a lookup without a context the copy.
func under(ctx context.Context, f file) symbolize.Resolver {
	if ctx.Done() == nil {
		return f
	}
	return symbolize.WithContext(ctx, f)
}
