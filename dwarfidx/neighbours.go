package dwarfidx

import (
	"math"

	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

const (
	// An index is busy once lookups have gone to this many pages, and this share of all.
	busyCount = 16
	busyShare = 32
	// How much code around a lookup a busy index decodes with it: of one unit, or
	// of all if that unit is small.
	regionSize      = 128 << 10
	smallRegionSize = 64 << 10
	// smallUnit is the size up to which a unit's neighbours are likely to be cheap.
	smallUnit = 32 << 10
	// maxNeighbours is the most bytes of them to decode, in case they are not.
	maxNeighbours = 2 << 20
	// maxSpread is the most bytes of entries to read at once for each byte of code.
	maxSpread = 128
)

// makeTiles tiles s around addr, with its neighbours if it has any.
func (x *Index) makeTiles(w *work, s site, addr uint64) {
	b := &w.scratch().tiler
	b.cache = &x.tiles
	// Even after a panic, the scratch must bring nothing of x to the next index.
	defer func() {
		b.discard()
		b.cache = nil
	}()
	if s.among != nil {
		x.tileNeighbours(w, s.among, addr)
		b.finish()
	}
	if t, _ := x.tiles.find(addr); t == nil {
		b.add(w, &s, max(s.First, addr&^(pageSize-1)), min(s.Last, addr|(pageSize-1)))
		b.finish()
	}
}

// tileNeighbours tiles the functions of f in the page of addr. As lookups turn
// out to be many, it takes a whole region, and other units there too. Side by
// side they spare the reads and cache misses that each would cost alone.
func (x *Index) tileNeighbours(w *work, f *functionTable, addr uint64) {
	c := x.listed.Peek()
	if c.table.Find(addr) == rangetab.None { // then locating addr has read the other
		c = x.declared.Peek()
	}
	own, size, allUnits := c.table.Find(addr), uint64(pageSize), false
	if x.tiles.misses.Add(1); x.isBusy() {
		size = regionSize
		if allUnits = f.tree.end-f.tree.offset <= smallUnit; allUnits {
			size = smallRegionSize
		}
	}
	first, limit := addr&^(size-1), min(addr|(size-1), math.MaxUint64-1)+1
	f.readBodies(w, first, limit)
	for claim := range c.table.Within(first, limit) {
		functions := f
		if claim.Value != own {
			if !allUnits || w.scratch().spent >= maxNeighbours {
				continue
			}
			var err error
			if functions, err = c.units[claim.Value].functionTable(w, false); symbolize.IsPermanent(err) {
				continue
			} else if err != nil {
				x.refund(w)
				return
			}
		}
		if !x.tileFunctions(w, functions, claim.Start, claim.End) {
			return
		}
	}
}

func (x *Index) isBusy() bool {
	return uint64(x.tiles.misses.Load()) > max(busyCount, x.tiles.size/pageSize/busyShare)
}

// tileFunctions reports whether it is worth going on. An error is left for a
// lookup at its address to report.
func (x *Index) tileFunctions(w *work, f *functionTable, first, limit uint64) bool {
	for piece := range f.table.Within(first, limit) {
		for at := piece.Start; at < piece.End; {
			if t, _ := x.tiles.find(at); t != nil {
				at = min(piece.End-1, at|(pageSize-1)) + 1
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

// readBodies fetches the entries of the functions from first up to limit at once,
// if they lie close together. If they are a good part of the unit it takes all,
// which has their declarations too. If that fails, each is read for itself.
func (f *functionTable) readBodies(w *work, first, limit uint64) {
	start, end := uint64(math.MaxUint64), uint64(0)
	for piece := range f.table.Within(first, limit) {
		if head := &f.heads[piece.Value]; f.bodies[piece.Value].Peek() == nil {
			start, end = min(start, uint64(head.offset)), max(end, uint64(head.end))
		}
	}
	if start >= end || end-start > maxSpread*(limit-first) {
		return
	}
	if size := f.tree.end - f.tree.offset; end-start >= size/8 {
		start, end = 0, size
	}
	if f.tree.index.tiles.memory.Account.Fits(int64(4*(end-start))) != nil {
		return
	}
	w.scratch().entries.Read(f.tree.info, f.tree.offset+start, end-start, 0)
}
