package dwarfidx

import (
	"math"

	"github.com/symkit/symkit/symbolize"
)

// The policy for decoding ahead is to rent until the price of buying is spent.
//
// A lookup that finds no tile pays rent: it reads a few scattered records, and tiles
// only the instructions that share its answer. Tiling a whole region takes long reads
// and costs far less for each address, but most of it may never be asked for. So a
// region is tiled once its lookups have cost a good part of what that does. So is a
// single page, once walking its list of small tiles would slow warm lookups down.
const (
	regionSize  = 64 << 10
	regionPrice = 128 // one for each lookup, and one for each lone entry that it has read
	pagePrice   = 16  // in tiles
)

// maxRegionWork bounds one purchase, since a region may hold a little of each of
// many large units. A later purchase goes on from there.
const maxRegionWork = 16 << 20

// decodeAhead follows a lookup at addr, which s has advanced to, that found no tile.
func (x *Index) decodeAhead(w *work, s *codeSpan, addr uint64) {
	b := &w.scratch().tiler
	b.cache = &x.tiles
	// Even after a panic, the scratch must bring nothing of x to the next index.
	defer func() {
		b.discard()
		b.cache = nil
	}()
	if s.tree.tooDeep.Load() {
		return
	}
	first := max(s.First, s.rowBase+uint64(s.rows[0].offset), s.inlineBase+uint64(s.inlines[0].offset), addr&^(cellSpan-1))
	b.add(w, s, first, min(s.sameUpTo(), addr|(cellSpan-1)))
	b.finish()
	rent := min(1+w.scratch().strayReads, regionPrice/4)
	switch {
	case x.tiles.payRent(addr, rent)%regionPrice < rent:
		x.tileAround(w, addr, regionSize)
	case x.tiles.countAt(addr) == pagePrice:
		x.tileAround(w, addr, pageSize)
	}
	b.finish()
}

// tileAround tiles the functions in the aligned block of size bytes that holds addr.
// An error is left for a lookup at its address to report.
func (x *Index) tileAround(w *work, addr, size uint64) {
	first, limit := addr&^(size-1), min(addr|(size-1), math.MaxUint64-1)+1
	w.scratch().readsOn = size > pageSize
	c := x.declared.Peek()
	if c == nil {
		c = x.listed.Peek()
	}
	var previous *functionTable
	for claim := range c.table.Within(first, limit) {
		functions, err := c.units[claim.Value].functionTable(w, false)
		if symbolize.IsPermanent(err) {
			continue
		} else if err != nil {
			x.refund(w)
			return
		}
		if functions != previous {
			functions.prefetch(w, first, limit)
		}
		previous = functions
		if !x.tileFunctions(w, functions, claim.Start, claim.End) || w.scratch().spent > maxRegionWork {
			return
		}
	}
}

// tileFunctions reports whether it is worth going on.
func (x *Index) tileFunctions(w *work, f *functionTable, first, limit uint64) bool {
	for piece := range f.table.Within(first, limit) {
		for at := piece.Start; at < piece.End; {
			if t, _ := x.tiles.find(at); t != nil && t.size > cellSpan {
				at = min(piece.End-1, t.first+t.size-1) + 1
				continue
			}
			s, err := x.locate(w, at)
			last := min(s.Last, piece.End-1)
			if err != nil && !symbolize.IsPermanent(err) || err == nil && !w.scratch().tiler.add(w, &s, at, last) {
				return false
			}
			at = last + 1
		}
	}
	return true
}

// prefetch reads the entries of the functions from first up to limit at once, if
// they lie close together. If they are a good part of the unit it takes all,
// which has their declarations too. If that fails, each is read for itself.
func (f *functionTable) prefetch(w *work, first, limit uint64) {
	const maxSpread = 128 // bytes of entries for each byte of code
	var code uint64
	start, end := uint64(math.MaxUint64), uint64(0)
	for piece := range f.table.Within(first, limit) {
		if head := &f.heads[piece.Value]; f.trees[piece.Value].Peek() == nil {
			start, end = min(start, uint64(head.offset)), max(end, uint64(head.end))
			code += piece.End - piece.Start
		}
	}
	if size := f.unit.end - f.unit.offset; size <= maxSpread*code {
		start, end = 0, size
	}
	if start >= end || end-start > maxSpread*code || f.unit.index.tiles.memory.Account.Fits(int64(4*(end-start))) != nil {
		return
	}
	w.scratch().entries.Read(f.unit.info, f.unit.offset+start, end-start, 0)
}
