package dwarfidx

import (
	"math/bits"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
)

// A tileCache holds a list of tiles for each page of addresses. It only speeds
// lookups up, so a tile that finds no room is simply not kept.
type tileCache struct {
	size   uint64 // of the code, roughly
	slots  atomic.Pointer[[]atomic.Pointer[tile]]
	misses atomic.Uint32 // lookups that set out to tile a function
	memory meter.Meter
}

const (
	pageBits        = 11
	pageSize        = 1 << pageBits
	maxSlots        = 1 << 19
	maxTilesPerSlot = 128
	maxTileSize     = 32 << 10
)

// find returns the tile and the spot for addr, or else nil.
func (c *tileCache) find(addr uint64) (*tile, spot) {
	for t := c.firstAt(addr); t != nil; t = t.next.Load() {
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

func (c *tileCache) hasRoom(addr uint64) bool {
	count := 0
	for t := c.firstAt(addr); t != nil; t = t.next.Load() {
		count++
	}
	return count < maxTilesPerSlot && c.memory.Account.Fits(maxTileSize) == nil
}

// add puts t last, since the tiles that are asked for first tend to be the
// ones that are asked for most.
func (c *tileCache) add(t *tile) {
	if c.slots.Load() == nil {
		slots := make([]atomic.Pointer[tile], 1<<bits.Len64(min(c.size>>pageBits, maxSlots-1, uint64(c.memory.Account.MemoryLimit()/256))))
		if c.slots.CompareAndSwap(nil, &slots) {
			c.memory.Add(meter.Slice(slots))
		}
	}
	link := slotOf(*c.slots.Load(), t.first)
	for range maxTilesPerSlot {
		if link.Load() == nil && link.CompareAndSwap(nil, t) {
			c.memory.Add(meter.Of[tile](), meter.Slice(t.cells), meter.Slice(t.scopes), meter.Slice(t.spilt))
			return
		}
		link = &link.Load().next
	}
}
