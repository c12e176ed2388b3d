package dwarfidx

import (
	"math/bits"
	"slices"
)

// A tiler makes tiles of sites that come in rising order. It is scratch.
type tiler struct {
	cache *tileCache
	tree  *inlineTree // of the last site, and nil unless a tile has been begun

	first, last uint64                      // the addresses that the tile has so far
	starts      [pageSize / cellSpan]uint64 // a bit for each byte at which a position starts
	positions   [pageSize]packedPos
	count       uint32 // of positions
	overflow    []packedPos
	frames      []tileFrame

	// For each call of the body, its latest scope, and for each scope the one
	// before. They count on from tile to tile, which spares clearing them.
	latest             []uint64
	earlier            [maxTileFrames + 1]uint64
	tileBase, treeBase uint64
}

// maxGap is the longest hole in a tile, which covers the padding after a function.
const maxGap = 64

// add tiles the part of s from addr up to last, and reports whether all fitted.
func (b *tiler) add(w *work, s *codeSpan, addr, last uint64) bool {
	for {
		if b.tree != nil && (addr-b.last > maxGap || addr>>pageBits != b.first>>pageBits) {
			b.finish()
		}
		isNew := b.tree == nil
		if isNew {
			if !b.cache.hasRoom(addr) {
				return false
			}
			b.first = addr
		} else if addr-1 > b.last {
			b.begin(0, b.last+1)
		}
		end := min(last, addr|(pageSize-1))
		switch full := b.addWithinPage(w, s, addr, end); {
		case full && isNew && b.last == addr-1: // not even the first address fits
			if len(b.frames) == maxTileFrames { // else a read failed
				s.tree.tooDeep.Store(true)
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
func (b *tiler) addWithinPage(w *work, s *codeSpan, addr, last uint64) (full bool) {
	b.last = addr - 1
	if b.tree != s.tree {
		b.tree, b.treeBase = s.tree, b.tileBase+uint64(len(b.frames))
		if more := len(s.tree.calls) + 1 - len(b.latest); more > 0 {
			b.latest = append(b.latest, make([]uint64, more)...)
		}
	}
	s.advance(addr)
	rows, inlines := s.rows, s.inlines
	for {
		// Each round takes the rows that share a tile frame.
		like := rows[0].value
		at := b.pack(w, s, like, inlines[0].value)
		if at == 0 {
			return true
		}
		inlineLast := lastOf(inlines, s.inlineBase)
		end, frame := min(inlineLast, last), uint32(at>>frameShift)
		b.begin(at, addr)
		next, limit := 1, end-s.rowBase
		for ; next < len(rows) && uint64(rows[next].offset) <= limit; next++ {
			r := &rows[next]
			if !r.value.sharesFrame(like) {
				end = s.rowBase + uint64(r.offset) - 1
				break
			}
			b.begin(r.value.within(frame), s.rowBase+uint64(r.offset))
		}
		b.last, rows = end, rows[next-1:]
		if end == last {
			return false
		}
		addr = end + 1
		if end == lastOf(rows, s.rowBase) {
			rows = rows[1:]
		}
		if end == inlineLast {
			inlines = inlines[1:]
		}
	}
}

// spot returns 0 if the frames that it takes do not fit, or a name cannot be read.
func (b *tiler) pack(w *work, code *codeSpan, at position, within uint32) packedPos {
	path, err := code.files.path(w, at.file)
	if err != nil {
		return 0
	}
	high := at.high()
	const maxLookBack = 32 // a scope that is not found is only listed again
	for n, left := b.latest[within], maxLookBack; n > b.treeBase && left > 0; n, left = b.earlier[n-b.tileBase], left-1 {
		if number := uint32(n - b.tileBase); b.frames[number-1].high == high && b.frames[number-1].path == path {
			return at.within(number)
		}
	}
	s := tileFrame{high: high, path: path, subprogram: b.tree.subprogram}
	if within != 0 {
		c := &b.tree.calls[within-1]
		if s.subprogram, err = code.functions.nameCall(w, c); err != nil {
			return 0
		}
		if s.caller = b.pack(w, code, c.from, c.caller); s.caller == 0 {
			return 0
		}
	}
	if len(b.frames) == maxTileFrames {
		return 0
	}
	b.frames = append(b.frames, s)
	number := uint32(len(b.frames))
	b.earlier[number], b.latest[within] = b.latest[within], b.tileBase+uint64(number)
	return at.within(number)
}

// begin gives a position to the code from addr on, which follows all so far.
func (b *tiler) begin(at packedPos, addr uint64) {
	b.starts[addr%pageSize/cellSpan] |= 1 << (addr % cellSpan)
	b.positions[b.count%pageSize] = at
	b.count++
}

// finish publishes the tile that has been begun, if any.
func (b *tiler) finish() {
	if b.tree == nil {
		return
	}
	starts := b.starts[b.first%pageSize/cellSpan : b.last%pageSize/cellSpan+1]
	t := &tile{first: b.first, size: b.last - b.first + 1, cells: make([]cell, len(starts)), frames: slices.Clone(b.frames)}
	taken := 0
	b.overflow = b.overflow[:0]
	for i, bitmap := range starts {
		// A cell's first position is the one in force at its first byte.
		c, first := &t.cells[i], max(taken+int(bitmap%2)-1, 0)
		taken += bits.OnesCount64(bitmap)
		c.starts, c.overflowAt = bitmap&^1, uint32(len(b.overflow))
		if i == 0 { // no lookup asks for the bytes before the tile
			c.starts = bitmap & (bitmap - 1)
		}
		own := b.positions[first:taken]
		b.overflow = append(b.overflow, own[copy(c.positions[:], own):]...)
	}
	t.overflow = append(t.overflow, b.overflow...)
	b.cache.add(t)
	b.discard()
}

// discard forgets the tile that has been begun, if any.
func (b *tiler) discard() {
	b.tileBase += uint64(len(b.frames))
	b.tree, b.frames, b.count = nil, b.frames[:0], 0
	clear(b.starts[:])
}
