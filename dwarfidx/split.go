package dwarfidx

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// openSplit returns the unit that the skeleton t stands for. Without its file
// that is t itself, which has lines, and from clang may have inlined calls.
func (t *openUnit) openSplit(s *scratch) (*openUnit, error) {
	x := t.index
	dir, err := t.text(s, t.compDir)
	if x.tolerate(err) != nil {
		return nil, err
	}
	name, err := t.text(s, t.splitName)
	if x.tolerate(err) != nil {
		return nil, err
	}
	if err := x.spend(s, unitWork+uint64(len(dir)+len(name)), t.info, t.offset); err != nil {
		return nil, err
	}
	var found *openUnit
	var failedRead error
	if x.findSplit != nil {
		err = x.findSplit(s.ctx, dir, name, func(sections Sections) error {
			// The caller's work would escape to the heap here, for warm misses too.
			full, err := t.matchSplit(&work{ctx: s.ctx, borrowed: s}, sections)
			if err == nil {
				found = full
			} else if !errors.Is(err, ErrMismatch) && !symbolize.IsPermanent(err) {
				failedRead = err
			}
			return err
		})
	}
	if found == nil {
		if err := cmp.Or(failedRead, s.ctx.Err()); err != nil {
			return nil, err
		}
		if err == nil {
			err = errors.New("no file was given")
		}
		x.problems.Add(fmt.Errorf("split DWARF %q: %w", name, err))
		return t, nil
	}
	return found, nil
}

// matchSplit finds the unit of the skeleton t among sections.
func (t *openUnit) matchSplit(w *work, sections Sections) (*openUnit, error) {
	o, err := t.splitObject(w, sections)
	if err != nil {
		return nil, err
	}
	units, err := o.splitUnits(w)
	if err != nil {
		return nil, err
	}
	offset, ok := units.offsets[t.splitID]
	if !ok {
		return nil, cmp.Or(units.damage, errOtherBuild(t.splitID))
	}
	found := new(openUnit)
	if err := o.readUnit(w.scratch(), found, offset); err != nil {
		return nil, err
	}
	found.split, found.baseAddress, found.addrBase, found.rangesBase = true, t.baseAddress, t.addrBase, t.rangesBase
	return found, nil
}

// splitUnits lists the compilation units of a split file, which many skeletons may name.
type splitUnits struct {
	offsets map[uint64]uint64 // by ID
	damage  error
}

func (o *object) splitUnits(w *work) (*splitUnits, error) {
	return o.byID.GetContext(w.ctx, func(units *splitUnits) error {
		units.offsets = make(map[uint64]uint64)
		var walk unitsWalk
		err := o.walkUnits(w, &walk, 512, func(offset uint64) error {
			var t openUnit
			err := o.readUnit(w.scratch(), &t, offset)
			if _, taken := units.offsets[t.splitID]; err == nil && !t.isType && t.abbrevs != nil && !taken {
				units.offsets[t.splitID] = offset
			}
			return err
		})
		units.damage = walk.damage
		o.index.memory.Add(len(units.offsets) * meter.MapEntry)
		return err
	})
}

func errOtherBuild(id uint64) error {
	return fmt.Errorf("%w, with ID %#x", ErrMismatch, id)
}

// A splitPackage is a .dwp file: the sections of many split units laid end to
// end, with one table of strings and an index of who owns what.
type splitPackage struct {
	whole   *object
	index   *section.Section
	version uint32
	rows    map[uint64]uint32 // by unit ID, from 1
	columns []uint32          // section IDs
	// Each of these has a row for each unit.
	offsets, sizes []byte
}

// splitObject returns the part of sections that may hold the unit of t.
func (t *openUnit) splitObject(w *work, sections Sections) (*object, error) {
	x, index := t.index, sections[".debug_cu_index"]
	if index == nil {
		open, _ := x.splitFiles.LoadOrStore(sections[".debug_info.dwo"], sync.OnceValue(func() *object { return x.newObject(sections, ".dwo") }))
		return open.(func() *object)(), nil
	}
	cell, _ := x.packages.LoadOrStore(index, new(once.Cell[splitPackage]))
	p, err := cell.(*once.Cell[splitPackage]).GetContext(w.ctx, func(p *splitPackage) error {
		p.whole, p.index = x.newObject(sections, ".dwo"), section.New(".debug_cu_index", index)
		return p.read(w)
	})
	if err != nil {
		return nil, err
	}
	return p.part(t.splitID)
}

func (p *splitPackage) read(w *work) error {
	const perByte = 8 // with the map of its slots
	if err := p.whole.index.account.Fits(perByte * int64(min(p.index.Size, section.MaxRead))); err != nil {
		return section.Exceeded(p.index.Name, 0, err)
	}
	window := section.Window{Context: w.ctx}
	data, err := window.Read(p.index, 0, p.index.Size, 0)
	if err != nil {
		return err
	}
	c := p.whole.cursor(data)
	if p.version = c.U32(); p.version == 5<<16 { // in version 5 it is half as wide
		p.version = 5
	}
	if p.version != 2 && p.version != 5 {
		return unknownVersion(p.index, 0, uint64(p.version))
	}
	columns, units, slots := uint64(c.U32()), uint64(c.U32()), uint64(c.U32())
	const maxColumns = 16
	ids, rows := p.whole.cursor(c.Bytes(8*slots)), p.whole.cursor(c.Bytes(4*slots))
	for range min(columns, maxColumns) {
		p.columns = append(p.columns, c.U32())
	}
	p.offsets, p.sizes = c.Bytes(4*columns*units), c.Bytes(4*columns*units)
	if c.Short() || columns > maxColumns {
		return p.index.Damage(0, "%d slots and %d units of %d sections do not fit", slots, units, columns)
	}
	p.rows = make(map[uint64]uint32)
	for range slots {
		if id, row := ids.U64(), rows.U32(); row != 0 && uint64(row) <= units {
			p.rows[id] = row
		}
	}
	p.whole.index.memory.Add(len(data), len(p.rows)*meter.MapEntry)
	return nil
}

func (p *splitPackage) part(id uint64) (*object, error) {
	row, ok := p.rows[id]
	if !ok {
		return nil, errOtherBuild(id)
	}
	o := p.whole.index.newObject(nil, ".dwo")
	o.str = p.whole.str
	start := 4 * len(p.columns) * int(row-1)
	offsets, sizes := o.cursor(p.offsets[start:]), o.cursor(p.sizes[start:])
	for _, column := range p.columns {
		offset, size := uint64(offsets.U32()), uint64(sizes.U32())
		var err error
		switch {
		case column == 1:
			o.info, err = p.whole.info.Slice(offset, size)
		case column == 3:
			o.abbrev, err = p.whole.abbrev.Slice(offset, size)
		case column == 6:
			o.strOffsets.Section, err = p.whole.strOffsets.Slice(offset, size)
		case column == 8 && p.version == 5:
			o.rnglists, err = p.whole.rnglists.Slice(offset, size)
		}
		if err != nil {
			return nil, err
		}
	}
	o.strOffsets, o.rnglistOffsets = o.index.newCache(o.strOffsets.Section), o.index.newCache(o.rnglists)
	return o, nil
}
