package dwarfidx

import (
	"math/bits"
	"slices"
)

// A tiler makes tiles of sites that come in rising order. It is scratch.
type tiler struct {
	cache *tileCache
	body  *body // of the last site, and nil unless a tile has been begun

	first, last uint64 // the addresses that the tile has so far
	cells       [pageSize / cellSpan]cell
	spilt       []spot
	scopes      []scope

	// For each call of the body, its latest scope, and for each scope the one
	// before. They count on from tile to tile, which spares clearing them.
	latest             []uint64
	earlier            [maxScopes + 1]uint64
	tileBase, bodyBase uint64
}

// maxGap is the longest hole in a tile, which covers the padding after a function.
const maxGap = 64

// add tiles the part of s from addr up to last, and reports whether all fitted.
func (b *tiler) add(w *work, s *site, addr, last uint64) bool {
	for {
		if b.body != nil && (addr-b.last > maxGap || addr>>pageBits != b.first>>pageBits) {
			b.finish()
		}
		isNew := b.body == nil
		if isNew {
			if !b.cache.hasRoom(addr) {
				return false
			}
			b.first = addr
			b.cells[addr%pageSize/cellSpan] = cell{spill: uint32(len(b.spilt))}
		} else if addr-1 > b.last {
			b.put(0, b.last+1, addr-1)
		}
		end := min(last, addr|(pageSize-1))
		switch full := b.addWithinPage(w, s, addr, end); {
		case full && isNew && b.last == addr-1: // not even the first address fits
			if len(b.scopes) == maxScopes { // else a read failed
				s.body.tooDeep.Store(true)
			}
			b.discard()
			return false
		case full:
			addr = b.last + 1
			b.finish()
		case end == last:
			return true
		default:
			addr = end + 1
		}
	}
}

// addWithinPage reports whether it stopped early, for want of a spot.
func (b *tiler) addWithinPage(w *work, s *site, addr, last uint64) (full bool) {
	if b.last = addr - 1; b.body != s.body {
		b.body, b.bodyBase = s.body, b.tileBase+uint64(len(b.scopes))
		if more := len(s.body.calls) + 1 - len(b.latest); more > 0 {
			b.latest = append(b.latest, make([]uint64, more)...)
		}
	}
	s.advance(addr)
	rows, runs := s.rows, s.runs
	for {
		at := b.spot(w, s.among, rows[0].value, runs[0].value)
		if at == 0 {
			return true
		}
		rowLast, runLast := lastOf(rows, s.rowBase), lastOf(runs, s.runBase)
		end := min(rowLast, runLast, last)
		if b.put(at, addr, end); end == last {
			s.rows, s.runs = rows, runs
			return false
		}
		if addr = end + 1; end == rowLast {
			rows = rows[1:]
		}
		if end == runLast {
			runs = runs[1:]
		}
	}
}

// spot returns 0 if the scopes that it takes do not fit, or a name cannot be read.
func (b *tiler) spot(w *work, f *functionTable, at position, within uint32) spot {
	high, path := at.high(), pathOf(b.body.paths, at.file)
	const maxLookBack = 32 // a scope that is not found is only listed again
	for n, left := b.latest[within], maxLookBack; n > b.bodyBase && left > 0; n, left = b.earlier[n-b.tileBase], left-1 {
		if number := uint32(n - b.tileBase); b.scopes[number-1].high == high && b.scopes[number-1].path == path {
			return at.within(number)
		}
	}
	s := scope{high: high, path: path, label: b.body.label}
	if within != 0 {
		c := &b.body.calls[within-1]
		var err error
		if s.label, err = f.nameCall(w, c); err != nil {
			return 0
		}
		if s.caller = b.spot(w, f, c.from, c.caller); s.caller == 0 {
			return 0
		}
	}
	if len(b.scopes) == maxScopes {
		return 0
	}
	b.scopes = append(b.scopes, s)
	number := uint32(len(b.scopes))
	b.earlier[number], b.latest[within] = b.latest[within], b.tileBase+uint64(number)
	return at.within(number)
}

// put gives a spot to the addresses from first, which follows the last so far.
func (b *tiler) put(at spot, first, last uint64) {
	b.last, first, last = last, first%pageSize, last%pageSize
	if first%cellSpan != 0 {
		c := &b.cells[first/cellSpan]
		c.starts |= 1 << (first % cellSpan)
		if n := bits.OnesCount64(c.starts); n < len(c.spots) {
			c.spots[n] = at
		} else {
			b.spilt = append(b.spilt, at)
		}
	}
	for i := (first + cellSpan - 1) / cellSpan; i <= last/cellSpan; i++ {
		c := &b.cells[i]
		c.starts, c.spill, c.spots[0] = 0, uint32(len(b.spilt)), at
	}
}

// finish publishes the tile that has been begun, if any.
func (b *tiler) finish() {
	if b.body != nil {
		b.cache.add(&tile{
			first: b.first, size: b.last - b.first + 1,
			cells:  slices.Clone(b.cells[b.first%pageSize/cellSpan : b.last%pageSize/cellSpan+1]),
			scopes: slices.Clone(b.scopes), spilt: slices.Clone(b.spilt),
		})
	}
	b.discard()
}

// discard forgets the tile that has been begun, if any.
func (b *tiler) discard() {
	b.tileBase += uint64(len(b.scopes))
	b.body, b.scopes, b.spilt = nil, b.scopes[:0], b.spilt[:0]
}
