package objfile

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/format/machofile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A Symbol is a function or variable, with the section that it lies in.
type Symbol struct {
	symtab.Symbol
	// Section holds the symbol's first byte, and is a name for [File.SectionAddr].
	// It is "" if none does, or the file has no section headers.
	Section string
}

// Symbols yields the functions and variables that the file or its debug file
// defines, in order of address, with the preferred alias first. It merges the symbol
// table with the exports. A Go program without a symbol table gives its functions.
//
// If a table is damaged, the error comes last, after what was readable.
func (f *File) Symbols() iter.Seq2[Symbol, error] {
	return func(yield func(Symbol, error) bool) {
		list, err := f.listSymbols()
		if err == nil {
			for _, s := range list.symbols {
				if !yield(s, nil) {
					return
				}
			}
			err = list.damage
		}
		if err != nil {
			yield(Symbol{}, err)
		}
	}
}

// AllByName returns those of [File.Symbols] that have a linkage name, in order of
// address: static functions of several source files, or the versions of an export.
// A miss matches [symbolize.ErrNotFound]. If a table is damaged, it returns the
// error along with those that it found.
func (f *File) AllByName(name string) (found []Symbol, err error) {
	list, err := f.listSymbols()
	if err != nil {
		return nil, err
	}
	first := sort.Search(len(list.byName), func(i int) bool { return list.symbols[list.byName[i]].Name >= name })
	for _, place := range list.byName[first:] {
		if list.symbols[place].Name != name {
			break
		}
		found = append(found, list.symbols[place])
	}
	if found == nil {
		return nil, cmp.Or(list.damage, symbolize.ErrNotFound)
	}
	return found, list.damage
}

type symbolList struct {
	symbols []Symbol
	byName  []uint32 // places in symbols
	damage  error
}

func (f *File) listSymbols() (*symbolList, error) {
	if f.owned.closed.Load() {
		return nil, fs.ErrClosed
	}
	return f.symbolList.GetContext(f.ctx, func(list *symbolList) error {
		*list = symbolList{}
		if err := f.gather(list); err != nil {
			return err
		}
		slices.SortStableFunc(list.symbols, func(a, b Symbol) int { return cmp.Compare(a.Addr, b.Addr) })
		list.byName = make([]uint32, len(list.symbols))
		for i := range list.byName {
			list.byName[i] = uint32(i)
		}
		slices.SortFunc(list.byName, func(a, b uint32) int {
			return cmp.Or(strings.Compare(list.symbols[a].Name, list.symbols[b].Name), cmp.Compare(a, b))
		})
		f.memory.Add(meter.Slice(list.symbols), meter.Slice(list.byName))
		return nil
	})
}

// gather adds the symbols of each table, and one that is in several once.
func (f *File) gather(list *symbolList) error {
	type key struct {
		name string
		addr uint64
	}
	seen, sectionAt := map[key]bool{}, f.main.sectionFinder()
	var work int64
	for s, err := range f.tableSymbols(f.ctx) {
		if err != nil && !isFinal(err) {
			return err
		} else if err != nil && !errors.Is(err, symbolize.ErrNotFound) {
			list.damage = cmp.Or(list.damage, err)
		}
		// Symbols could all point into one huge string, which sorting compares often.
		const perSymbol = 200
		work += int64(len(s.Name) / 4)
		refusal := f.account.Fits(perSymbol * int64(len(seen)))
		if work > f.account.WorkLimit() {
			refusal = f.account.OutOfWork()
		}
		if refusal != nil {
			list.damage = section.Exceeded("symbol table", 0, refusal)
			break
		}
		if k := (key{s.Name, s.Addr}); s.Name != "" && !seen[k] {
			seen[k] = true
			list.symbols = append(list.symbols, Symbol{Symbol: s, Section: sectionAt(s.Addr)})
		}
	}
	return nil
}

// tableSymbols goes on to the next table after an error.
func (f *File) tableSymbols(ctx context.Context) iter.Seq2[symtab.Symbol, error] {
	return func(yield func(symtab.Symbol, error) bool) {
		from := func(table *symtab.Table, err error) bool {
			if err != nil {
				return yield(symtab.Symbol{}, err)
			}
			for s, err := range table.From(0) {
				if !yield(s, err) {
					return false
				}
			}
			return true
		}
		static, err := f.static(ctx)
		if !from(static, err) || !from(f.exports(ctx)) {
			return
		}
		// Stripping leaves a Mach-O file the table of its exports.
		if err == nil && f.main.native.missReason(true) == symbolize.ErrBetweenSymbols {
			return
		}
		var functions []symtab.Symbol
		golang, err := f.goTable(ctx)
		if err == nil {
			functions, err = golang.Symbols()
		}
		for _, s := range functions {
			if !yield(s, nil) {
				return
			}
		}
		yield(symtab.Symbol{}, err)
	}
}

// sectionFinder returns a function that names the loaded section at an address.
func (m *image) sectionFinder() func(addr uint64) string {
	var names []string
	var ranges rangetab.Builder
	add := func(name string, addr, size uint64) {
		ranges.Add(addr, addr+size, uint32(len(names)))
		names = append(names, name)
	}
	switch file := m.native.(type) {
	case *elfFile:
		for _, s := range file.Sections {
			if s.Flags&(elffile.FlagAlloc|elffile.FlagTLS) == elffile.FlagAlloc { // .tbss shares its addresses
				add(s.Name, s.Addr, s.Size)
			}
		}
	case *machOFile:
		for _, s := range file.Sections {
			if s.Segment != machofile.DWARFSegment {
				add(s.Segment+","+s.Name, s.Addr, s.Size)
			}
		}
	case *peFile:
		for i := range file.Sections {
			if s := &file.Sections[i]; !s.IsDiscardable() {
				add(s.Name, file.addrOf(s), uint64(s.MemSize))
			}
		}
	}
	table := ranges.Table()
	return func(addr uint64) string {
		if i := table.Find(addr); i != rangetab.None {
			return names[i]
		}
		return ""
	}
}
