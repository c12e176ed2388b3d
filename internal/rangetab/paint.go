package rangetab

import (
	"math"
	"math/bits"
	"slices"
)

// A canvas flattens ranges without sorting them, where each later one wins and
// they lie close together, as the inlined calls of a function do. It marks their
// bounds in a bitmap, and paints each range over the stretches between bounds.
type canvas struct {
	words  []canvasWord
	values []uint32 // of the stretch that starts at each bound

	// A function's cold part is far from the rest, so the bitmap leaves out one gap.
	low, gapStart, gapSize uint64
}

type canvasWord struct {
	bounds uint64
	before uint32
}

// Beyond these costs for each range, sorting is quicker.
const maxWordsPerRange, maxPaintPerRange = 16, 64

func (c *canvas) bit(addr uint64) uint64 {
	if addr > c.gapStart {
		addr -= c.gapSize
	}
	return addr - c.low
}

func (c *canvas) rank(addr uint64) int {
	bit := c.bit(addr)
	word := &c.words[bit/64]
	return int(word.before) + bits.OnesCount64(word.bounds&(1<<(bit%64)-1))
}

// fit sizes the bitmap, and reports whether painting suits the ranges.
func (c *canvas) fit(ranges []interval) bool {
	low, high, value := uint64(math.MaxUint64), uint64(0), uint32(0)
	for _, r := range ranges {
		if r.value < value {
			return false
		}
		low, high, value = min(low, r.start), max(high, r.end), r.value
	}
	middle, lowEnd, highStart := low+(high-low)/2, low, high
	for _, r := range ranges {
		if r.start <= middle {
			lowEnd = max(lowEnd, r.end)
		} else {
			highStart = min(highStart, r.start)
		}
	}
	c.low, c.gapStart, c.gapSize = low, lowEnd, 0
	if highStart > lowEnd {
		c.gapSize = highStart - lowEnd - 1
	}
	count := c.bit(high)/64 + 1
	if len(ranges) == 0 || count > maxWordsPerRange*uint64(len(ranges)) {
		return false
	}
	c.words = slices.Grow(c.words[:0], int(count))[:count]
	clear(c.words)
	return true
}

// paint appends the segments under the rule [Greatest], if the ranges suit it.
func (c *canvas) paint(segments []Segment, ranges []interval) (_ []Segment, ok bool) {
	if !c.fit(ranges) {
		return segments, false
	}
	for _, r := range ranges {
		start, end := c.bit(r.start), c.bit(r.end)
		c.words[start/64].bounds |= 1 << (start % 64)
		c.words[end/64].bounds |= 1 << (end % 64)
	}
	count := 0
	for i := range c.words {
		c.words[i].before = uint32(count)
		count += bits.OnesCount64(c.words[i].bounds)
	}
	c.values = slices.Grow(c.values[:0], count)[:count]
	fill(c.values, None)
	left := maxPaintPerRange * int64(len(ranges))
	for _, r := range ranges {
		stretches := c.values[c.rank(r.start):c.rank(r.end)]
		if left -= int64(len(stretches)); left < 0 {
			return segments, false
		}
		fill(stretches, r.value)
	}
	values, last := c.values, uint32(None)
	for i, word := range c.words {
		for bounds := word.bounds; bounds != 0; bounds, values = bounds&(bounds-1), values[1:] {
			addr := c.low + 64*uint64(i) + uint64(bits.TrailingZeros64(bounds))
			if addr > c.gapStart {
				addr += c.gapSize
			}
			if values[0] != last {
				last = values[0]
				segments = append(segments, Segment{Start: addr, Value: last})
			}
		}
	}
	return segments, true
}

func fill(values []uint32, value uint32) {
	for i := range values {
		values[i] = value
	}
}
