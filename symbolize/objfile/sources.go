package objfile

import (
	"context"
	"iter"
	"slices"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

// sources are the default links.
type sources struct {
	golang                 source[*pclntab.Table]
	dwarf                  source[*checkedDWARF]
	static, dynamic, stubs source[*symtab.Table]
}

// A source is a link that is opened on first need. Unlike [symbolize.Lazy],
// it tries again after a failed read.
type source[R symbolize.Resolver] struct {
	ctx context.Context
	// open returns [symbolize.ErrStripped] if the file has no such table.
	open func(context.Context) (R, error)
	cell once.Cell[opened[R]]
}

type opened[R any] struct {
	typed    R
	resolver symbolize.Resolver // nil if the table is absent
}

// under returns r bound to ctx.
func under[R symbolize.Resolver](ctx context.Context, r R) R {
	if ctx.Done() == nil {
		return r
	}
	return symbolize.WithContext(ctx, r).(R)
}

// get returns the table, bound to ctx.
func (s *source[R]) get(ctx context.Context) (r R, err error) {
	o, err := s.cell.GetContext(ctx, func(o *opened[R]) (err error) {
		switch o.typed, err = s.open(ctx); err {
		case nil:
			o.resolver = o.typed
		case symbolize.ErrStripped:
			return nil
		}
		return err
	})
	switch {
	case err != nil:
		return r, err
	case o.resolver == nil:
		return r, symbolize.ErrStripped
	}
	return under(ctx, o.typed), nil
}

func (s *source[R]) WithContext(ctx context.Context) symbolize.Resolver {
	return &source[R]{ctx: ctx, open: s.get}
}

func (s *source[R]) memory() int64 {
	if o := s.cell.Peek(); o != nil {
		return symbolize.Memory(o.resolver)
	}
	return 0
}

func (s *source[R]) Problems() []error {
	if o := s.cell.Peek(); o != nil {
		return symbolize.Problems(o.resolver)
	}
	if err := s.cell.Err(); err != nil {
		return []error{err}
	}
	return nil
}

func (s *source[R]) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if o := s.cell.Peek(); o != nil && o.resolver != nil {
		return o.resolver.Resolve(dst, addr)
	}
	r, err := s.get(s.ctx)
	if err != nil {
		return dst, err
	}
	return r.Resolve(dst, addr)
}

func (s *source[R]) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	r, err := s.get(ctx)
	if err != nil {
		return slices.Repeat([]symbolize.Result{{Err: err}}, len(addrs)), ctx.Err()
	}
	return symbolize.Batch(ctx, r, addrs)
}

func (s *source[R]) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	r, err := s.get(s.ctx)
	if err != nil {
		return symbolize.Ranges(symbolize.Lazy(func() (symbolize.Resolver, error) { return nil, err }), start, end)
	}
	return symbolize.Ranges(r, start, end)
}

// buildChain reads no table.
func (f *File) buildChain() {
	f.golang.ctx, f.dwarf.ctx, f.static.ctx, f.dynamic.ctx, f.stubs.ctx = f.ctx, f.ctx, f.ctx, f.ctx, f.ctx
	f.dwarf.open, f.static.open = f.openDWARF, f.openStatic
	f.dynamic.open, f.golang.open = f.main.exports, f.main.goTable

	golang, dwarf := Link{Name: pclntab.Source, Resolver: &f.golang}, Link{Name: dwarfidx.Source, Resolver: &f.dwarf}
	static, dynamic := Link{Name: symtab.StaticSource, Resolver: &f.static}, Link{Name: f.main.exportsSource(), Resolver: &f.dynamic}
	stubs := Link{Name: pltSource, Resolver: f.stubResolver()}
	links := []Link{golang, dwarf, static, dynamic, stubs}
	if f.namesOnly {
		links = []Link{static, dynamic, stubs, golang, dwarf}
	}
	if !f.main.mayBeGo() { // which spares a batch a whole pass
		links = slices.DeleteFunc(links, func(l Link) bool { return l.Name == pclntab.Source })
	}
	for _, edit := range f.edits {
		links = edit(links)
	}
	resolvers := make([]symbolize.Resolver, len(links))
	for i, link := range links {
		resolvers[i] = link.Resolver
	}
	f.chain = symbolize.Chain(resolvers...)
}

func (f *File) missReason(ctx context.Context) error {
	if f.main.hasDWARF || f.debugFile(ctx) != nil {
		return symbolize.ErrBetweenSymbols
	}
	_, err := f.static.get(ctx)
	return f.main.missReason(err == nil)
}
