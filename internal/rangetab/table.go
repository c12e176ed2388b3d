// Package rangetab maps addresses to the ranges that cover them.
//
// Overlaps are settled once, when a [Builder] flattens its ranges into
// disjoint segments, so a lookup is one search and never a scan.
package rangetab

import (
	"iter"
	"math"
	"math/bits"

	"github.com/symkit/symkit/internal/meter"
)

// None is the value of the gaps between ranges.
const None = math.MaxUint32

// A Segment has one value from Start to the start of the next segment.
type Segment struct {
	Start uint64
	Value uint32
}

// A Table is an immutable, pointer-free map from address to value. The zero
// value is empty.
type Table struct {
	segments []Segment
	// buckets[i] counts the segments that start before the i-th of a run of
	// equal slices of the address space, which spares most of a search.
	buckets []uint32
	shift   uint8
}

const minBucketed = 64

// NewTable takes over segments, which rise strictly and end with a gap.
func NewTable(segments []Segment) Table {
	t := Table{segments: segments}
	if len(segments) < minBucketed {
		return t
	}
	base := segments[0].Start
	extent := segments[len(segments)-1].Start - base
	t.shift = uint8(bits.Len64(extent / uint64(len(segments)/2)))
	t.buckets = make([]uint32, extent>>t.shift+2)
	for _, s := range segments {
		t.buckets[(s.Start-base)>>t.shift+1]++
	}
	for i := 1; i < len(t.buckets); i++ {
		t.buckets[i] += t.buckets[i-1]
	}
	return t
}

// Memory returns the size of the table.
func (t *Table) Memory() int { return meter.Slice(t.segments) + meter.Slice(t.buckets) }

// Find returns the value at addr, or [None].
func (t *Table) Find(addr uint64) uint32 {
	if n := t.countUpTo(addr); n > 0 {
		return t.segments[n-1].Value
	}
	return None
}

// A Span is the addresses from First to Last, both included.
type Span struct{ First, Last uint64 }

// Everything is the whole address space.
var Everything = Span{Last: math.MaxUint64}

// Narrow is [Table.Find], and also shrinks span, which holds addr, to the
// addresses around it that have the same answer.
func (t *Table) Narrow(addr uint64, span *Span) uint32 {
	n := t.countUpTo(addr)
	if n < len(t.segments) {
		span.Last = min(span.Last, t.segments[n].Start-1)
	}
	if n == 0 {
		return None
	}
	span.First = max(span.First, t.segments[n-1].Start)
	return t.segments[n-1].Value
}

// Segments returns the table in rising order, gaps included. The last segment
// is a gap. The caller must not change them.
func (t *Table) Segments() []Segment { return t.segments }

// countUpTo returns how many segments start at or before addr.
func (t *Table) countUpTo(addr uint64) int {
	low, high := 0, len(t.segments)
	if t.buckets != nil && addr >= t.segments[0].Start {
		bucket := (addr - t.segments[0].Start) >> t.shift
		if bucket >= uint64(len(t.buckets)-1) {
			return high
		}
		low, high = int(t.buckets[bucket]), int(t.buckets[bucket+1])
	}
	for low < high {
		if mid := int(uint(low+high) >> 1); t.segments[mid].Start <= addr {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

// A Piece is the addresses from Start up to End, which have one value.
type Piece struct {
	Start, End uint64
	Value      uint32
}

// Within yields what the table has from start up to end, without the gaps.
func (t *Table) Within(start, end uint64) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		for i := max(t.countUpTo(start), 1); i < len(t.segments) && t.segments[i-1].Start < end; i++ {
			s := t.segments[i-1]
			if s.Value != None && !yield(Piece{Start: max(s.Start, start), End: min(t.segments[i].Start, end), Value: s.Value}) {
				return
			}
		}
	}
}
