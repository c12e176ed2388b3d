package dwarfidx

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/symkit/symkit/internal/section"
)

// unitAround returns the unit that holds the entry at offset.
func (o *object) unitAround(w *work, offset uint64) (*unit, error) {
	offsets, err := o.unitOffsets(w)
	if err != nil {
		return nil, err
	}
	after, _ := slices.BinarySearch(offsets, offset)
	if after == 0 {
		return nil, o.info.Damage(offset, "a reference points outside every unit")
	}
	return o.unitAt(offsets[after-1]), nil
}

// unitOffsets returns where all units start.
func (o *object) unitOffsets(w *work) ([]uint64, error) {
	offsets, err := o.offsets.Get(func(offsets *[]uint64) error {
		_, err := o.walkUnits(w, 512, func(offset uint64) error {
			*offsets = append(*offsets, offset)
			return nil
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return *offsets, nil
}

// walkUnits follows the chain of unit lengths, fetching ahead bytes of each
// unit. It goes on after damage, and returns the first.
func (o *object) walkUnits(w *work, ahead uint64, visit func(offset uint64) error) (damage, err error) {
	x := o.index
	// Where a damaged length breaks the chain, .debug_aranges has the next unit.
	var listed []*unit
	if c := x.listed.Peek(); c != nil && o == x.main {
		listed = slices.SortedFunc(slices.Values(c.units), func(a, b *unit) int { return cmp.Compare(a.offset, b.offset) })
	}
	for offset := uint64(0); offset < o.info.Size; {
		e, err := o.readExtent(&w.scratch().stray, o.info, offset, ahead)
		if err != nil {
			e.end = o.info.Size
		} else if e.start < e.end { // else padding
			err = visit(offset)
		}
		if x.tolerate(err) != nil {
			return nil, err
		}
		damage = cmp.Or(damage, err)
		for ; len(listed) > 0 && listed[0].offset < e.end; listed = listed[1:] {
			if u := listed[0]; u.offset > offset {
				// The list may be what is damaged.
				if _, err := u.ownTree(w); err == nil {
					e.end = u.offset
				} else if x.tolerate(err) != nil {
					return nil, err
				}
			}
		}
		offset = e.end
	}
	return damage, nil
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
		if len(data) < 4 && offset+uint64(len(data)) == s.Size && len(bytes.Trim(data, "\x00")) == 0 {
			length, e.start = 0, s.Size // padding too short for a length
			return true
		}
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
