package symtab

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/addrbits"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// The [symbolize.Frame.Source] of frames from an ELF file's tables.
const (
	StaticSource  = "symtab"
	DynamicSource = "dynsym"
)

// ErrFormat means that a file is not ELF.
var ErrFormat = elffile.ErrNotELF

// Static returns the .symtab of the ELF file in r, which must stay readable
// while the table is in use. If there is none, the error is
// [symbolize.ErrStripped].
func Static(r io.ReaderAt, size int64) (*Table, error) {
	return fromELF(r, size, elffile.SectionSymbols, StaticSource)
}

// Dynamic is like [Static] for .dynsym, which survives stripping but lists
// only what the file exports. It needs no section headers.
func Dynamic(r io.ReaderAt, size int64) (*Table, error) {
	return fromELF(r, size, elffile.SectionDynamicSymbols, DynamicSource)
}

func fromELF(r io.ReaderAt, size int64, kind uint32, source string) (*Table, error) {
	f, err := elffile.Open(r, size)
	if err != nil {
		return nil, err
	}
	if !f.HasSymbols(kind) {
		return nil, symbolize.ErrStripped
	}
	t := newTable(source, func(ctx context.Context, s *symbols) error { return s.addELF(ctx, f, kind) })
	t.exports.file, t.exports.kind = f, kind
	return t, nil
}

func (s *symbols) addELF(ctx context.Context, f *elffile.File, kind uint32) error {
	f, release := f.Under(ctx)
	defer release()
	table, err := f.Symbols(kind)
	if err != nil {
		return err
	}
	if s.memory.Bytes() == 0 {
		s.memory.Account = f.Account()
	}
	const perSymbol = 200 // at the height of indexing
	if err := f.Account().Fits(int64(table.Memory()) + perSymbol*int64(len(s.records)+table.Len())); err != nil {
		return section.Exceeded("symbol table", 0, err)
	}
	place := uint16(len(s.strings))
	s.strings = append(s.strings, stringTable{Cache: table.Names.Metered(&s.memory), unordered: true})
	s.records = slices.Grow(s.records, table.Len())
	names := s.nameReader(ctx)
	if kind == elffile.SectionSymbols { // .dynsym keeps its versions apart from its names
		if s.strings[place].versions, err = readVersions(f, table, names, place); err != nil {
			return err
		}
	}
	code := newCodeFinder(f)
	descriptors, err := readDescriptors(f)
	if err != nil {
		return err
	}
	var locals, sizedCode bool
	tag := addrbits.TagOf(f.Arch())
	for i := range table.Len() {
		symbol := table.At(i)
		if symbol.Addr>>56 != 0 && (symbol.Section == nil || tag.Strip(symbol.Section.Addr) == symbol.Section.Addr) {
			symbol.Addr = tag.Strip(symbol.Addr)
		}
		r, ok := recordOf(&symbol, &code)
		if r.strings = place; !ok {
			continue
		}
		if r.flaws&untyped != 0 {
			if name, _ := names.read(&r); isMarker(name) {
				continue
			}
		}
		locals = locals || r.flaws&local != 0
		if r.kind != Data && r.flaws&typedAsData == 0 {
			if r.addr, ok = descriptors.entry(f, &symbol); !ok {
				continue
			}
			sizedCode = sizedCode || symbol.Size != 0
		}
		if r.flaws&sizeless != 0 {
			r.size = roomFrom(r.addr, symbol.Section)
		}
		s.records = append(s.records, r)
	}
	// strip -x leaves a .symtab of exports alone. One that is all assembly has no sizes.
	s.complete = s.complete || kind == elffile.SectionSymbols && (locals || !sizedCode)
	return names.err
}

func recordOf(symbol *elffile.Symbol, code *codeFinder) (r record, ok bool) {
	in := symbol.Section
	if !symbol.Defined || symbol.Name == 0 || in != nil && (in.Flags&elffile.FlagAlloc == 0 || in.Flags&elffile.FlagTLS != 0) {
		return r, false
	}
	r = record{addr: symbol.Addr, size: symbol.Size, name: symbol.Name}
	switch symbol.Type {
	case elffile.SymbolFunction:
	case elffile.SymbolIndirect:
		r.kind, r.flaws = IFunc, indirect
	case elffile.SymbolObject:
		if code.holdsObject(symbol) {
			r.flaws = typedAsData
		} else {
			r.kind = Data
		}
	case elffile.SymbolUntyped:
		r.flaws = untyped
		if !code.holds(symbol) {
			r.kind = Data
		}
	default:
		return r, false
	}
	switch symbol.Bind {
	case elffile.BindLocal:
		r.flaws |= local
	case elffile.BindWeak:
		r.flaws |= weak
	}
	if symbol.OldVersion {
		r.flaws |= oldVersion
	}
	if symbol.Size == 0 {
		r.flaws |= sizeless
	}
	return r, true
}

// A codeFinder tells whether a symbol lies among instructions, where its type does not.
type codeFinder struct {
	segments []elffile.Segment // of code alone, in a file without section headers
}

func newCodeFinder(f *elffile.File) (c codeFinder) {
	const maxSegments = 16 // linkers make a handful, and each symbol is compared with all
	var constantsApart bool
	for _, s := range f.Segments {
		if len(f.Sections) > 0 || s.Type != elffile.SegmentLoad || s.Flags&elffile.SegmentWritable != 0 {
			continue
		}
		if s.Flags&elffile.SegmentExecutable == 0 {
			constantsApart = true
		} else if len(c.segments) < maxSegments {
			c.segments = append(c.segments, s)
		}
	}
	if !constantsApart {
		return codeFinder{}
	}
	return c
}

func (c *codeFinder) holds(symbol *elffile.Symbol) bool {
	if symbol.Section != nil {
		return symbol.Section.IsCode()
	}
	_, ok := elffile.OffsetOf(c.segments, symbol.Addr)
	return ok
}

// holdsObject is for a symbol that says it is data, as some of GHC's code does.
// It is believed where variables can be, and where it marks the linker's stubs.
func (c *codeFinder) holdsObject(symbol *elffile.Symbol) bool {
	in := symbol.Section
	return c.holds(symbol) && (in == nil || in.Flags&elffile.FlagWritable == 0 && in.Name != ".plt")
}

// isMarker recognizes what names no function: the mapping symbols of ARM and
// RISC-V, which tell code from data, and the assembler's own labels.
func isMarker(name string) bool {
	return name == "" || name[0] == '$' || strings.HasPrefix(name, ".L")
}

// roomFrom is the most that a sizeless symbol at addr in a section can cover.
func roomFrom(addr uint64, in *elffile.Section) uint64 {
	if in == nil || addr < in.Addr || addr-in.Addr > in.Size {
		return 1
	}
	return in.Size - (addr - in.Addr)
}

// descriptors is the .opd section of the first ppc64 ABI, where the value of a
// function's symbol is a record that starts with the address of its code.
type descriptors []byte

func readDescriptors(f *elffile.File) (descriptors, error) {
	if s := f.Section(".opd"); s != nil && f.Machine == elffile.PPC64 && f.Type != elffile.Relocatable {
		return f.Bytes(s)
	}
	return nil, nil
}

// entry returns the address of the first instruction of a function.
func (d descriptors) entry(f *elffile.File, symbol *elffile.Symbol) (addr uint64, ok bool) {
	switch {
	case f.Machine == elffile.MIPS, f.Machine == elffile.ARM && symbol.Type != elffile.SymbolUntyped:
		return symbol.Addr &^ 1, true // the bit selects the short instruction set
	case f.Machine == elffile.PPC64 && symbol.Section != nil && symbol.Section.Name == ".opd":
		c := f.Cursor(d) // empty in a debug-only file
		c.Skip(symbol.Addr - symbol.Section.Addr)
		addr = f.Word(&c)
		return addr, addr != 0
	}
	return symbol.Addr, true
}
