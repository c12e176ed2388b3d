package dwarfidx

import (
	"math/bits"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

const (
	pageBits = 8
	pageSize = 1 << pageBits
)

// A tile is the part of a site within one page of addresses, arranged so that
// a lookup needs no search. Locating a site takes five binary searches, whose
// cache misses and mispredicted branches cost several times more.
type tile struct {
	first, size uint64
	next        atomic.Pointer[tile]
	body        *body
	rows        []row
	runs        []run
	rowStarts   marks
	runStarts   marks
}

// marks is a set of offsets into a page that can count its members quickly.
type marks struct {
	words  [pageSize / 64]uint64
	before [pageSize / 64]uint8 // members in earlier words
}

func (m *marks) add(offset uint8) { m.words[offset/64] |= 1 << (offset % 64) }

func (m *marks) seal() {
	for i, word := range m.words[:len(m.words)-1] {
		m.before[i+1] = m.before[i] + uint8(bits.OnesCount64(word))
	}
}

func (m *marks) countUpTo(offset uint8) int {
	return int(m.before[offset/64]) + bits.OnesCount64(m.words[offset/64]<<(63-offset%64))
}

// pagesAtOnce is how many neighbouring pages of a site get their tiles
// together. One more costs a tenth of locating the site again.
const pagesAtOnce = 8

// addTiles keeps tiles for the part of s around addr, and returns their size.
func (c *tileCache) addTiles(s site, addr uint64) int {
	const mask = pagesAtOnce*pageSize - 1
	first, last := max(s.First, addr&^mask), min(s.Last, addr|mask)
	tiles := make([]tile, last>>pageBits-first>>pageBits+1)
	for i := range tiles {
		t, end := &tiles[i], min(last, first|(pageSize-1))
		s.advance(first)
		t.first, t.size, t.body, t.rows, t.runs = first, end-first+1, s.body, s.rows, s.runs
		for ; len(s.rows) > 1 && uint64(s.rows[1].offset) <= end-s.rowBase; s.rows = s.rows[1:] {
			t.rowStarts.add(uint8(s.rowBase) + uint8(s.rows[1].offset))
		}
		for ; len(s.runs) > 1 && uint64(s.runs[1].offset) <= end-s.runBase; s.runs = s.runs[1:] {
			t.runStarts.add(uint8(s.runBase) + uint8(s.runs[1].offset))
		}
		t.rowStarts.seal()
		t.runStarts.seal()
		c.add(t)
		first = end + 1
	}
	return meter.Slice(tiles)
}

func (t *tile) appendFrames(dst []symbolize.Frame, addr uint64) []symbolize.Frame {
	row, run := t.rowStarts.countUpTo(uint8(addr)), t.runStarts.countUpTo(uint8(addr))
	return t.body.appendFrames(dst, t.rows[row].value, t.runs[run].value)
}

// A tileCache holds a list of tiles for each page. It only speeds lookups up,
// so a tile that finds no room is simply not kept.
type tileCache struct {
	size  uint64 // of the code, roughly
	slots atomic.Pointer[[]atomic.Pointer[tile]]
}

const (
	maxSlots        = 1 << 21
	maxTilesPerSlot = 32
)

// find returns the tile that holds addr, or else whether there is room for one.
func (c *tileCache) find(addr uint64) (t *tile, room bool) {
	slots := c.slots.Load()
	if slots == nil {
		return nil, true
	}
	count := 0
	for t := slotOf(*slots, addr).Load(); t != nil; t = t.next.Load() {
		if addr-t.first < t.size {
			return t, false
		}
		count++
	}
	return nil, count < maxTilesPerSlot
}

func (c *tileCache) slotMemory() int {
	if slots := c.slots.Load(); slots != nil {
		return meter.Slice(*slots)
	}
	return 0
}

func slotOf(slots []atomic.Pointer[tile], addr uint64) *atomic.Pointer[tile] {
	return &slots[addr>>pageBits&uint64(len(slots)-1)]
}

// add puts t last, since the tiles that are asked for first tend to be the
// ones that are asked for most.
func (c *tileCache) add(t *tile) {
	if c.slots.Load() == nil {
		count := 1 << bits.Len64(min(c.size>>pageBits, maxSlots-1))
		c.slots.CompareAndSwap(nil, new(make([]atomic.Pointer[tile], count)))
	}
	link := slotOf(*c.slots.Load(), t.first)
	for range maxTilesPerSlot {
		if link.Load() == nil && link.CompareAndSwap(nil, t) {
			return
		}
		link = &link.Load().next
	}
}
