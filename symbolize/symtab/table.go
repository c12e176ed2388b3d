// Package symtab looks symbols up by address and by name.
//
// It reads the symbol tables of ELF files, and takes the symbols of any other
// source through [New]. Names stay in their string table until they are asked
// for, and lose their version: "memcpy@@GLIBC_2.14" is "memcpy". An "@"
// starts a version only in .symtab, and before a version that the file defines
// or needs. Where the file does not list those, the symbol must be exported and
// the version one that a linker's script could name.
//
// # Which symbol covers an address
//
// A symbol with a size covers exactly that many bytes. Where such symbols
// overlap, the one that starts later wins, then the shorter.
//
// A function without a size, as assembly often has, covers nothing within a
// sized one. Elsewhere it reaches to the next symbol or the end of its
// section, but only in a table that lists local symbols too. In any other,
// such as .dynsym, the bytes after its first may be someone else's.
//
// An assembler's local labels, such as "blend.loop" after "blend", neither cover
// an address nor end a function. A symbol that is typed as data but lies in
// read-only code is a function, except within another.
//
// # Aliases
//
// Among symbols at one address, the first of these that differs decides:
//
//  1. sized before sizeless
//  2. functions and data before ifuncs, then code typed as data, then untyped labels
//  3. exported before local
//  4. the default version before older ones
//  5. fewer leading underscores, so "malloc" before "__libc_malloc"
//  6. global before weak
//  7. the shorter name, then for the exports of an ELF file the alphabet, and else the order of the table
package symtab

import (
	"cmp"
	"context"
	"iter"
	"sort"

	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
)

// A Kind says what a symbol names.
type Kind uint8

// The kinds of symbol.
const (
	Func  Kind = iota
	IFunc      // code that picks an implementation at load time, not the function itself
	Data
)

// A Symbol is a named run of code or data.
type Symbol struct {
	Name string
	Addr uint64 // of the first byte: no Thumb bit, no tag, and no function descriptor
	Size uint64 // 0 if the table does not say
	Kind Kind
}

// A Table is a [symbolize.Resolver] that gives one frame with the name and
// entry of a function. It takes the addresses that its symbols have, which in
// a file are link-time addresses.
//
// It is indexed on first use, and is safe for concurrent use.
type Table struct {
	ctx context.Context
	*table
}

type table struct {
	source string
	loads  []func(context.Context, *symbols) error

	symbols once.Cell[symbols]
	names   once.Cell[nameIndex]
	exports elfExports
}

func newTable(source string, loads ...func(context.Context, *symbols) error) *Table {
	return &Table{ctx: context.Background(), table: &table{source: source, loads: loads}}
}

// WithContext implements [symbolize.ContextResolver].
func (t *Table) WithContext(ctx context.Context) symbolize.Resolver {
	return &Table{ctx: ctx, table: t.table}
}

// New returns a table of the given symbols, whose frames have that source.
// Those without a size cover their first byte.
func New(source string, list []Symbol) *Table {
	var given symbols
	given.addList(list)
	return newTable(source, given.copyTo)
}

// NewLocal is like [New] for symbols that are not exported, which after a
// [Merge] give way to those that are.
func NewLocal(source string, list []Symbol) *Table {
	var given symbols
	given.addList(list)
	for i := range given.records {
		given.records[i].flaws |= local
	}
	return newTable(source, given.copyTo)
}

// Merge returns one table with the symbols of all the given ones. Unlike a
// chain of them, it ends a sizeless symbol at the next one from any table.
func Merge(source string, tables ...*Table) *Table {
	merged := newTable(source)
	for _, t := range tables {
		merged.loads = append(merged.loads, t.loads...)
	}
	return merged
}

func (t *Table) index() (*symbols, error) {
	if s := t.symbols.Peek(); s != nil {
		return s, nil
	}
	return t.symbols.GetContext(t.ctx, func(s *symbols) error {
		err := s.load(t.ctx, t.loads)
		if err != nil {
			s.memory.Drop()
			*s = symbols{} // a remembered error must not keep the records
		}
		return err
	})
}

// Memory implements [symbolize.MemoryReporter].
func (t *Table) Memory() int64 {
	s := t.symbols.Peek()
	if s == nil {
		return t.exports.memory.Bytes()
	}
	return s.memory.Bytes() + t.exports.memory.Bytes()
}

// Resolve implements [symbolize.Resolver]. It never answers with data.
func (t *Table) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	symbol, err := t.find(addr, false)
	if err != nil {
		return dst, err
	}
	return append(dst, symbolize.Frame{Function: symbol.Name, Entry: symbol.Addr, Source: t.source}), nil
}

// ByAddr returns the function or data that covers addr. A miss matches
// [symbolize.ErrNotFound].
func (t *Table) ByAddr(addr uint64) (Symbol, error) {
	symbol, err := t.find(addr, false)
	if err == symbolize.ErrBetweenSymbols {
		return t.find(addr, true)
	}
	return symbol, err
}

func (t *Table) find(addr uint64, ofData bool) (Symbol, error) {
	s, err := t.index()
	if err != nil {
		return Symbol{}, err
	}
	table, err := s.table(t.ctx, ofData)
	if err != nil {
		return Symbol{}, err
	}
	return s.at(t.ctx, table.Find(addr))
}

// ByName returns the symbol of that name. Of several it prefers an exported
// one, then the default version, then the lowest address. A miss matches
// [symbolize.ErrNotFound].
func (t *Table) ByName(name string) (Symbol, error) {
	s, err := t.index()
	if err != nil {
		return Symbol{}, err
	}
	names, err := t.names.Get(func(n *nameIndex) error { return n.build(s) })
	if err != nil {
		return Symbol{}, err
	}
	slot, err := names.find(s, name)
	if err != nil {
		return Symbol{}, err
	}
	if *slot == 0 {
		return Symbol{}, symbolize.ErrNotFound
	}
	return s.at(t.ctx, *slot-1)
}

// From yields the symbols that start at or after addr, in order of address and
// with the preferred alias first. It stops after yielding an error.
func (t *Table) From(addr uint64) iter.Seq2[Symbol, error] {
	return func(yield func(Symbol, error) bool) {
		s, err := t.index()
		if err != nil {
			yield(Symbol{}, err)
			return
		}
		first := sort.Search(len(s.records), func(i int) bool { return s.records[i].addr >= addr })
		aliases := aliasRanker{names: s.nameReader(t.ctx)}
		for ; first < len(s.records); first += len(aliases.places) {
			aliases.rank(first)
			for _, place := range aliases.places {
				symbol, err := s.at(t.ctx, place)
				err = cmp.Or(aliases.names.err, err)
				if !yield(symbol, err) || err != nil {
					return
				}
			}
		}
	}
}

// Problems implements [symbolize.ProblemReporter]. It has the damage that kept
// the table from being indexed, if a lookup has met any.
func (t *Table) Problems() []error {
	if err := t.symbols.Err(); err != nil {
		return []error{err}
	}
	if s := t.symbols.Peek(); s != nil && s.code.Err() != nil {
		return []error{s.code.Err()}
	}
	return nil
}
