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
	offsets, err := o.offsets.GetContext(w.ctx, func(offsets *[]uint64) error {
		err := o.walkUnits(w, &o.walk, 512, func(offset uint64) error {
			o.walked = append(o.walked, offset)
			o.index.memory.Add(10)
			return nil
		})
		*offsets = o.walked
		return err
	})
	if err != nil {
		return nil, err
	}
	return *offsets, nil
}

// A unitsWalk is how far a walk over all units has come. After a failed read, or
// the end of a context, it goes on from there.
type unitsWalk struct {
	next   uint64
	damage error // the first
}

// walkUnits follows the chain of unit lengths, fetching ahead bytes of each
// unit. It goes on after damage.
func (o *object) walkUnits(w *work, walk *unitsWalk, ahead uint64, visit func(offset uint64) error) error {
	x := o.index
	// Where a damaged length breaks the chain, .debug_aranges has the next unit.
	var listed []*unit
	if c := x.listed.Peek(); c != nil && o == x.main {
		listed = slices.SortedFunc(slices.Values(c.units), func(a, b *unit) int { return cmp.Compare(a.offset, b.offset) })
	}
	s := w.scratch()
	for walk.next < o.info.Size {
		offset := walk.next
		if err := x.spend(s, recordWork, o.info, offset); err != nil {
			walk.damage = cmp.Or(walk.damage, permanent(err))
			return x.tolerate(err)
		}
		e, err := o.readExtent(&s.stray, o.info, offset, ahead)
		isUnit := err == nil && e.start < e.end // else padding
		if err != nil {
			e.end = o.info.Size
		}
		if x.tolerate(err) != nil {
			return err
		}
		walk.damage = cmp.Or(walk.damage, err)
		for ; len(listed) > 0 && listed[0].offset < e.end; listed = listed[1:] {
			if u := listed[0]; u.offset > offset {
				// The list may be what is damaged.
				if _, err := u.ownTree(w); err == nil {
					e.end = u.offset
				} else if x.tolerate(err) != nil {
					return err
				}
			}
		}
		if isUnit {
			s.owed += unitWork
			err := visit(offset)
			if x.tolerate(err) != nil {
				return err
			}
			walk.damage = cmp.Or(walk.damage, err)
		}
		walk.next = e.end
	}
	return nil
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
