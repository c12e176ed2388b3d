package dwarfidx

import (
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
)

// A coverage maps addresses to the units that claim them.
type coverage struct {
	table rangetab.Table
	units []*unit
	// damage is the first fault that may hide a claim.
	damage error
}

// A coverageBuilder is a coverage in the making. It outlasts a failed read, so
// that the next lookup goes on from there.
type coverageBuilder struct {
	unitsWalk
	claims rangetab.Builder
	units  []*unit
	sized  int // bytes on the meter
	// Of units that share a line table and say no more, the first has all its code.
	claimed       map[*lineProgram]bool
	discardedEnds []uint64 // as in the scratch
}

func (b *coverageBuilder) finish(x *Index, s *scratch, c *coverage) error {
	if err := b.dropDiscarded(x, s); err != nil {
		return err
	}
	*c = coverage{table: b.claims.Table(), units: b.units, damage: b.damage}
	x.memory.Add(c.table.Memory(), meter.Slice(c.units), -b.sized)
	*b = coverageBuilder{}
	return nil
}

// listedCoverage reads .debug_aranges, which finds a unit without touching
// the others. But clang and Go do not write it, and one file can mix compilers.
func (x *Index) listedCoverage(w *work) (*coverage, error) {
	return x.listed.GetContext(w.ctx, func(c *coverage) error {
		s, o, b := w.scratch(), x.main, &x.listing
		b.claims.Grow(int(min(o.aranges.Size/16, 1<<20, uint64(x.account.MemoryLimit()/256))))
		s.table, b.claims = b.claims, s.table
		s.discardedEnds = s.discardedEnds[:0]
		var err error
		for b.next < o.aranges.Size && err == nil {
			err = b.readSet(s, o)
		}
		s.table, b.claims = b.claims, s.table
		b.discardedEnds = append(b.discardedEnds, s.discardedEnds...)
		if x.tolerate(err) != nil {
			return err
		}
		return b.finish(x, s, c)
	})
}

// readSet reads the ranges that .debug_aranges lists for one unit.
func (b *coverageBuilder) readSet(s *scratch, o *object) error {
	const ahead = 64 << 10
	x, offset := o.index, b.next
	e, err := o.readLength(&s.ranges, o.aranges, offset, ahead)
	if err != nil {
		return err
	}
	s.owed += recordWork
	data, err := o.readWhole(s, &s.ranges, o.aranges, e.start, e.end-e.start, ahead)
	if err != nil {
		return err
	}
	if len(data) == 0 { // padding
		b.next = e.end
		return nil
	}
	r := o.cursor(data)
	version, unit, addrSize, segmentSize := r.U16(), r.Uint(int(e.offsetSize)), r.U8(), r.U8()
	switch {
	case r.Short() || addrSize < 1 || addrSize > 8 || segmentSize > 8:
		err = o.aranges.Damage(offset, "a header with version %d, addresses of %d bytes and segments of %d", version, addrSize, segmentSize)
	case version < 2 || version > 3:
		err = unknownVersion(o.aranges, offset, uint64(version))
	case segmentSize != 0:
		err = o.aranges.Unsupported(offset, "an address with a segment")
	}
	if err != nil {
		b.next = e.end
		s.owed += damageWork
		return x.tolerate(err)
	}
	// The unit comes first, so that ranges which were added before a failure have it.
	b.units = append(b.units, o.unitAt(unit))
	sink := rangeSink{header: &header{object: o, format: format{addrSize: addrSize}}, s: s, value: uint32(len(b.units) - 1)}
	pair := 2 * int(addrSize)
	r.Skip(uint64((pair - (int(e.start-offset)+r.Pos)%pair) % pair))
	for r.Left() >= pair { // a pair of zeros may be discarded code and not the end
		start := r.Uint(int(addrSize))
		sink.add(start, start+r.Uint(int(addrSize)))
		if err := x.spend(s, 2, o.aranges, offset); err != nil {
			return err
		}
	}
	if sink.count == 0 {
		b.units = b.units[:len(b.units)-1]
	}
	b.next = e.end
	return nil
}

// declaredCoverage asks every unit where its code is.
func (x *Index) declaredCoverage(w *work) (*coverage, error) {
	return x.declared.GetContext(w.ctx, func(c *coverage) error {
		b := &x.declaring
		err := x.main.walkUnits(w, &b.unitsWalk, readAhead, func(offset uint64) error {
			return b.readClaim(w, x.main, offset)
		})
		if err != nil {
			return err
		}
		return b.finish(x, w.scratch(), c)
	})
}

// readClaim adds the ranges of the unit at offset. It reads only the root
// entry and keeps no abbreviations, since most units are never asked again.
func (b *coverageBuilder) readClaim(w *work, o *object, offset uint64) error {
	s := w.scratch()
	var h header
	err := o.readHeader(s, &s.stray, &h, offset, func(key abbrevKey, code uint64) (*abbrevTable, error) {
		return o.rootAbbrevs(s, key, code)
	})
	if err != nil {
		return err
	}
	s.table.Reset()
	s.discardedEnds = s.discardedEnds[:0]
	sink := rangeSink{header: &h, s: s}
	err = sink.addAll(h.code)
	// Flattening would join a discarded range to the live ones that it touches.
	judge := func(r rangetab.Piece) (Verdict, error) { return o.unitAt(offset).judgeSpan(s, r) }
	if err := o.index.dropDiscarded(&s.table, s.discardedEnds, judge); err != nil {
		return err
	}
	segments := s.table.Flatten(rangetab.Innermost)
	// The partial units of dwz point at line tables that are not their own.
	if h.code.high.class == classNone && h.code.ranges.class == classNone && h.stmtList.class != classNone && !h.partial {
		var lines *lineTable
		if lines, err = o.unitAt(offset).lineTable(w); err == nil {
			segments, err = b.claimOnce(lines.lineProgram), lines.damage
		}
	}
	if len(segments) == 0 || o.index.tolerate(err) != nil {
		return err
	}
	const perSegment = 100 // at the height of building the table
	if err := o.index.account.Fits(perSegment * int64(len(segments))); err != nil {
		return section.Exceeded(o.info.Name, offset, err)
	}
	b.sized += perSegment * len(segments)
	o.index.memory.Add(perSegment * len(segments))
	for i, segment := range segments {
		if segment.Value != rangetab.None {
			b.claims.Add(segment.Start, segments[i+1].Start, uint32(len(b.units)))
		}
	}
	b.units = append(b.units, o.unitAt(offset))
	return err
}

func (b *coverageBuilder) claimOnce(p *lineProgram) []rangetab.Segment {
	if b.claimed[p] {
		return nil
	}
	if b.claimed == nil {
		b.claimed = make(map[*lineProgram]bool)
	}
	b.claimed[p] = true
	return p.table.Segments()
}
