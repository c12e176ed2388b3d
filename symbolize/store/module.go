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
//
// If all that it has of its build is a file of relative addresses, lookups from
// [objfile.Layout.SameBelow] on fail with [objfile.ErrNoLayout]: use [Module.Relative].
type Module struct{ v view }

// WithContext implements [symbolize.ContextResolver].
func (m *Module) WithContext(ctx context.Context) symbolize.Resolver {
	return &Module{m.v.WithContext(ctx).(view)}
}

// Problems implements [symbolize.ProblemReporter], for the file that is open now.
func (m *Module) Problems() []error {
	if _, a := m.v.current(); a != nil {
		return a.Problems()
	}
	return nil
}

// Module is like [Store.ModuleOf], but the [Cache] never answers for it.
//
// Deprecated: Use [Store.ModuleOf], whose opener gets the context of the lookup.
func (s *Store) Module(key Key, open func() (*objfile.File, error)) *Module {
	return &Module{view{ctx: context.Background(), handle: s.newHandle(Build{Key: key, Open: withoutContext(open)})}}
}

// ModuleOf returns a handle and opens nothing. The handle calls [Build.Open] when it
// is used and no module with that key is open: at first, and after an eviction.
// It also does to review a module that is incomplete, and once to convert offsets.
//
// While the build cannot be opened, its entry in the [Cache] answers, if there is
// one. Otherwise the opener's error is the answer to this handle's lookups, until
// [RetryAfter] has passed or another handle has opened the module.
func (s *Store) ModuleOf(b Build) *Module {
	m := s.newHandle(b)
	if s.cache.dir != "" && b.Key.buildID != "" {
		m.fallback = s.IndexOf(Build{Key: b.Key}).v.handle
	}
	return &Module{view{ctx: context.Background(), handle: m}}
}

// Key returns the key under which the module is shared.
func (m *Module) Key() Key { return m.v.key }

// Resolve implements [symbolize.Resolver].
func (m *Module) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	return m.v.Resolve(dst, addr)
}

// ResolveBatch implements [symbolize.BatchResolver]. The module is not evicted
// during the batch.
func (m *Module) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	return m.v.ResolveBatch(ctx, addrs)
}

// ResolveRanges implements [symbolize.RangeResolver]. The module is not evicted
// during the listing.
func (m *Module) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return m.v.ResolveRanges(start, end)
}

// AddrOfOffset returns the link-time address of the byte at a file offset, as
// [objfile.File.AddrOfOffset] does. It goes by the handle's own file, and by the
// copy of the build that is open only if that one is out of reach.
func (m *Module) AddrOfOffset(offset uint64) (addr uint64, err error) {
	return m.v.addrOfOffset(offset)
}

// Relative returns the module as a resolver over addresses that count from the
// start of its image. If that is not known, lookups fail with [objfile.ErrNoLayout].
func (m *Module) Relative() symbolize.Resolver {
	return view{handle: m.v.handle, ctx: m.v.ctx, relative: true}
}

// Use calls do with the module's file, for methods such as [objfile.File.Info],
// and returns its error or that of opening. The file is not evicted until do
// returns, which must neither close nor keep it. While the [Cache] answers for the
// module, the file is that entry, whose format is "GSYM".
func (m *Module) Use(do func(*objfile.File) error) error {
	e, a, err := m.v.acquire(m.v.ctx)
	if err != nil {
		return err
	}
	defer m.v.store.unpin(e, a)
	return do(under(m.v.ctx, a.File))
}
