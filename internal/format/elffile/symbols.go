package elffile

import "github.com/symkit/symkit/internal/section"

// Symbol types and bindings.
const (
	SymbolUntyped  = 0
	SymbolObject   = 1
	SymbolFunction = 2
	SymbolSection  = 3
	symbolTLS      = 6
	SymbolIndirect = 10

	BindLocal = 0
	BindWeak  = 2
)

// A Symbol is a record of a symbol table.
type Symbol struct {
	// Addr is the symbol's value, plus in a relocatable file the address of
	// its section.
	Addr, Size uint64
	Name       uint32 // an offset into the table's names
	Type, Bind uint8
	// Defined is false for imports, and for absolute and common symbols.
	Defined bool
	// Absolute is set for a symbol whose value is a number and no address.
	Absolute bool
	// OldVersion is set for a dynamic symbol that new programs cannot link to.
	OldVersion bool
	Section    *Section // nil if there is none, or no section header for it
}

// A SymbolTable is the records of .symtab or .dynsym.
type SymbolTable struct {
	Names *section.Cache

	file                       *File
	records, indexes, versions []byte
}

// HasSymbols reports whether there is a table of the section type kind.
func (f *File) HasSymbols(kind uint32) bool {
	if s := f.SectionOfType(kind); s != nil {
		return s.Size > f.symbolSize()
	}
	return kind == SectionDynamicSymbols && len(f.Sections) == 0 && f.segmentOfType(SegmentDynamic) != nil
}

// Symbols reads the table of the section type kind, which is empty if the
// file has none.
func (f *File) Symbols(kind uint32) (*SymbolTable, error) { return f.symbolsFrom(kind, 0) }

// symbolsFrom leaves out the first records of a .symtab.
func (f *File) symbolsFrom(kind uint32, first uint64) (*SymbolTable, error) {
	t := &SymbolTable{file: f, Names: section.NewCache(section.New("string table", nil))}
	if !f.HasSymbols(kind) {
		return t, nil
	}
	s := f.SectionOfType(kind)
	if s == nil {
		return t, t.readDynamic()
	}
	if uint64(s.Link) >= uint64(len(f.Sections)) {
		return nil, f.whole(s.Name).Damage(0, "its names are in section %d of %d", s.Link, len(f.Sections))
	}
	names, err := f.Contents(&f.Sections[s.Link])
	if err != nil {
		return nil, err
	}
	t.Names = section.NewCache(section.New(f.Sections[s.Link].Name, names))
	if t.records, err = f.bytesFrom(s, first*f.symbolSize()); err != nil {
		return nil, err
	}
	if more := f.SectionOfType(SectionSymbolIndexes); more != nil && kind == SectionSymbols {
		t.indexes, err = f.bytesFrom(more, 4*first)
	}
	if more := f.SectionOfType(SectionVersions); more != nil && kind == SectionDynamicSymbols {
		t.versions, err = f.Bytes(more)
	}
	return t, err
}

func (f *File) symbolSize() uint64 { return uint64(8 + 2*f.WordSize) }

// Memory is the size of the records.
func (t *SymbolTable) Memory() int { return len(t.records) + len(t.indexes) + len(t.versions) }

// Len is the number of records.
func (t *SymbolTable) Len() int { return len(t.records) / int(t.file.symbolSize()) }

// At decodes record i, which must be below Len.
func (t *SymbolTable) At(i int) (s Symbol) {
	f := t.file
	c := f.Cursor(t.records[i*int(f.symbolSize()):])
	if s.Name = c.U32(); f.WordSize == 4 {
		s.Addr, s.Size = c.Uint(4), c.Uint(4)
	}
	info, _, index := c.U8(), c.U8(), uint32(c.U16())
	if f.WordSize == 8 {
		s.Addr, s.Size = c.U64(), c.U64()
	}
	s.Type, s.Bind = info&0xf, info>>4

	const firstReserved, absoluteIndex, hiddenVersion = 0xff00, 0xfff1, 0x8000
	s.Absolute = index == absoluteIndex
	if s.Defined = index != 0 && index < firstReserved; index == escaped {
		c = f.Cursor(t.indexes)
		c.Skip(4 * uint64(i))
		index = c.U32()
		s.Defined = index != 0
	}
	if s.Defined && uint64(index) < uint64(len(f.Sections)) {
		if s.Section = &f.Sections[index]; f.Type == Relocatable {
			s.Addr += s.Section.Addr
		}
	}
	if t.versions != nil {
		c = f.Cursor(t.versions)
		c.Skip(2 * uint64(i))
		s.OldVersion = c.U16()&hiddenVersion != 0
	}
	return s
}
