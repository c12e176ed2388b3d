package dwarfidx

import (
	"sync"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
)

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
func (t *tree) splitObject(w *work, sections Sections) (*object, error) {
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
