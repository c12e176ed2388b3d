package inflate

import (
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/symkit/symkit/internal/budget"
)

// A cache holds spans of zlib sections, which can be inflated again.
//
// It starts with room for the spans near the latest reads, which is all that a
// batch or a crash's stack takes. Each span that has to be inflated a second time
// adds room for itself, so that scattered reads inflate a section twice at most.
//
// Nothing but its pool keeps a large cache alive. So it lasts while reads go on, and
// the collector frees it once two of its cycles have passed without any.
type cache struct {
	keeper sync.Pool
	held   *held

	mu    sync.Mutex
	spans map[spanKey][]byte
	order []spanKey // the oldest first
	room  int64
}

const startingRoom, smallCache = 8 << 20, 3 << 20

type spanKey struct {
	reader uint64
	index  int
}

// held counts the bytes of a cache. It is apart from its group, which would
// otherwise outlive its file for as long as the cache does.
type held struct {
	own     atomic.Int64
	total   *atomic.Int64 // of the group
	account *budget.Account
}

func (h *held) add(bytes int64) {
	h.own.Add(bytes)
	h.total.Add(bytes)
	h.account.Keep(bytes)
}

func (h *held) clear() { h.add(-h.own.Load()) }

// cache returns the group's cache, and counts that as a use.
func (g *Group) cache() *cache {
	g.mu.Lock()
	defer g.mu.Unlock()
	c := g.recent.Value()
	if c == nil {
		g.cached.CompareAndSwap(nil, new(atomic.Int64))
		c = &cache{spans: map[spanKey][]byte{}, room: startingRoom}
		c.held = &held{total: g.cached.Load(), account: g.Memory.Account.Spare()}
		runtime.AddCleanup(c, (*held).clear, c.held)
		g.recent = weak.Make(c)
	}
	g.small = nil
	if c.held.own.Load() <= smallCache {
		g.small = c
	}
	c.keeper.Get()
	c.keeper.Put(c)
	return c
}

// read copies from a span, and returns 0 if that is not there.
func (c *cache) read(key spanKey, p []byte, offset int) int {
	c.mu.Lock() // since a span's memory is reused once it is dropped
	defer c.mu.Unlock()
	if span := c.spans[key]; span != nil {
		return copy(p, span[offset:])
	}
	return 0
}

func (c *cache) hasRoom(size int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fits(size)
}

func (c *cache) fits(size int) bool {
	return c.held.own.Load()+int64(size) <= c.room && c.held.account.Fits(int64(size)) == nil
}

// grow adds room, and reports whether the budget has it too.
func (c *cache) grow(size int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.room += int64(size)
	return c.fits(size)
}

// buffer makes room for a span, and returns memory for it, that of an old one if it can.
func (c *cache) buffer(size int) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.order) > 0 && !c.fits(size) {
		old := c.spans[c.order[0]]
		delete(c.spans, c.order[0])
		c.order = c.order[1:]
		c.held.add(-int64(len(old)))
		if len(old) == size {
			return old[:0]
		}
	}
	return make([]byte, 0, size)
}

func (c *cache) add(key spanKey, span []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spans[key] == nil { // two reads may have inflated it at once
		c.spans[key], c.order = span, append(c.order, key)
		c.held.add(int64(len(span)))
	}
}

func (c *cache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.spans)
	c.order = nil
	c.held.clear()
}
