package elffile

import (
	"encoding/binary"
	"math"
)

// Place gives the sections of a relocatable file their addresses.
//
// With none given, they follow each other from 0, code first, unless a JIT has
// written where it loaded them. Otherwise those that addrs does not name count
// as not loaded.
func (f *File) Place(addrs map[string]uint64) {
	if addrs == nil && f.isPlaced() {
		return
	}
	var next uint64
	for _, code := range []bool{true, false} {
		for i := range f.Sections {
			s := &f.Sections[i]
			if s.Flags&FlagAlloc == 0 || s.IsCode() != code {
				continue
			}
			if addrs == nil {
				align := max(s.Align, 1)
				s.Addr = (next + align - 1) / align * align
				next = s.Addr + s.Size
			} else if addr, ok := addrs[s.Name]; ok {
				s.Addr = addr
			} else {
				s.Flags, s.unloaded = s.Flags&^FlagAlloc, true
			}
		}
	}
}

func (f *File) isPlaced() (placed bool) {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.IsCode() && s.Size > 0 {
			if placed = s.Addr != 0; !placed {
				return false
			}
		}
	}
	return placed
}

// RelocationTables returns the relocation sections, by the index of the
// section that each applies to.
func (f *File) RelocationTables() map[int]*Section {
	tables := make(map[int]*Section)
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Type == SectionRel || s.Type == SectionRela {
			tables[int(s.Info)] = s
		}
	}
	return tables
}

// A patch is what one type of relocation does to a field.
type patch struct {
	size int // in bytes, or one of the two below
	op   operation
}

const (
	sixBits = -1
	uleb128 = -2
)

type operation uint8

const (
	absolute operation = iota
	// With linker relaxation, lengths are differences of two symbols.
	assign
	add
	subtract
)

// patches has the types that debug sections use for addresses, lengths and
// offsets. Others occur only in the locations of variables.
var patches = map[uint16]map[uint32]patch{
	I386:  {1: {size: 4}},
	AMD64: {1: {size: 8}, 10: {size: 4}, 11: {size: 4}},
	ARM:   {2: {size: 4}},
	ARM64: {257: {size: 8}, 258: {size: 4}},
	PPC:   {1: {size: 4}, 24: {size: 4}},
	PPC64: {1: {size: 4}, 24: {size: 4}, 38: {size: 8}, 43: {size: 8}},
	S390:  {4: {size: 4}, 22: {size: 8}},
	MIPS:  {2: {size: 4}, 18: {size: 8}},
	RISCV: {
		1: {size: 4}, 2: {size: 8},
		33: {1, add}, 34: {2, add}, 35: {4, add}, 36: {8, add},
		37: {1, subtract}, 38: {2, subtract}, 39: {4, subtract}, 40: {8, subtract},
		52: {sixBits, subtract}, 53: {sixBits, assign}, 54: {1, assign}, 55: {2, assign}, 56: {4, assign},
		60: {uleb128, assign}, 61: {uleb128, subtract},
	},
	LoongArch: {
		1: {size: 4}, 2: {size: 8},
		47: {1, add}, 48: {2, add}, 50: {4, add}, 51: {8, add},
		52: {1, subtract}, 53: {2, subtract}, 55: {4, subtract}, 56: {8, subtract},
		105: {sixBits, add}, 106: {sixBits, subtract}, 107: {uleb128, add}, 108: {uleb128, subtract},
	},
}

// Relocate applies the relocations in table to data, a debug section.
// References to sections that are not loaded become a linker's tombstone.
func (f *File) Relocate(data []byte, table *Section, symbols *SymbolTable) error {
	known := patches[f.Machine]
	if known == nil {
		return f.whole(table.Name).Unsupported(0, "relocation for machine %d", f.Machine)
	}
	relocations, err := f.Relocations(table)
	if err != nil {
		return err
	}
	for r := range relocations {
		p, ok := known[r.Type]
		if !ok {
			continue
		}
		if int64(r.Symbol) >= int64(symbols.Len()) || r.Offset >= uint64(len(data)) || p.size > len(data)-int(r.Offset) {
			return f.whole(table.Name).Damage(0, "a relocation has symbol %d of %d and offset %#x of %#x", r.Symbol, symbols.Len(), r.Offset, len(data))
		}
		field, symbol := data[r.Offset:], symbols.At(int(r.Symbol))
		held, value := f.load(field, p.size), symbol.Addr+uint64(r.Addend)
		switch {
		case p.op == absolute && symbol.Section != nil && symbol.Section.unloaded:
			value = math.MaxUint64 - 1
		case p.op == add || r.InPlace:
			value += held
		case p.op == subtract:
			value = held - value
		}
		f.store(field, p.size, value)
	}
	return nil
}

func (f *File) load(field []byte, size int) uint64 {
	c := f.Cursor(field[:min(len(field), binary.MaxVarintLen64)])
	switch size {
	case sixBits:
		return uint64(c.U8() & 0x3f)
	case uleb128:
		return c.ULEB()
	}
	return c.Uint(size)
}

func (f *File) store(field []byte, size int, value uint64) {
	switch size {
	case sixBits:
		field[0] = field[0]&0xc0 | byte(value&0x3f)
	case uleb128: // in as many bytes as it had
		for i, more := 0, true; more && i < min(len(field), binary.MaxVarintLen64); i++ {
			more = field[i] >= 0x80
			field[i], value = field[i]&0x80|byte(value&0x7f), value>>7
		}
	default:
		for i := range size {
			if f.BigEndian {
				i = size - 1 - i
			}
			field[i], value = byte(value), value>>8
		}
	}
}
