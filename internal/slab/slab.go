// Package slab carves many small slices out of a few large allocations.
package slab

// One kept slice pins its whole chunk, so chunks stay modest.
const maxChunk = 1024

// A Slab hands out slices whose capacity equals their length, so appending
// to one never reaches its neighbour. The zero value is ready to use.
type Slab[T any] struct {
	free  []T
	chunk int
}

// Copy returns a copy of items.
func (s *Slab[T]) Copy(items []T) []T {
	n := len(items)
	if n > len(s.free) {
		s.chunk = min(2*s.chunk+n, maxChunk)
		s.free = make([]T, max(n, s.chunk))
	}
	out := s.free[:n:n]
	s.free = s.free[n:]
	copy(out, items)
	return out
}
