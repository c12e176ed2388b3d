package objfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"math"

	"github.com/symkit/symkit/internal/format/inflate"
	"github.com/symkit/symkit/internal/format/plt"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

const (
	pltSource        = "plt"
	miniDebugSource  = "minidebuginfo"
	miniDebugSection = ".gnu_debugdata"
)

// staticImage returns the file with the fuller symbol table, or nil.
func (f *File) staticImage(ctx context.Context) *image {
	var best *image
	var most uint64
	for _, m := range [...]*image{f.main, f.debugFile(ctx)} {
		if m != nil && m.native != nil && m.native.symbolCount() > most {
			best, most = m, m.native.symbolCount()
		}
	}
	return best
}

func (f *File) static(ctx context.Context) (*symtab.Table, error) {
	return table[*symtab.Table](ctx, f.link(symtab.StaticSource))
}

func (f *File) exports(ctx context.Context) (*symtab.Table, error) {
	return table[*symtab.Table](ctx, cmp.Or(f.link(symtab.DynamicSource), f.link(exportsSource)))
}

func (f *File) goTable(ctx context.Context) (*pclntab.Table, error) {
	return table[*pclntab.Table](ctx, f.link(pclntab.Source))
}

func openStatic(ctx context.Context, t *Target) (symbolize.Resolver, error) {
	f := t.file
	_, err := f.searchDebugFile(ctx)
	if err := ctx.Err(); err != nil { // the debug file may have the fuller table
		return nil, err
	}
	if m := f.staticImage(ctx); m != nil {
		t.Path = m.name
		return m.native.symbols(ctx, f.main.native)
	}
	if err != nil {
		return nil, err
	}
	t.Name = miniDebugSource
	return f.openMiniDebugInfo(ctx)
}

// openMiniDebugInfo reads the compressed ELF file in which Fedora and Android
// keep the symbols that .dynsym lacks.
func (f *File) openMiniDebugInfo(ctx context.Context) (*symtab.Table, error) {
	if !f.main.hasSection(miniDebugSection) {
		return nil, symbolize.ErrStripped
	}
	c, err := f.main.read(ctx, miniDebugSection)
	if err != nil {
		return nil, err
	}
	data, err := inflate.XZ(ctx, miniDebugSection, c.Data, f.account)
	if err != nil {
		return nil, err
	}
	f.memory.Add(cap(data))
	inner, err := f.openImage(regular.Path{}, bytes.NewReader(data), int64(len(data)))
	if err == nil && inner.native == nil {
		err = errNotNative
	}
	if errors.Is(err, symbolize.ErrBudget) {
		return nil, err
	} else if err != nil {
		return nil, &symbolize.DamageError{Section: miniDebugSection, Cause: err.Error()}
	}
	locals, err := inner.native.symbols(ctx, f.main.native)
	if err != nil {
		return nil, err
	}
	if exports, err := f.exports(ctx); err == nil {
		return symtab.Merge(miniDebugSource, locals, exports), nil
	}
	return symtab.Merge(miniDebugSource, locals), nil
}

func openStubs(ctx context.Context, t *Target) (symbolize.Resolver, error) {
	if len(t.image.stubSpans()) == 0 {
		return nil, symbolize.ErrStripped
	}
	if m, ok := t.image.native.(*machOFile); ok {
		bound, release := m.Under(ctx)
		defer release()
		return bound.Stubs(pltSource)
	}
	elf, release := t.image.native.(*elfFile).Under(ctx)
	defer release()
	var failure error
	stubs, err := plt.Symbols(elf, func(resolver uint64) string {
		name, err := t.file.ifuncName(ctx, resolver)
		failure = cmp.Or(failure, err)
		return name
	})
	return symtab.New(pltSource, stubs), cmp.Or(err, failure)
}

// stubSpans returns the addresses among which stubs can be named.
func (m *image) stubSpans() (spans []rangetab.Span) {
	switch file := m.native.(type) {
	case *elfFile:
		for _, s := range plt.Sections(file.File) {
			spans = append(spans, rangetab.Span{First: s.Addr, Last: s.Addr + s.Size - 1})
		}
	case *machOFile:
		// One span serves for all, so that a lookup need not scan thousands of sections.
		all := rangetab.Span{First: math.MaxUint64}
		for _, s := range file.Sections {
			if s.HasStubs() {
				all = rangetab.Span{First: min(all.First, s.Addr), Last: max(all.Last, s.Addr+s.Size-1)}
				spans = append(spans[:0], all)
			}
		}
	}
	return spans
}

// A stubGate reads the relocations only for an address among the stubs.
type stubGate struct {
	source   symbolize.Resolver
	sections []rangetab.Span
}

func (g *stubGate) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	for _, s := range g.sections {
		if s.First <= addr && addr <= s.Last {
			return g.source.Resolve(dst, addr)
		}
	}
	return dst, symbolize.ErrNotFound
}

func (g *stubGate) WithContext(ctx context.Context) symbolize.Resolver {
	return &stubGate{source: symbolize.WithContext(ctx, g.source), sections: g.sections}
}

func (g *stubGate) Problems() []error { return symbolize.Problems(g.source) }

func (g *stubGate) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return symbolize.Ranges(g.source, start, end)
}

// fullestTable returns the symbol table, or else the exports.
func (f *File) fullestTable(ctx context.Context) (*symtab.Table, error) {
	table, err := f.static(ctx)
	if err != nil && isFinal(err) {
		return f.exports(ctx)
	}
	return table, err
}

// maxAliases bounds the search among the symbols of one address. Only trivial
// functions are folded in greater numbers.
const maxAliases = 1024

// aliases yields the symbols that start at addr, the preferred one first. It
// fails only if another try may do better.
func (f *File) aliases(ctx context.Context, addr uint64, yield func(symtab.Symbol) bool) error {
	table, err := f.fullestTable(ctx)
	if err == nil {
		count := 0
		for symbol, failure := range table.From(addr) {
			count++
			if count > 2 && failure == nil { // many functions can have the same many aliases
				failure = section.Exceeded("symbol table", 0, f.account.Bulk().Spend(4+int64(len(symbol.Name))/8))
			}
			if failure != nil || symbol.Addr != addr || count > maxAliases || !yield(symbol) {
				err = failure
				break
			}
		}
	}
	if isFinal(err) && !errors.Is(err, symbolize.ErrBudget) {
		return nil
	}
	return err
}

// isFinal tells a table that is absent or damaged from a read that failed.
func isFinal(err error) bool {
	return errors.Is(err, symbolize.ErrNotFound) || symbolize.IsPermanent(err)
}

func (f *File) ifuncName(ctx context.Context, resolver uint64) (name string, err error) {
	err = f.aliases(ctx, resolver, func(symbol symtab.Symbol) bool {
		if symbol.Kind == symtab.IFunc {
			name = symbol.Name
		}
		return name == ""
	})
	return name, err
}
