package dwarfidx

import (
	"errors"
	"math/bits"
	"slices"
)

// A tiler makes tiles of spans that come in rising order. It is scratch.
type tiler struct {
	cache *tileCache
	tree  *inlineTree // of the last span, and nil unless a tile has been begun

	first, last uint64                      // the addresses that the tile has so far
	starts      [pageSize / cellSpan]uint64 // a bit for each byte at which a position starts
	positions   [pageSize]packedPos
	count       uint32 // of positions
	overflow    []packedPos
	frames      []tileFrame

	// These link the frames of each inlined call, the latest first. Frames are numbered
	// across all tiles, so a number up to treeBase is stale, and nothing need be cleared.
	latest             []uint64
	earlier            [maxTileFrames + 1]uint64
	tileBase, treeBase uint64
}

// maxGap is the longest hole in a tile, which covers the padding after a function.
const maxGap = 64

// errTileFull means that a tile has no number left for a frame.
var errTileFull = errors.New("the tile is full")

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
		err := b.addWithinPage(w, s, addr, min(last, addr|(pageSize-1)))
		switch {
		case err != nil && isNew && b.last == addr-1: // not even the first address fits
			s.tree.tooDeep.CompareAndSwap(false, err == errTileFull)
			b.discard()
			return false
		case err == nil && b.last == last:
			return true
		}
		addr = b.last + 1
		b.finish()
	}
}

// addWithinPage leaves b.last at the last address that it could add.
func (b *tiler) addWithinPage(w *work, s *codeSpan, addr, last uint64) error {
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
		at, err := b.pack(w, s, like, inlines[0].value)
		if err != nil {
			return err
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
			return nil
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

// pack packs a position within an inlined call, and adds the frames that it takes.
func (b *tiler) pack(w *work, code *codeSpan, at position, within uint32) (packedPos, error) {
	path, err := code.files.path(w, at.file)
	if err != nil {
		return 0, err
	}
	high := at.high()
	const maxLookBack = 32 // a frame that is not found is only listed again
	for n, left := b.latest[within], maxLookBack; n > b.treeBase && left > 0; n, left = b.earlier[n-b.tileBase], left-1 {
		if number := uint32(n - b.tileBase); b.frames[number-1].high == high && b.frames[number-1].path == path {
			return at.within(number), nil
		}
	}
	s := tileFrame{high: high, path: path, subprogram: b.tree.subprogram}
	if within != 0 {
		c := &b.tree.calls[within-1]
		if s.subprogram, err = code.functions.nameCall(w, c); err != nil {
			return 0, err
		}
		if s.caller, err = b.pack(w, code, c.from, c.caller); err != nil {
			return 0, err
		}
	}
	if len(b.frames) == maxTileFrames {
		return 0, errTileFull
	}
	b.frames = append(b.frames, s)
	number := uint32(len(b.frames))
	b.earlier[number], b.latest[within] = b.latest[within], b.tileBase+uint64(number)
	return at.within(number), nil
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
