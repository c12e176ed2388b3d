package symtab

import (
	"context"
	"sort"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
)

// ExportedAt returns the preferred alias of the function that starts at addr, among
// those that are not local. A miss matches [symbolize.ErrNotFound].
//
// With [Static] and [Dynamic] it does not index the table, and is nearly free.
func (t *Table) ExportedAt(addr uint64) (Symbol, error) {
	s, err := t.exports.around(t.ctx, addr)
	if s == nil && err == nil {
		s, err = t.index()
	}
	if err != nil {
		return Symbol{}, err
	}
	first := sort.Search(len(s.records), func(i int) bool { return s.records[i].addr >= addr })
	if first == len(s.records) || s.records[first].addr != addr {
		return Symbol{}, symbolize.ErrNotFound
	}
	aliases := aliasRanker{names: s.nameReader(t.ctx)}
	aliases.rank(first)
	if err := aliases.names.err; err != nil {
		return Symbol{}, err
	}
	for _, place := range aliases.places[:min(len(aliases.places), maxExportedAliases)] {
		if r := &s.records[place]; r.kind == Func && r.flaws&(local|typedAsData|untyped) == 0 {
			return s.at(t.ctx, place)
		}
	}
	return Symbol{}, symbolize.ErrNotFound
}

// maxExportedAliases bounds the work for one address.
const maxExportedAliases = 64

// elfExports finds the exported functions of an ELF table without its index.
type elfExports struct {
	file   *elffile.File // nil for a table of another kind
	kind   uint32
	loaded once.Cell[loadedExports]
	memory meter.Meter
}

type loadedExports struct {
	functions *elffile.ExportedFunctions
	strings   []stringTable
}

// around returns a table of just the functions at addr, or nil if it takes the index.
func (e *elfExports) around(ctx context.Context, addr uint64) (*symbols, error) {
	// In these, the value of a symbol is not where its code is.
	if e.file == nil || e.file.Type == elffile.Relocatable || e.file.Machine == elffile.PPC64 && e.file.Flags&3 != 2 {
		return nil, nil
	}
	loaded, err := e.loaded.GetContext(ctx, func(l *loadedExports) error { return e.load(ctx, l) })
	if err != nil {
		return nil, err
	}
	var records []record
	seen := 0
	for symbol := range loaded.functions.Near(addr) {
		seen++
		if seen > maxExportedAliases {
			return nil, nil
		}
		if start, _ := descriptors(nil).entry(e.file, &symbol); start == addr {
			if r, ok := recordOf(&symbol, new(codeFinder)); ok {
				r.addr = addr
				records = append(records, r)
			}
		}
	}
	if records == nil {
		return nil, symbolize.ErrNotFound
	}
	return &symbols{records: records, strings: loaded.strings}, nil
}

func (e *elfExports) load(ctx context.Context, l *loadedExports) (err error) {
	f, release := e.file.Under(ctx)
	defer release()
	if l.functions, err = f.ExportedFunctions(e.kind); err != nil {
		return err
	}
	e.memory.Account = f.Account()
	names := stringTable{Cache: l.functions.Names.Metered(&e.memory), unordered: true}
	if e.kind == elffile.SectionSymbols {
		if names.versions, err = listedVersions(f, &e.memory); err != nil {
			return err
		}
	}
	l.strings = []stringTable{names}
	e.memory.Add(l.functions.Memory())
	return nil
}
