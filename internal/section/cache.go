package section

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
)

const (
	// Blocks are small, since a few lookups keep one for each name. A little under
	// 1 KiB lets a block and its overlap mostly fit one size class of the allocator.
	blockSize = 1024 - 128
	wordSize  = 8
)

// A Cache serves scattered small reads, of strings or of numbers, from blocks
// that it loads on first need and keeps. Strings are parts of those blocks,
// so they cost no allocation and outlive the file. Reads take no lock.
type Cache struct {
	*Section
	reach  uint64 // how much of the section the table of blocks covers
	blocks func() []atomic.Pointer[block]
	loaded atomic.Uint64
	whole  atomic.Pointer[block]
	meter  *meter.Meter
}

type block struct {
	text string
	// ended is how much of text lies up to its last NUL. Knowing it spares
	// searching a long string without an end again and again.
	ended int
}

func newBlock(data []byte) *block {
	return &block{text: string(data), ended: bytes.LastIndexByte(data, 0) + 1}
}

func (b *block) from(offset uint64) block {
	return block{text: b.text[offset:], ended: max(b.ended-int(offset), 0)}
}

var scratch = sync.Pool{New: func() any { return new(Window) }}

// NewCache returns an empty cache of s.
func NewCache(s *Section) *Cache {
	c := &Cache{Section: s, reach: min(s.Size, maxCached, 16*uint64(s.Account.MemoryLimit()))}
	c.blocks = sync.OnceValue(func() []atomic.Pointer[block] {
		blocks := make([]atomic.Pointer[block], c.reach/blockSize+1)
		c.meter.Add(meter.Slice(blocks))
		return blocks
	})
	return c
}

// Metered makes a new cache count its memory in m, and returns it.
func (c *Cache) Metered(m *meter.Meter) *Cache {
	c.meter = m
	return c
}

// maxCached bounds the table of blocks, whatever size a section claims.
const maxCached = 16 << 30

// String returns the NUL-terminated string at offset.
func (c *Cache) String(offset uint64) (string, error) {
	return c.StringContext(context.Background(), offset)
}

// StringContext is like String, and reads only until ctx ends.
func (c *Cache) StringContext(ctx context.Context, offset uint64) (string, error) {
	rest, err := c.from(ctx, offset)
	if err != nil {
		return "", err
	}
	n := strings.IndexByte(rest.text[:rest.ended], 0)
	if n < 0 {
		return "", c.Damage(offset, "a string has no end")
	}
	return rest.text[:n], nil
}

// Uint returns the number of size bytes, at most 8, at offset.
func (c *Cache) Uint(offset uint64, size int, bigEndian bool) (uint64, error) {
	return c.UintContext(context.Background(), offset, size, bigEndian)
}

// UintContext is like Uint, and reads only until ctx ends.
func (c *Cache) UintContext(ctx context.Context, offset uint64, size int, bigEndian bool) (uint64, error) {
	rest, err := c.from(ctx, offset)
	if err != nil {
		return 0, err
	}
	var word [wordSize]byte
	if copy(word[:], rest.text) < size {
		return 0, c.Damage(offset, "a number runs past the end")
	}
	r := cursor.Cursor{Data: word[:], BigEndian: bigEndian}
	return r.Uint(size), nil
}

// from returns enough bytes from offset on for the string or number there.
func (c *Cache) from(ctx context.Context, offset uint64) (block, error) {
	if end := min(c.Size, maxCached); offset >= end {
		return block{}, c.Damage(offset, "a reference points past the end at %#x", end)
	}
	if offset >= c.reach {
		return block{}, Exceeded(c.Name, offset, c.Account.OutOfMemory())
	}
	slot := &c.blocks()[offset/blockSize]
	b := slot.Load()
	if b == nil {
		var err error
		if b, err = c.load(ctx, offset-offset%blockSize); err != nil {
			return block{}, err
		}
		slot.Store(b)
	}
	return b.from(offset % blockSize), nil
}

// load reads the block at start, and on to the first NUL a word past its end.
func (c *Cache) load(ctx context.Context, start uint64) (b *block, err error) {
	// Blocks within one huge string would each hold the rest of it.
	if c.loaded.Load() > 2*c.Size {
		return c.shareWhole(ctx, start)
	}
	if err := c.Account.Fits(blockSize); err != nil {
		return nil, Exceeded(c.Name, start, err)
	}
	w := scratch.Get().(*Window)
	w.Context = ctx
	defer func() {
		w.Context = nil
		scratch.Put(w)
	}()
	const least = blockSize + wordSize
	err = w.Parse(c.Section, start, c.Size, blockSize+512, func(data []byte) bool {
		if n := bytes.IndexByte(data[min(least, len(data)):], 0); n >= 0 {
			data = data[:least+n+1]
		} else if start+uint64(len(data)) < c.Size {
			return false
		}
		b = newBlock(data)
		c.loaded.Add(uint64(len(data)))
		c.meter.Add(len(data), len(data)/16) // as the allocator rounds it
		return true
	})
	return b, err
}

func (c *Cache) shareWhole(ctx context.Context, start uint64) (*block, error) {
	if c.whole.Load() == nil {
		w := Window{Context: ctx}
		data, err := w.Read(c.Section, 0, c.Size, c.Size)
		if err != nil {
			return nil, err
		}
		if c.whole.CompareAndSwap(nil, newBlock(data)) {
			c.meter.Add(len(data))
		}
	}
	return new(c.whole.Load().from(start)), nil
}
