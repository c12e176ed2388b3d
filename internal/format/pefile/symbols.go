package pefile

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/format/symlist"
	"github.com/symkit/symkit/internal/stdcall"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

const symbolSize = 18

type coffSymbol struct {
	name     string
	in       *Section
	offset   uint32
	local    bool
	function bool
}

// Symbols reads the COFF symbol table, or returns [symbolize.ErrStripped].
// The unwind entries come from program, which is f or the file that it was split from.
func (f *File) Symbols(source string, program *File) (*symtab.Table, error) {
	const table = "symbol table"
	list := symlist.New(table, budget.Of(f))
	entries, err := f.readSymbols(table, list)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, symbolize.ErrStripped
	}
	parts, err := program.readFunctions()
	if err != nil && !symbolize.IsPermanent(err) { // which Exports reports
		return nil, err
	}
	// A library that was stripped before linking leaves functions without symbols.
	for _, p := range parts {
		list.Bound(f.ImageBase + uint64(p.entry))
	}
	// Only where local symbols are listed does a symbol end at the next.
	complete := slices.ContainsFunc(entries, func(e coffSymbol) bool { return e.local && e.function })
	for _, e := range entries {
		rva := e.in.RVA + e.offset
		addr := f.ImageBase + uint64(rva)
		switch list.Bound(addr); {
		case !e.function && e.local && strings.HasPrefix(e.name, "."): // where an object's part of a section starts
		case complete:
			list.Add(symtab.Symbol{Name: e.name, Addr: addr, Size: uint64(e.in.MemSize - e.offset), Kind: kindIn(e.in)}, e.local || !e.function && e.in.IsCode())
		default:
			f.addBounded(list, parts, e.name, rva, e.in, e.local || !e.function && e.in.IsCode())
		}
	}
	return list.Table(source)
}

// readSymbols returns the entries that lie in a loaded section.
func (f *File) readSymbols(table string, list *symlist.List) (entries []coffSymbol, err error) {
	if f.SymbolCount == 0 {
		return nil, nil
	}
	stored, err := f.stringTable()
	if err == nil {
		err = list.Expect(uint64(f.SymbolCount), stored.Size)
	}
	if err != nil {
		return nil, err
	}
	data, err := f.load(table, uint64(f.symbolsAt), symbolSize*uint64(f.SymbolCount))
	if err != nil {
		return nil, err
	}
	text, err := stored.All()
	if err != nil {
		return nil, err
	}
	const external, static, label, function = 2, 3, 6, 2
	names := string(text)
	for c := (cursor.Cursor{Data: data}); c.Left() > 0; {
		name, offset, place, kind, class := c.Bytes(8), c.U32(), int(c.U16()), c.U16(), c.U8()
		c.Skip(symbolSize * uint64(c.U8()))
		if class != external && class != static && class != label || place == 0 || place > len(f.Sections) {
			continue
		}
		e := coffSymbol{in: &f.Sections[place-1], offset: offset, local: class != external, function: kind>>4 == function}
		if offset >= e.in.MemSize || e.in.IsDiscardable() {
			continue
		}
		if e.name = untilNUL(name); e.name == "" {
			e.name = list.Name(names, binary.LittleEndian.Uint32(name[4:]))
		}
		if class == label && (strings.HasPrefix(e.name, "$") || strings.HasPrefix(e.name, ".")) { // a compiler's own, within a function
			continue
		}
		// MinGW calls the weak f ".weak.f.OTHER". A strong f elsewhere has the better claim to that name.
		if rest, weak := strings.CutPrefix(e.name, ".weak."); weak {
			e.name, _, _ = strings.Cut(rest, ".")
			e.local, e.function = true, false
		}
		if f.Machine == i386 {
			e.name = undecorate(e.name)
		} else {
			e.name = stdcall.Undecorate(e.name, false)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// undecorate removes what the calling conventions of i386 add to a name: _f,
// _f@8 and @f@8 are all f.
func undecorate(name string) string {
	if plain := stdcall.Undecorate(name, true); plain != name {
		return plain
	}
	return strings.TrimPrefix(name, "_")
}
