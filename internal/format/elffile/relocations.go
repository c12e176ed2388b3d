package elffile

import (
	"bytes"
	"iter"
	"math"
	"math/bits"

	"github.com/symkit/symkit/internal/section"
)

// A Relocation is a record of a relocation table.
type Relocation struct {
	Offset       uint64 // an address, or in a relocatable file an offset into a section
	Addend       int64
	Symbol, Type uint32
	// InPlace means that the addend is what the file holds at Offset.
	InPlace bool
}

// IsRelocations reports whether [File.Relocations] can read s.
func (s *Section) IsRelocations() bool {
	switch s.Type {
	case SectionRel, SectionRela, sectionCREL, sectionAndroidRel, sectionAndroidRela:
		return true
	}
	return false
}

// Relocations reads a section of relocations.
func (f *File) Relocations(s *Section) (iter.Seq[Relocation], error) {
	data, err := f.Bytes(s)
	if err != nil {
		return nil, err
	}
	return f.decodeRelocations(s.Name, s.Type, data)
}

// DynamicRelocations reads the relocations that the loader applies, without
// those of RELR, whose addends are all in place.
func (f *File) DynamicRelocations() (iter.Seq[Relocation], error) {
	tags, err := f.dynamicTags()
	if err != nil {
		return nil, err
	}
	pltKind := uint32(SectionRela)
	if tags[tagPLTKind] == tagRel {
		pltKind = SectionRel
	}
	var tables []iter.Seq[Relocation]
	for _, t := range []struct {
		addrTag, sizeTag uint64
		kind             uint32
	}{
		{tagRela, tagRelaSize, SectionRela},
		{tagRel, tagRelSize, SectionRel},
		{tagAndroidRela, tagAndroidRelaSize, sectionAndroidRela},
		{tagAndroidRel, tagAndroidRelSize, sectionAndroidRel},
		{tagPLT, tagPLTSize, pltKind},
	} {
		if tags[t.sizeTag] == 0 {
			continue
		}
		const name = "dynamic relocations"
		data, err := f.MemoryBytes(name, tags[t.addrTag], tags[t.sizeTag])
		if err != nil {
			return nil, err
		}
		table, err := f.decodeRelocations(name, t.kind, data)
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	return func(yield func(Relocation) bool) {
		for _, table := range tables {
			for r := range table {
				if !yield(r) {
					return
				}
			}
		}
	}, nil
}

// decodeRelocations takes a table of the section type kind.
func (f *File) decodeRelocations(name string, kind uint32, data []byte) (iter.Seq[Relocation], error) {
	t := relocationTable{File: f, name: name, data: data, inPlace: kind == SectionRel || kind == sectionAndroidRel}
	decode := t.decodeAndroid
	switch kind {
	case SectionRel, SectionRela:
		return t.decodePlain, nil
	case sectionCREL:
		decode = t.decodeCREL
	}
	// A first pass finds any damage, so that nobody acts on half a table.
	if err := decode(func(Relocation) bool { return true }); err != nil {
		return nil, err
	}
	return func(yield func(Relocation) bool) { decode(yield) }, nil
}

type relocationTable struct {
	*File
	name    string
	data    []byte
	inPlace bool
}

func (t relocationTable) damage(offset int, format string, args ...any) error {
	return t.whole(t.name).Damage(uint64(min(offset, len(t.data))), format, args...)
}

// checkCount bounds what a packed table may claim, as the size of a plain one does.
func (t relocationTable) checkCount(count, most uint64) error {
	if count > min(most, math.MaxInt32) {
		return t.damage(0, "it claims %d relocations, and there is room for %d", count, most)
	}
	const keptForEach = 32 // by a caller who collects them
	return section.Exceeded(t.name, 0, t.Account().Fits(keptForEach*int64(count)))
}

// narrow cuts numbers that were added up in 64 bits to the file's size of word.
func (t relocationTable) narrow(r Relocation) Relocation {
	if t.WordSize == 4 {
		r.Offset, r.Addend = uint64(uint32(r.Offset)), int64(int32(r.Addend))
	}
	return r
}

func (t relocationTable) record(offset, info uint64, addend int64) Relocation {
	r := Relocation{Offset: offset, Addend: addend, InPlace: t.inPlace}
	if t.WordSize == 4 {
		r.Symbol, r.Type = uint32(info)>>8, uint32(info&0xff)
	} else {
		r.Symbol, r.Type = uint32(info>>32), uint32(info)
	}
	return t.narrow(r)
}

func (t relocationTable) decodePlain(yield func(Relocation) bool) {
	for c := t.Cursor(t.data); ; {
		offset, info := t.Word(&c), t.Word(&c)
		var addend int64
		if !t.inPlace {
			addend = int64(t.Word(&c))
		}
		if t.Machine == MIPS && t.WordSize == 8 && !t.BigEndian { // a symbol, then four single bytes
			info = info<<32 | uint64(bits.ReverseBytes32(uint32(info>>32)))
		}
		if c.Short() || !yield(t.record(offset, info, addend)) {
			return
		}
	}
}

// decodeCREL reads LLVM's compact form, where each record has the differences
// from the one before:
//
//	header  ULEB: count<<3 | has addends<<2 | shift of offsets
//	record  ULEB: offset<<3 | flags, or <<2 without addends
//	        SLEB for each flag that is set: symbol, type, addend
func (t relocationTable) decodeCREL(yield func(Relocation) bool) error {
	const newSymbol, newType, newAddend = 1, 2, 4
	c := t.Cursor(t.data)
	header := c.ULEB()
	count, shift, flagBits := header>>3, header&3, 2+header>>2&1
	if err := t.checkCount(count, uint64(c.Left())); err != nil {
		return err
	}
	r := Relocation{InPlace: flagBits == 2}
	for range count {
		// With its flags the number may have more than 64 bits, so the first byte is read apart.
		first := c.U8()
		step, flags := uint64(first&0x7f)>>flagBits, first&(1<<flagBits-1)
		if first >= 0x80 {
			step |= c.ULEB() << (7 - flagBits)
		}
		r.Offset += step << shift
		if flags&newSymbol != 0 {
			r.Symbol += uint32(c.SLEB())
		}
		if flags&newType != 0 {
			r.Type += uint32(c.SLEB())
		}
		if flags&newAddend != 0 {
			r.Addend += c.SLEB()
		}
		if c.Short() || !yield(t.narrow(r)) {
			break
		}
	}
	if c.Short() {
		return t.damage(c.Pos, "the relocations are cut short")
	}
	return nil
}

// decodeAndroid reads the packed form of Android's loader. After "APS2" all is
// SLEB. A group states once what its records share, and they have the rest:
//
//	header  count, first offset
//	group   count, flags, [step of offset], [info], [step of addend]
//	record  [step of offset], [info], [step of addend]
func (t relocationTable) decodeAndroid(yield func(Relocation) bool) error {
	const sharesInfo, sharesStep, sharesAddend, hasAddends = 1, 2, 4, 8
	const magic = "APS2"
	if !bytes.HasPrefix(t.data, []byte(magic)) {
		return t.whole(t.name).Unsupported(0, "a packing of relocations other than %s", magic)
	}
	c := t.Cursor(t.data)
	c.Skip(uint64(len(magic)))
	left, offset := uint64(c.SLEB()), c.SLEB()
	// A record may take no bytes here, but it fills in a word of the file.
	if err := t.checkCount(left, uint64(t.Size)/uint64(t.WordSize)); err != nil {
		return err
	}
	var step, info, addend int64
	for left > 0 && !c.Short() {
		count, flags := uint64(c.SLEB()), c.SLEB()
		if count > left {
			return t.damage(c.Pos, "a group has %d relocations of the %d that are left", count, left)
		}
		left -= count
		// read takes the fields whose flags are set in which.
		read := func(which int64) {
			if which&sharesStep != 0 {
				step = c.SLEB()
			}
			if which&sharesInfo != 0 {
				info = c.SLEB()
			}
			if flags&hasAddends == 0 {
				addend = 0
			} else if which&sharesAddend != 0 {
				addend += c.SLEB()
			}
		}
		read(flags)
		for ; count > 0 && !c.Short(); count-- {
			read(^flags)
			offset += step
			if !yield(t.record(uint64(offset), uint64(info), addend)) {
				return nil
			}
		}
	}
	if c.Short() {
		return t.damage(c.Pos, "the relocations are cut short")
	}
	return nil
}
