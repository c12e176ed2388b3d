package dwarfidx

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
)

// An object is the DWARF of one file: the main one, its supplement, or the
// part of a split file that belongs to one unit.
type object struct {
	index *Index

	info, abbrev, line, aranges, ranges, rnglists  *section.Section
	str, lineStr, strOffsets, addr, rnglistOffsets *section.Cache

	offsets once.Cell[[]uint64] // of all units

	mu      sync.Mutex
	units   map[uint64]*unit
	abbrevs map[abbrevKey]*abbrevTable
}

func (x *Index) newObject(sections Sections, suffix string) *object {
	plain := func(name string) *section.Section {
		s := section.New(name+suffix, sections[name+suffix])
		x.budget.Add(workPerByte * int64(min(s.Size, 1<<40)))
		return s
	}
	cached := func(name string) *section.Cache { return section.NewCache(plain(name)) }
	o := &object{
		index:      x,
		info:       plain(".debug_info"),
		abbrev:     plain(".debug_abbrev"),
		line:       plain(".debug_line"),
		aranges:    plain(".debug_aranges"),
		ranges:     plain(".debug_ranges"),
		rnglists:   plain(".debug_rnglists"),
		str:        cached(".debug_str"),
		lineStr:    cached(".debug_line_str"),
		strOffsets: cached(".debug_str_offsets"),
		addr:       cached(".debug_addr"),
	}
	o.rnglistOffsets = section.NewCache(o.rnglists)
	return o
}

func (o *object) cursor(data []byte) cursor.Cursor {
	return cursor.Cursor{Data: data, BigEndian: o.index.bigEndian}
}

// supplement returns the file that dwz references lead to, or errAbsent.
func (x *Index) supplement() (*object, error) {
	o, _ := x.shared.Get(func(o **object) error {
		sections, err := Sections(nil), errors.New("none was given")
		if x.openSupplement != nil {
			sections, err = x.openSupplement()
		}
		if err != nil {
			x.problems.add(fmt.Errorf("supplementary DWARF: %w", err))
			return nil
		}
		*o = x.newObject(sections, "")
		return nil
	})
	if *o == nil {
		return nil, errAbsent
	}
	return *o, nil
}

// unitAt returns the unit that starts at offset, without reading it.
func (o *object) unitAt(offset uint64) *unit {
	o.mu.Lock()
	defer o.mu.Unlock()
	u := o.units[offset]
	if u == nil {
		if o.units == nil {
			o.units = make(map[uint64]*unit)
		}
		u = &unit{object: o, offset: offset}
		o.units[offset] = u
	}
	return u
}

// unitAround returns the unit that holds the entry at offset.
func (o *object) unitAround(s *scratch, offset uint64) (*unit, error) {
	offsets, err := o.unitOffsets(s)
	if err != nil {
		return nil, err
	}
	after, _ := slices.BinarySearch(offsets, offset)
	if after == 0 {
		return nil, o.info.Damage(offset, "a reference points outside every unit")
	}
	return o.unitAt(offsets[after-1]), nil
}

// unitOffsets walks the chain of unit lengths, as far as that is whole.
func (o *object) unitOffsets(s *scratch) ([]uint64, error) {
	offsets, err := o.offsets.Get(func(offsets *[]uint64) error {
		for offset := uint64(0); offset < o.info.Size; {
			e, err := o.readExtent(&s.stray, o.info, offset, 512)
			if err != nil {
				return o.index.tolerate(err)
			}
			if e.start < e.end { // else padding
				*offsets = append(*offsets, offset)
			}
			offset = e.end
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return *offsets, nil
}

// An extent is what the length that starts a unit of any section says.
type extent struct {
	start, end uint64 // of what follows the length
	offsetSize uint8
}

func (o *object) readExtent(w *section.Window, s *section.Section, offset, ahead uint64) (extent, error) {
	var e extent
	var length uint64
	err := w.Parse(s, offset, s.Size, ahead, func(data []byte) bool {
		c := o.cursor(data)
		length, e.offsetSize = uint64(c.U32()), 4
		if length == 0xffffffff {
			length, e.offsetSize = c.U64(), 8
		}
		e.start = offset + uint64(c.Pos)
		return !c.Short()
	})
	if err == nil && length > s.Size-e.start {
		err = s.Damage(offset, "a unit of %d bytes runs past the end at %#x", length, s.Size)
	}
	e.end = e.start + length
	return e, err
}
