package dwarfidx

import (
	"math"

	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/rangetab"
)

const (
	// regionSize is how much code around a lookup is decoded with it.
	regionSize = 16 << 10
	// A unit is busy once this many of its functions, and this share of them,
	// have been asked for one by one.
	busyCount = 4
	busyShare = 16
	// maxRegionRead bounds the one read that serves a region.
	maxRegionRead = 256 << 10
)

// makeTiles tiles s around addr, with its neighbours if it has any.
func (x *Index) makeTiles(w *work, s site, addr uint64) {
	b := &w.scratch().tiler
	b.cache = &x.tiles
	if s.among != nil {
		x.tileNeighbours(w, b, s.among, addr)
		b.finish()
	}
	if t, _ := x.tiles.find(addr); t == nil {
		b.add(&s, max(s.First, addr&^(pageSize-1)), min(s.Last, addr|(pageSize-1)))
		b.finish()
	}
	b.cache = nil
}

// tileNeighbours tiles the functions of f in the page of addr, or in its region
// if their unit is busy. Side by side they spare the read and the many cache
// misses that each would cost alone.
func (x *Index) tileNeighbours(w *work, b *tiler, f *functionTable, addr uint64) {
	first, last := addr&^(pageSize-1), addr|(pageSize-1)
	if asked := int(f.asked.Add(1)); asked >= max(busyCount, len(f.heads)/busyShare) {
		first, last = addr&^(regionSize-1), addr|(regionSize-1)
	}
	last = min(last, math.MaxUint64-1)
	f.readBodies(w, first, last+1)
	claimant := x.claimant(addr)
	for piece := range f.table.Within(first, last+1) {
		for at := piece.Start; at < piece.End; {
			if t, _ := x.tiles.find(at); t != nil || x.claimant(at) != claimant {
				at = min(piece.End-1, at|(pageSize-1)) + 1
				continue
			}
			s, err := x.locate(w, at)
			end := min(s.Last, piece.End-1, at|(pageSize-1))
			// An error is for a lookup there to report.
			if err != nil && !once.IsDamage(err) || err == nil && !b.add(&s, at, end) {
				return
			}
			at = end + 1
		}
	}
}

// claimant returns the unit that a lookup would try first, as far as is known.
func (x *Index) claimant(addr uint64) *unit {
	for _, c := range [...]*coverage{x.listed.Peek(), x.declared.Peek()} {
		if c != nil {
			if place := c.table.Find(addr); place != rangetab.None {
				return c.units[place]
			}
		}
	}
	return nil
}

// readBodies fetches the entries of the functions from first up to limit at once, if they
// lie close together. If that fails, each is read for itself.
func (f *functionTable) readBodies(w *work, first, limit uint64) {
	start, end := uint32(math.MaxUint32), uint32(0)
	for piece := range f.table.Within(first, limit) {
		if f.bodies[piece.Value].Peek() != nil {
			continue
		}
		if head := &f.heads[piece.Value]; head.children < head.end {
			start, end = min(start, head.children), max(end, head.end)
		}
	}
	if start < end && end-start <= maxRegionRead {
		w.scratch().entries.Read(f.tree.info, f.tree.offset+uint64(start), uint64(end-start), 0)
	}
}
