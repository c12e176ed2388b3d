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
		if s := &f.Sections[i]; s.IsRelocations() {
			tables[int(s.Info)] = s
		}
	}
	return tables
}

// Relocate applies the relocations in table to data, a debug section.
// References to sections that are not loaded become a linker's tombstone.
//
// A type that is not known fails the whole section: the field might be the
// offset of a name, and without its relocation would lead to another.
func (f *File) Relocate(data []byte, table *Section, symbols *SymbolTable) error {
	relocations, err := f.Relocations(table)
	if err != nil {
		return err
	}
	known := patches[f.Machine]
	for r := range relocations {
		if r.Type == 0 { // does nothing on every machine
			continue
		}
		p, isKnown := known[r.Type]
		if int64(r.Symbol) >= int64(symbols.Len()) || r.Offset >= uint64(len(data)) || p.size > len(data)-int(r.Offset) {
			return f.whole(table.Name).Damage(0, "a relocation has symbol %d of %d and offset %#x of %#x", r.Symbol, symbols.Len(), r.Offset, len(data))
		}
		field, symbol := data[r.Offset:], symbols.At(int(r.Symbol))
		if p.op == keep || !isKnown && symbol.isThreadLocal() { // which only locates a variable
			continue
		}
		if !isKnown {
			return f.whole(table.Name).Unsupported(0, "relocation type %d of machine %d", r.Type, f.Machine)
		}
		held, value := f.load(field, p.size), symbol.Addr+uint64(r.Addend)
		switch {
		case (p.op == absolute || p.op == absoluteInPlace) && symbol.Section != nil && symbol.Section.unloaded:
			value = math.MaxUint64 - 1
		case p.op == subtract:
			value = held - value
		case p.op == add || p.op == absoluteInPlace || r.InPlace:
			value += held
		}
		f.store(field, p.size, value)
	}
	return nil
}

func (s *Symbol) isThreadLocal() bool {
	return s.Type == symbolTLS || s.Section != nil && s.Section.Flags&FlagTLS != 0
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
