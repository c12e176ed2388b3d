package machofile

import (
	"iter"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/format/symlist"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

func (f *File) symbolSize() uint64 { return 8 + uint64(f.WordSize) }

// An nlist is an entry of the symbol table.
type nlist struct {
	name        uint32
	kind, place uint8
	value       uint64
}

// isDefined reports whether e is no stab, and its value an address in a section.
func (e nlist) isDefined() bool {
	const stab, kindMask, inSection = 0xe0, 0x0e, 0x0e
	return e.kind&(stab|kindMask) == inSection
}

func (e nlist) isLocal() bool {
	const external = 0x01
	return e.kind&external == 0
}

// sectionOf returns the section that e names, or nil.
func (f *File) sectionOf(e nlist) *Section {
	if e.place == 0 || int(e.place) > len(f.Sections) {
		return nil
	}
	return &f.Sections[e.place-1]
}

// A symbolTable is the entries and their names as they are stored.
type symbolTable struct {
	file    *File
	entries []byte
	names   string
}

// loadSymbols reads the table, if list has room for all of it.
func (f *File) loadSymbols(list *symlist.List) (*symbolTable, error) {
	if err := list.Expect(f.symbols.size/f.symbolSize(), f.names.size); err != nil {
		return nil, err
	}
	entries, err := f.load("symbol table", f.symbols)
	if err != nil || entries == nil {
		return &symbolTable{file: f}, err
	}
	names, err := f.load("string table", f.names)
	return &symbolTable{file: f, entries: entries, names: string(names)}, err
}

func (t *symbolTable) count() uint64 { return uint64(len(t.entries)) / t.file.symbolSize() }

func (t *symbolTable) at(i uint64) nlist {
	c := t.file.cursor(t.entries[i*t.file.symbolSize():])
	e := nlist{name: c.U32(), kind: c.U8(), place: c.U8()}
	c.Skip(2)
	e.value = c.Uint(t.file.WordSize)
	return e
}

func (t *symbolTable) all() iter.Seq[nlist] {
	return func(yield func(nlist) bool) {
		for i := range t.count() {
			if !yield(t.at(i)) {
				return
			}
		}
	}
}

// Symbols reads the symbol table, or returns [symbolize.ErrStripped]. The
// function starts come from program, which is f or the file whose dSYM it is.
func (f *File) Symbols(source string, program *File) (*symtab.Table, error) {
	list := symlist.New("symbol table", budget.Of(f.whole))
	symbols, err := f.loadSymbols(list)
	if err != nil {
		return nil, err
	}
	var entries []nlist
	for e := range symbols.all() {
		if e.isDefined() && f.sectionOf(e) != nil {
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 {
		return nil, symbolize.ErrStripped
	}
	bounded, err := program.boundByStarts(list)
	if err != nil && !symbolize.IsPermanent(err) { // which Exports reports
		return nil, err
	}
	// Only where nothing was stripped does a symbol end at the next.
	complete := f.Type == DSYM || f.Type == Object || slices.ContainsFunc(entries, nlist.isLocal)
	for _, e := range entries {
		if name := list.Name(symbols.names, e.name); !strings.HasPrefix(name, "ltmp") { // the assembler's name for a section
			in := f.sectionOf(e)
			list.Add(symbolIn(in, name, e.value, complete || bounded && in.IsCode()), e.isLocal())
			list.Bound(e.value)
		}
	}
	return list.Table(source)
}

// symbolIn lets a symbol reach to the end of its section if bounds will cut it.
func symbolIn(in *Section, name string, addr uint64, bounded bool) symtab.Symbol {
	symbol := symtab.Symbol{Name: strings.TrimPrefix(name, "_"), Addr: addr, Kind: symtab.Data}
	if in == nil || in.roomAt(addr) == 0 { // as the symbol of the header is
		return symbol
	}
	if in.IsCode() {
		symbol.Kind = symtab.Func
	}
	if bounded {
		symbol.Size = in.roomAt(addr)
	}
	return symbol
}

// boundByStarts adds the start of each function, which stripping leaves, and
// reports whether there are any.
func (f *File) boundByStarts(list *symlist.List) (found bool, err error) {
	const perByte = 24 // for a bound in a list that grows
	return f.eachStart(perByte, list.Bound)
}

// eachStart takes the memory that add needs for each byte of the table.
func (f *File) eachStart(perByte int64, add func(addr uint64)) (found bool, err error) {
	const table = "function starts"
	if err := budget.Of(f.whole).Fits(perByte * int64(f.starts.size)); err != nil {
		return false, section.Exceeded(table, 0, err)
	}
	data, err := f.load(table, f.starts)
	addr := f.Base()
	for c := f.cursor(data); c.Left() > 0; found = true {
		start, step := c.Pos, c.ULEB()
		if c.Short() {
			return false, damage(table, start, "a number runs past the end")
		}
		if step == 0 {
			break
		}
		addr += step
		add(f.withoutThumbBit(addr))
	}
	return found, err
}

func (f *File) withoutThumbBit(addr uint64) uint64 {
	if f.arch.cpu == cpuARM {
		return addr &^ 1
	}
	return addr
}
