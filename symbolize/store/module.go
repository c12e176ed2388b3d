package store

import (
	"context"
	"iter"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A Module is a [symbolize.Resolver] over the link-time addresses of one
// executable or library. It keeps no file alive and needs no closing. All its
// methods are safe for concurrent use.
type Module struct {
	ctx context.Context
	*handle
}

// WithContext implements [symbolize.ContextResolver].
func (m *Module) WithContext(ctx context.Context) symbolize.Resolver {
	return &Module{ctx: ctx, handle: m.handle}
}

// Problems implements [symbolize.ProblemReporter], for the file that is open now.
func (m *Module) Problems() []error {
	_, f := m.current()
	return symbolize.Problems(f)
}

// Module returns a handle and opens nothing. The handle calls open when it is
// used and no module with that key is open: at first, and after an eviction.
//
// Each call of open must return a new File, which the store will close, and
// must not use a handle with the same key. An error from open is the answer to
// this handle's lookups until [RetryAfter] has passed or another handle has
// opened the module.
func (s *Store) Module(key Key, open func() (*objfile.File, error)) *Module {
	return &Module{ctx: context.Background(), handle: &handle{store: s, key: key, open: func(context.Context) (file, error) {
		f, err := key.open(open)
		if err != nil {
			return nil, err
		}
		return f, nil
	}}}
}

// Key returns the key under which the module is shared.
func (m *Module) Key() Key { return m.key }

// Resolve implements [symbolize.Resolver].
func (m *Module) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	return m.resolve(m.ctx, dst, addr)
}

// ResolveBatch implements [symbolize.BatchResolver]. The module is not evicted
// during the batch.
func (m *Module) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	return m.resolveBatch(ctx, addrs)
}

// ResolveRanges implements [symbolize.RangeResolver]. The module is not evicted
// during the listing.
func (m *Module) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return m.resolveRanges(m.ctx, start, end)
}

// AddrOfOffset returns the link-time address of the byte at a file offset, as
// [objfile.File.AddrOfOffset] does.
func (m *Module) AddrOfOffset(offset uint64) (addr uint64, err error) {
	if e, f := m.current(); f != nil {
		e.touch()
		return f.(*objfile.File).AddrOfOffset(offset) // reads nothing, so an eviction does no harm
	}
	err = m.Use(func(f *objfile.File) error {
		addr, err = f.AddrOfOffset(offset)
		return err
	})
	return addr, err
}

// Use calls do with the module's file, for methods such as [objfile.File.Info],
// and returns its error or that of opening. The file is not evicted until do
// returns, which must neither close nor keep it.
func (m *Module) Use(do func(*objfile.File) error) error {
	e, f, err := m.pin(m.ctx, m.open)
	if err != nil {
		return err
	}
	defer m.store.unpin(e)
	return do(under(m.ctx, f).(*objfile.File))
}
