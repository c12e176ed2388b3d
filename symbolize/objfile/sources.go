package objfile

import (
	"context"
	"slices"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

// sources are the default links.
type sources struct {
	dwarf           source[*dwarfidx.Index]
	static, dynamic source[*symtab.Table]
}

// A source is a link that is opened on first need. Unlike [symbolize.Lazy],
// it tries again after a failed read.
type source[R symbolize.Resolver] struct {
	// open returns [symbolize.ErrStripped] if the file has no such table.
	open func() (R, error)
	cell once.Cell[opened[R]]
}

type opened[R any] struct {
	typed    R
	resolver symbolize.Resolver // nil if the table is absent
}

func (s *source[R]) fill(o *opened[R]) (err error) {
	switch o.typed, err = s.open(); err {
	case nil:
		o.resolver = o.typed
	case symbolize.ErrStripped:
		return nil
	}
	return err
}

func (s *source[R]) get() (r R, err error) {
	o, err := s.cell.Get(s.fill)
	switch {
	case err != nil:
		return r, err
	case o.resolver == nil:
		return r, symbolize.ErrStripped
	}
	return o.typed, nil
}

func (s *source[R]) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if o := s.cell.Peek(); o != nil && o.resolver != nil {
		return o.resolver.Resolve(dst, addr)
	}
	r, err := s.get()
	if err != nil {
		return dst, err
	}
	return r.Resolve(dst, addr)
}

func (s *source[R]) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	r, err := s.get()
	if err != nil {
		return slices.Repeat([]symbolize.Result{{Err: err}}, len(addrs)), nil
	}
	return symbolize.Batch(ctx, r, addrs)
}

// prepare builds the chain, without reading any table.
func (f *File) prepare() error {
	f.dwarf.open = f.openDWARF
	f.static.open = func() (*symtab.Table, error) { return symtab.Static(f.main.File, f.main.Size) }
	f.dynamic.open = func() (*symtab.Table, error) { return symtab.Dynamic(f.main.File, f.main.Size) }

	dwarf := Link{Name: dwarfidx.Source, Resolver: &f.dwarf}
	links := []Link{{Name: symtab.StaticSource, Resolver: &f.static}, {Name: symtab.DynamicSource, Resolver: &f.dynamic}}
	if f.namesOnly {
		links = append(links, dwarf)
	} else {
		links = slices.Insert(links, 0, dwarf)
	}
	for _, edit := range f.edits {
		links = edit(links)
	}
	resolvers := make([]symbolize.Resolver, len(links))
	for i, link := range links {
		resolvers[i] = link.Resolver
	}
	f.chain = symbolize.Chain(resolvers...)
	return nil
}

func (f *File) missReason() error {
	if f.main.HasSymbols(elffile.SectionSymbols) || f.main.hasDWARF() {
		return symbolize.ErrBetweenSymbols
	}
	return symbolize.ErrStripped
}

// linkageName finds the symbol of the function at entry that the source calls
// name. Folding can put unrelated functions there, so the two must fit.
func (f *File) linkageName(entry uint64, name string) string {
	table, err := f.static.get()
	if err != nil {
		if table, err = f.dynamic.get(); err != nil {
			return ""
		}
	}
	stem, _, _ := strings.Cut(strings.TrimPrefix(name, "~"), "<")
	var only string
	count := 0
	for symbol, err := range table.From(entry) {
		if err != nil || symbol.Addr != entry {
			break
		}
		if strings.Contains(symbol.Name, stem) {
			return symbol.Name
		}
		if symbol.Size > 0 {
			only, count = symbol.Name, count+1
		}
	}
	if count != 1 { // operators and lambdas are spelt otherwise
		return ""
	}
	return only
}
