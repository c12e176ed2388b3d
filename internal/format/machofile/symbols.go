package machofile

import (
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
	name  uint32
	local bool
	in    *Section
	addr  uint64
}

// Symbols reads the symbol table, or returns [symbolize.ErrStripped]. The
// function starts come from program, which is f or the file whose dSYM it is.
func (f *File) Symbols(source string, program *File) (*symtab.Table, error) {
	const table = "symbol table"
	list := symlist.New(table, budget.Of(f.whole))
	entries, err := f.readSymbols(table, list)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, symbolize.ErrStripped
	}
	text, err := f.load("string table", f.names)
	if err != nil {
		return nil, err
	}
	names := string(text)
	bounded, err := program.boundByStarts(list)
	if err != nil && !symbolize.IsPermanent(err) { // which Exports reports
		return nil, err
	}
	// Only where nothing was stripped does a symbol end at the next.
	complete := f.Type == DSYM || f.Type == Object
	for _, e := range entries {
		complete = complete || e.local
	}
	for _, e := range entries {
		if name := list.Name(names, e.name); !strings.HasPrefix(name, "ltmp") { // the assembler's name for a section
			list.Add(symbolIn(e.in, name, e.addr, complete || bounded && e.in.IsCode()), e.local)
			list.Bound(e.addr)
		}
	}
	return list.Table(source)
}

// readSymbols returns the entries that are defined in a section.
func (f *File) readSymbols(table string, list *symlist.List) (entries []nlist, err error) {
	if err := list.Expect(f.symbols.size/f.symbolSize(), f.names.size); err != nil {
		return nil, err
	}
	data, err := f.load(table, f.symbols)
	const stab, kindMask, inSection, external = 0xe0, 0x0e, 0x0e, 0x01
	for c := f.cursor(data); c.Left() > 0; {
		name, kind, place := c.U32(), c.U8(), int(c.U8())
		c.Skip(2)
		addr := c.Uint(f.WordSize)
		if kind&(stab|kindMask) == inSection && place > 0 && place <= len(f.Sections) {
			entries = append(entries, nlist{name: name, local: kind&external == 0, in: &f.Sections[place-1], addr: addr})
		}
	}
	return entries, err
}

// symbolIn lets a symbol reach to the end of its section if bounds will cut it.
func symbolIn(in *Section, name string, addr uint64, bounded bool) symtab.Symbol {
	symbol := symtab.Symbol{Name: strings.TrimPrefix(name, "_"), Addr: addr, Kind: symtab.Data}
	if in == nil || addr < in.Addr || addr-in.Addr >= in.Size { // as the symbol of the header is
		return symbol
	}
	if in.IsCode() {
		symbol.Kind = symtab.Func
	}
	if bounded {
		symbol.Size = in.Size - (addr - in.Addr)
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
