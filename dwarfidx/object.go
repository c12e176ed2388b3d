package dwarfidx

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	programs map[programKey]*once.Cell[lineProgram]
	lines    map[linesKey]*once.Cell[lineTable]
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
