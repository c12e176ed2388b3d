package elffile

import (
	"iter"
	"math/bits"
)

// A Relocation is a record of a relocation table.
type Relocation struct {
	Offset       uint64 // an address, or in a relocatable file an offset into a section
	Addend       int64
	Symbol, Type uint32
	// InPlace means that the addend is what the file holds at Offset.
	InPlace bool
}

// Relocations reads s, a section of type SectionRel or SectionRela.
func (f *File) Relocations(s *Section) (iter.Seq[Relocation], error) {
	data, err := f.Bytes(s)
	if err != nil {
		return nil, err
	}
	return func(yield func(Relocation) bool) { f.decodeRelocations(data, s.Type == SectionRel, yield) }, nil
}

// DynamicRelocations reads the relocations that the loader applies, without
// the packed ones, whose addends are all in place.
func (f *File) DynamicRelocations() (iter.Seq[Relocation], error) {
	tags, err := f.dynamicTags()
	if err != nil {
		return nil, err
	}
	tables := []struct {
		addr, size uint64
		inPlace    bool
		data       []byte
	}{
		{addr: tags[tagRela], size: tags[tagRelaSize]},
		{addr: tags[tagRel], size: tags[tagRelSize], inPlace: true},
		{addr: tags[tagPLT], size: tags[tagPLTSize], inPlace: tags[tagPLTKind] == tagRel},
	}
	for i := range tables {
		if t := &tables[i]; t.size > 0 {
			if t.data, err = f.MemoryBytes("dynamic relocations", t.addr, t.size); err != nil {
				return nil, err
			}
		}
	}
	return func(yield func(Relocation) bool) {
		for _, t := range tables {
			if !f.decodeRelocations(t.data, t.inPlace, yield) {
				return
			}
		}
	}, nil
}

func (f *File) decodeRelocations(data []byte, inPlace bool, yield func(Relocation) bool) bool {
	for c := f.Cursor(data); ; {
		r := Relocation{Offset: f.Word(&c), InPlace: inPlace}
		info := f.Word(&c)
		if !inPlace {
			r.Addend = int64(f.Word(&c))
		}
		switch {
		case c.Short():
			return true
		case f.WordSize == 4:
			r.Symbol, r.Type, r.Addend = uint32(info>>8), uint32(info&0xff), int64(int32(r.Addend))
		case f.Machine == MIPS && !f.BigEndian: // a symbol, then four single bytes
			r.Symbol, r.Type = uint32(info), bits.ReverseBytes32(uint32(info>>32))
		default:
			r.Symbol, r.Type = uint32(info>>32), uint32(info)
		}
		if !yield(r) {
			return false
		}
	}
}
