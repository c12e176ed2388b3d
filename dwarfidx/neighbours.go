package dwarfidx

import (
	"math"
	"sort"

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

// tileNeighbours makes the tiles for the functions around addr, if their unit
// is busy. Side by side they spare the read and the many cache misses that
// each would cost alone.
func (x *Index) tileNeighbours(w *work, f *functionTable, addr uint64) {
	if asked := int(f.asked.Add(1)); asked < max(busyCount, len(f.heads)/busyShare) {
		return
	}
	first, last := addr&^(regionSize-1), addr|(regionSize-1)
	segments := f.table.Segments()
	segments = segments[max(sort.Search(len(segments), func(i int) bool { return segments[i].Start > first })-1, 0):]
	segments = segments[:min(sort.Search(len(segments), func(i int) bool { return segments[i].Start > last })+1, len(segments))]
	f.readBodies(w, segments)
	for i := 1; i < len(segments); i++ {
		if segments[i-1].Value == rangetab.None {
			continue
		}
		for at, end := max(segments[i-1].Start, first), min(segments[i].Start-1, last); at <= end; {
			t, room := x.tiles.find(at)
			if t != nil {
				at = t.first + t.size
				continue
			}
			if !room {
				break
			}
			s, err := x.locate(w, at)
			if err != nil { // which is for a lookup there to report
				return
			}
			x.memory.Add(x.tiles.addTiles(s, at))
			at = min(s.Last, at|(pagesAtOnce*pageSize-1)) + 1
		}
	}
}

// readBodies fetches the entries of the functions in segments at once, if they
// lie close together. If that fails, each is read for itself.
func (f *functionTable) readBodies(w *work, segments []rangetab.Segment) {
	start, end := uint32(math.MaxUint32), uint32(0)
	for _, segment := range segments {
		if segment.Value == rangetab.None || f.bodies[segment.Value].Peek() != nil {
			continue
		}
		if head := &f.heads[segment.Value]; head.children < head.end {
			start, end = min(start, head.children), max(end, head.end)
		}
	}
	if start < end && end-start <= maxRegionRead {
		w.scratch().entries.Read(f.tree.info, f.tree.offset+uint64(start), uint64(end-start), 0)
	}
}
