// Package slab carves many small slices out of a few large allocations.
package slab

import (
	"slices"
	"unsafe"
)

// One kept slice pins its whole chunk, so chunks stay modest.
const chunkItems = 1024

// A Slab collects slices in scratch, and then moves them out together.
//
// That is faster than filling new memory in place. The collector's write
// barrier reads before each store, and on an untouched page that costs two
// faults and an interrupt to every other core.
//
// The zero value is ready to use.
type Slab[T any] struct {
	scratch []T
	pending []pending[T]
}

type pending[T any] struct {
	to  *[]T
	end int
}

// Scratch returns the slice to append the next items to.
func (s *Slab[T]) Scratch() []T { return s.scratch }

// Add takes what Scratch returned with items appended, and sets *to to those
// items by the next Flush. Their capacity is their length, so appending to
// them never reaches a neighbour.
func (s *Slab[T]) Add(to *[]T, grown []T) {
	s.scratch, s.pending = grown, append(s.pending, pending[T]{to: to, end: len(grown)})
	if len(grown) >= chunkItems {
		s.Flush()
	}
}

// Flush hands out all that has been added.
func (s *Slab[T]) Flush() {
	chunk, start := slices.Clone(s.scratch), 0
	for _, p := range s.pending {
		*p.to, start = chunk[start:p.end:p.end], p.end
	}
	s.scratch, s.pending = s.scratch[:0], s.pending[:0]
}

// Fresh is make for a large slice with pointers that several cores will fill. It
// writes to each page before the collector can read it, for the reason given above.
func Fresh[T any](n int) []T {
	const pageSize = 4096
	items := make([]T, n)
	memory := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(items))), n*int(unsafe.Sizeof(items[0])))
	for i := 0; i < len(memory); i += pageSize {
		memory[i] = 0
	}
	return items
}
