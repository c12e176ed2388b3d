package rangetab

import (
	"iter"
	"math"
	"slices"

	"github.com/symkit/symkit/internal/radix"
)

// A Rule says which of two overlapping ranges covers the addresses they share.
type Rule bool

const (
	// Innermost prefers the later start, then the earlier end, then the
	// smaller value.
	Innermost Rule = false
	// Greatest prefers the greater value.
	Greatest Rule = true
)

type interval struct {
	start, end uint64
	value      uint32
}

// A Builder collects ranges in any order. It keeps its memory for the next
// use, and the zero value is ready for the first.
type Builder struct {
	ranges   []interval
	sorted   []interval
	keys     []uint64
	open     []interval // a heap, with the winner first
	segments []Segment
	rule     Rule
	canvas   canvas
}

// Reset forgets all ranges.
func (b *Builder) Reset() { b.ranges = b.ranges[:0] }

// Grow makes room for n more ranges.
func (b *Builder) Grow(n int) { b.ranges = slices.Grow(b.ranges, n) }

// Len is the number of ranges added.
func (b *Builder) Len() int { return len(b.ranges) }

// Add gives value to the addresses from start up to end, if there are any.
func (b *Builder) Add(start, end uint64, value uint32) {
	if start < end {
		b.ranges = append(b.ranges, interval{start: start, end: end, value: value})
	}
}

// All yields the ranges in the order in which they were added.
func (b *Builder) All() iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		for _, r := range b.ranges {
			if !yield(r.piece()) {
				return
			}
		}
	}
}

// DeleteFunc forgets the ranges for which del returns true.
func (b *Builder) DeleteFunc(del func(Piece) bool) {
	b.ranges = slices.DeleteFunc(b.ranges, func(r interval) bool { return del(r.piece()) })
}

func (r interval) piece() Piece { return Piece{Start: r.start, End: r.end, Value: r.value} }

// Table returns the ranges as a table, under the rule [Innermost].
func (b *Builder) Table() Table { return b.TableBy(Innermost) }

// TableBy returns the ranges as a table, under the given rule.
func (b *Builder) TableBy(rule Rule) Table { return NewTable(slices.Clone(b.Flatten(rule))) }

// Flatten returns the ranges as segments in rising order, ending with a gap.
// They are valid until the builder's next use.
func (b *Builder) Flatten(rule Rule) []Segment {
	b.rule, b.open = rule, b.open[:0]
	b.segments = slices.Grow(b.segments[:0], 2*len(b.ranges))
	if rule == Greatest {
		if segments, ok := b.canvas.paint(b.segments, b.ranges); ok {
			return segments
		}
	}
	for _, r := range b.byStart() {
		b.closeUpTo(r.start)
		b.push(r)
		b.mark(r.start, b.open[0].value)
	}
	b.closeUpTo(math.MaxUint64)
	return b.segments
}

func (b *Builder) byStart() []interval {
	low, high, rising := uint64(math.MaxUint64), uint64(0), true
	for _, r := range b.ranges {
		rising = rising && r.start >= high
		low, high = min(low, r.start), max(high, r.start)
	}
	if rising {
		return b.ranges
	}
	b.keys, b.sorted = slices.Grow(b.keys[:0], len(b.ranges)), slices.Grow(b.sorted[:0], len(b.ranges))
	const indexBits = 9
	if len(b.ranges) > 1<<indexBits || (high-low)>>(64-indexBits) != 0 {
		for _, r := range b.ranges {
			b.keys = append(b.keys, r.start)
		}
		for _, i := range radix.Order(b.keys) {
			b.sorted = append(b.sorted, b.ranges[i])
		}
		return b.sorted
	}
	// Plain numbers sort several times faster than records do.
	for i, r := range b.ranges {
		b.keys = append(b.keys, (r.start-low)<<indexBits|uint64(i))
	}
	slices.Sort(b.keys)
	for _, key := range b.keys {
		b.sorted = append(b.sorted, b.ranges[key&(1<<indexBits-1)])
	}
	return b.sorted
}

// closeUpTo ends the winning ranges that end by addr. Those that they hid
// are dropped only when they come to the top.
func (b *Builder) closeUpTo(addr uint64) {
	for len(b.open) > 0 && b.open[0].end <= addr {
		end := b.open[0].end
		for len(b.open) > 0 && b.open[0].end <= end {
			b.pop()
		}
		if len(b.open) == 0 {
			b.mark(end, None)
		} else {
			b.mark(end, b.open[0].value)
		}
	}
}

// mark starts a segment, in place of an empty one and unless it would only
// continue the one before.
func (b *Builder) mark(start uint64, value uint32) {
	n := len(b.segments)
	if n > 0 && b.segments[n-1].Start == start {
		n--
	}
	b.segments = b.segments[:n]
	if n == 0 || b.segments[n-1].Value != value {
		b.segments = append(b.segments, Segment{Start: start, Value: value})
	}
}

func (b *Builder) beats(x, y *interval) bool {
	switch {
	case b.rule == Greatest:
		return x.value > y.value
	case x.start != y.start:
		return x.start > y.start
	case x.end != y.end:
		return x.end < y.end
	}
	return x.value < y.value
}

// push and pop stand in for container/heap, which would box every range.
func (b *Builder) push(r interval) {
	b.open = append(b.open, r)
	i := len(b.open) - 1
	for ; i > 0 && b.beats(&r, &b.open[(i-1)/2]); i = (i - 1) / 2 {
		b.open[i] = b.open[(i-1)/2]
	}
	b.open[i] = r
}

func (b *Builder) pop() {
	heap, n := b.open, len(b.open)-1
	i := 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && b.beats(&heap[child+1], &heap[child]) {
			child++
		}
		if !b.beats(&heap[child], &heap[n]) {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = heap[n]
	b.open = heap[:n]
}
