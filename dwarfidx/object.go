package dwarfidx

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// An object is the DWARF of one file: the main one, its supplement, or the
// part of a split file that belongs to one unit.
type object struct {
	index *Index

	info, abbrev, line, aranges, ranges, rnglists  *section.Section
	str, lineStr, strOffsets, addr, rnglistOffsets *section.Cache

	offsets once.Cell[[]uint64] // of all units
	// How far the walk for offsets has come, and what it has found.
	walk   unitsWalk
	walked []uint64
	byID   once.Cell[splitUnits]

	mu      sync.Mutex
	units   map[uint64]*unit
	abbrevs map[abbrevKey]*abbrevTable // nil for one that was only looked into
	// Units can share these, as after llvm-link and the assembler.
	programs     map[programKey]*once.Cell[lineProgram]
	opcodeTables map[opcodeParameters]*once.Cell[opcodeTable]
	lines        map[linesKey]*once.Cell[lineTable]
	scopes       map[uint64]*once.Cell[scopeTable] // by the offset of the unit
}

func (x *Index) newObject(sections Sections, suffix string) *object {
	plain := func(name string) *section.Section {
		s := section.New(name+suffix, sections[name+suffix])
		if s.Account == nil && x.ownsAccount {
			x.account.Grant(int64(s.Size))
		}
		s.Account = x.account
		return s
	}
	cached := func(name string) *section.Cache { return x.newCache(plain(name)) }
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
		abbrevs:    make(map[abbrevKey]*abbrevTable),
	}
	o.rnglistOffsets = x.newCache(o.rnglists)
	x.memory.Add(2 << 10) // with its sections and their readers
	return o
}

func (x *Index) newCache(s *section.Section) *section.Cache {
	return section.NewCache(s).Metered(&x.memory)
}

func (o *object) cursor(data []byte) cursor.Cursor {
	return cursor.Cursor{Data: data, BigEndian: o.index.bigEndian}
}

// supplement returns the file that dwz references lead to, or errAbsent.
func (x *Index) supplement(ctx context.Context) (*object, error) {
	o, err := x.shared.GetContext(ctx, func(o **object) error {
		sections, err := Sections(nil), fs.ErrNotExist
		if x.openSupplement != nil {
			sections, err = x.openSupplement(ctx)
		}
		switch {
		case err == nil:
			*o = x.newObject(sections, "")
		case errors.Is(err, fs.ErrNotExist) || symbolize.IsPermanent(err):
			x.problems.Add(fmt.Errorf("supplementary DWARF: %w", err))
		default:
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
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
		o.index.memory.Add(meter.Of[unit](), meter.MapEntry)
	}
	return u
}

// cellOf returns the cell for a table that units may share.
func cellOf[K comparable, T any](o *object, cells *map[K]*once.Cell[T], key K) *once.Cell[T] {
	o.mu.Lock()
	defer o.mu.Unlock()
	cell := (*cells)[key]
	if cell == nil {
		if *cells == nil {
			*cells = make(map[K]*once.Cell[T])
		}
		cell = new(once.Cell[T])
		(*cells)[key] = cell
		o.index.memory.Add(meter.MapEntry, meter.Of[T]())
	}
	return cell
}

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
		e, err := o.readLength(&s.stray, o.info, offset, ahead)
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
				if _, err := u.open(w); err == nil {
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

// A contribution is what the length that starts a unit of any section says.
type contribution struct {
	start, end uint64 // of what follows the length
	offsetSize uint8
}

func (o *object) readLength(w *section.Window, s *section.Section, offset, ahead uint64) (contribution, error) {
	var e contribution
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
