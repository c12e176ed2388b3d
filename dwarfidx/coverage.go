package dwarfidx

import (
	"github.com/symkit/symkit/internal/rangetab"
)

// A coverage maps addresses to the units that claim them.
type coverage struct {
	table rangetab.Table
	units []*unit
	// damage is the first fault that may hide a claim.
	damage error
}

// listedCoverage reads .debug_aranges, which finds a unit without touching
// the others. But clang and Go do not write it, and one file can mix compilers.
func (x *Index) listedCoverage(w *work) (*coverage, error) {
	return x.listed.Get(func(c *coverage) error {
		s, o := w.scratch(), x.main
		s.table.Reset()
		s.table.Grow(int(min(o.aranges.Size/16, 1<<20)))
		var err error
		for offset := uint64(0); offset < o.aranges.Size && err == nil; {
			offset, err = c.readSet(s, o, offset)
		}
		c.table = s.table.Table()
		x.memory.Add(c.table.Memory())
		return x.tolerate(err)
	})
}

// readSet reads the ranges that .debug_aranges lists for one unit.
func (c *coverage) readSet(s *scratch, o *object, offset uint64) (next uint64, err error) {
	const ahead = 64 << 10
	e, err := o.readExtent(&s.ranges, o.aranges, offset, ahead)
	if err != nil || e.start == e.end {
		return e.end, err
	}
	data, err := s.ranges.Read(o.aranges, e.start, e.end-e.start, ahead)
	if err != nil {
		return 0, err
	}
	r := o.cursor(data[:e.end-e.start])
	version, unit, addrSize, segmentSize := r.U16(), r.Uint(int(e.offsetSize)), r.U8(), r.U8()
	if r.Short() || version < 2 || version > 3 || addrSize < 1 || addrSize > 8 || segmentSize != 0 {
		return e.end, o.index.tolerate(o.aranges.Damage(offset, "a header with version %d, addresses of %d bytes and segments of %d", version, addrSize, segmentSize))
	}
	sink := rangeSink{header: &header{object: o, format: format{addrSize: addrSize}}, s: s, value: uint32(len(c.units))}
	pair := 2 * int(addrSize)
	r.Skip(uint64((pair - (int(e.start-offset)+r.Pos)%pair) % pair))
	for r.Left() >= pair { // a pair of zeros may be discarded code and not the end
		start := r.Uint(int(addrSize))
		sink.add(start, start+r.Uint(int(addrSize)))
	}
	if sink.count > 0 {
		c.units = append(c.units, o.unitAt(unit))
	}
	return e.end, nil
}

// declaredCoverage asks every unit where its code is.
func (x *Index) declaredCoverage(w *work) (*coverage, error) {
	return x.declared.Get(func(c *coverage) (err error) {
		var claims rangetab.Builder
		c.damage, err = x.main.walkUnits(w, readAhead, func(offset uint64) error {
			return c.readClaim(w, &claims, x.main, offset)
		})
		c.table = claims.Table()
		x.memory.Add(c.table.Memory())
		return err
	})
}

// readClaim adds the ranges of the unit at offset. It reads only the root
// entry and keeps no abbreviations, since most units are never asked again.
func (c *coverage) readClaim(w *work, claims *rangetab.Builder, o *object, offset uint64) error {
	s := w.scratch()
	var h header
	err := o.readHeader(s, &s.stray, &h, offset, func(key abbrevKey, code uint64) (*abbrevTable, error) {
		return o.rootAbbrevs(s, key, code)
	})
	if err != nil {
		return err
	}
	s.table.Reset()
	sink := rangeSink{header: &h, s: s}
	err = sink.addAll(h.code)
	segments := s.table.Flatten(rangetab.Innermost)
	// The partial units of dwz point at line tables that are not their own.
	if h.code.high.class == classNone && h.code.ranges.class == classNone && h.stmtList.class != classNone && !h.partial {
		var lines *lineTable
		if lines, err = o.unitAt(offset).lineTable(w); err == nil {
			segments, err = lines.table.Segments(), lines.damage
		}
	}
	for i, segment := range segments {
		if segment.Value != rangetab.None {
			claims.Add(segment.Start, segments[i+1].Start, uint32(len(c.units)))
		}
	}
	if len(segments) > 0 {
		c.units = append(c.units, o.unitAt(offset))
	}
	return err
}
