package dwarfidx

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

// A tile holds the answers for up to a page of code, arranged so that a warm lookup
// makes no search and waits for few cache lines. Locating a span waits for a dozen.
//
//	address ── page ──> slot ──> tile ──> tile ──> nil
//	   │                          │
//	   └─ 64 bytes ──> cell ◄─────┘ cells
//	                    starts     0 0 1 0 0 0 1 0 1 0 ...   a bit for each byte
//	                    positions  [p0] [p1] [p2] [p3]       chosen by counting the bits
//	                                      │                  up to the address
//	                   packedPos   | frame:10 | line:12 | column:10 |
//	                                   │
//	                   tileFrame   subprogram, path, high bits, caller ──> packedPos ...
//
// Subprograms and paths are numbers in the index's internTable, so that only the
// tile's header holds pointers. Package pclntab has a table of the same kind, but
// with narrower cells and no columns, since it keeps one for each function.
type tile struct {
	first, size uint64
	next        *tile  // in its slot of the cache
	cells       []cell // from the one that holds first
	frames      []tileFrame
	overflow    []packedPos
}

const cellSpan = 64

// A cell has the positions of cellSpan bytes of code, in one cache line.
type cell struct {
	starts     uint64 // a bit for each byte but the first at which a position starts
	overflowAt uint32 // where the positions that do not fit go on
	positions  [13]packedPos
}

// A packedPos is a position in 32 bits: the number of a tileFrame, counted from 1,
// and the low bits of a line and a column. It is 0 for code that the tile leaves out.
type packedPos uint32

const (
	lineBits      = 12
	columnBits    = 10
	frameShift    = lineBits + columnBits
	maxTileFrames = 1<<(32-frameShift) - 1
)

// A tileFrame is the part of a function, or of one call inlined into it, that has
// one file and the same high bits in its lines and columns. Most need only one.
type tileFrame struct {
	high             uint32 // | the high 20 bits of the line | the high bits of the column |
	subprogram, path uint32
	caller           packedPos // 0 for the function itself
}

func (p position) high() uint32 { return p.line>>lineBits<<lineBits | uint32(p.column)>>columnBits }

// sharesFrame reports whether two positions differ only in what a packedPos holds.
func (p position) sharesFrame(other position) bool {
	return (p.line^other.line)>>lineBits|uint32(p.column^other.column)>>columnBits|uint32(p.file^other.file) == 0
}

func (p position) within(tileFrame uint32) packedPos {
	return packedPos(tileFrame<<frameShift | p.line%(1<<lineBits)<<columnBits | uint32(p.column)%(1<<columnBits))
}

func (t *tile) at(addr uint64) packedPos {
	c := &t.cells[addr/cellSpan-t.first/cellSpan]
	// Frames are in order of address. Reading the likely one and the first, which is
	// mostly the function's own, fetches them while the cell is on its way. Go has no
	// prefetch, and KeepAlive keeps the compiler from dropping the reads.
	likely := uint32(addr-t.first) * uint32(len(t.frames)) / uint32(t.size)
	runtime.KeepAlive(t.frames[likely].subprogram + t.frames[0].subprogram)
	n := bits.OnesCount64(c.starts << (cellSpan - 1 - addr%cellSpan))
	if n < len(c.positions) {
		return c.positions[n]
	}
	return t.overflow[int(c.overflowAt)+n-len(c.positions)]
}

func (t *tile) appendFrames(dst []symbolize.Frame, g *internTable, at packedPos) []symbolize.Frame {
	subprograms, paths := g.subprograms.all(), g.paths.all()
	for innermost := len(dst); ; {
		s := &t.frames[at>>frameShift-1]
		l := &subprograms[s.subprogram]
		// Filling the frame in place is much faster than copying one there.
		dst = slices.Grow(dst, 1)[:len(dst)+1]
		f := &dst[len(dst)-1]
		f.Function, f.StartLine, f.File = l.name, l.line, paths[s.path]
		f.Line = lineNumber(s.high>>lineBits<<lineBits | uint32(at>>columnBits)%(1<<lineBits))
		f.Column = int(s.high%(1<<lineBits)<<columnBits | uint32(at)%(1<<columnBits))
		f.Inlined, f.Source = s.caller != 0, Source
		at = s.caller
		if at == 0 {
			for i := innermost; i < len(dst); i++ {
				dst[i].Entry = l.entry
			}
			return dst
		}
	}
}

// A tileCache holds a list of tiles for each page of addresses. It only speeds
// lookups up, so a tile that finds no room is simply not kept.
type tileCache struct {
	size      uint64 // of the code, roughly
	slots     atomic.Pointer[[]atomic.Pointer[tile]]
	allocated sync.Once
	rent      []atomic.Uint32 // for each region
	memory    meter.Meter
}

const (
	pageBits        = 11
	pageSize        = 1 << pageBits
	maxSlots        = 1 << 19
	maxTilesPerSlot = 256
	maxTileSize     = 32 << 10
)

// find returns the tile and the position for addr, or else nil.
func (c *tileCache) find(addr uint64) (*tile, packedPos) {
	for t := c.firstAt(addr); t != nil; t = t.next {
		if addr-t.first < t.size {
			if at := t.at(addr); at != 0 {
				return t, at
			}
		}
	}
	return nil, 0
}

func (c *tileCache) firstAt(addr uint64) *tile {
	if slots := c.slots.Load(); slots != nil {
		return slotOf(*slots, addr).Load()
	}
	return nil
}

func slotOf(slots []atomic.Pointer[tile], addr uint64) *atomic.Pointer[tile] {
	return &slots[addr>>pageBits&uint64(len(slots)-1)]
}

func (c *tileCache) countAt(addr uint64) (count int) {
	for t := c.firstAt(addr); t != nil; t = t.next {
		count++
	}
	return count
}

func (c *tileCache) hasRoom(addr uint64) bool {
	return c.countAt(addr) < maxTilesPerSlot && c.memory.Account.Fits(maxTileSize) == nil
}

// add puts t first in its slot, and drops the small tiles before it that it replaces.
func (c *tileCache) add(t *tile) {
	c.allocate()
	slot := slotOf(*c.slots.Load(), t.first)
	for {
		old, freed := slot.Load(), 0
		for t.next = old; t.next != nil && t.covers(t.next); t.next = t.next.next {
			freed += t.next.memory()
		}
		if slot.CompareAndSwap(old, t) {
			c.memory.Add(t.memory() - freed)
			return
		}
	}
}

func (t *tile) covers(other *tile) bool {
	return other.size <= cellSpan && other.size < t.size && other.first-t.first <= t.size-other.size
}

func (t *tile) memory() int {
	return meter.Of[tile]() + meter.Slice(t.cells) + meter.Slice(t.frames) + meter.Slice(t.overflow)
}

func (c *tileCache) allocate() {
	c.allocated.Do(func() {
		slots := make([]atomic.Pointer[tile], 1<<bits.Len64(min(c.size>>pageBits, maxSlots-1, uint64(c.memory.Account.MemoryLimit()/256))))
		c.rent = make([]atomic.Uint32, len(slots)*pageSize/regionSize+1)
		c.memory.Add(meter.Slice(slots), meter.Slice(c.rent))
		c.slots.Store(&slots)
	})
}

// payRent returns what the region of addr has been paid in all.
func (c *tileCache) payRent(addr uint64, rent uint32) uint32 {
	c.allocate()
	return c.rent[addr/regionSize%uint64(len(c.rent))].Add(rent)
}
