package breakpad

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"sort"
)

// none stands for a missing index or ID.
const none = -1

// A span gives a value to the keys from start up to but not including end.
type span[T any] struct {
	start, end uint64
	offset     int64 // of the record that says so
	value      T
}

type spans[T any] []span[T]

func (s spans[T]) sort() {
	slices.SortFunc(s, func(a, b span[T]) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.offset, b.offset))
	})
}

// disjoint sorts s, and drops the spans that are empty or overlap an earlier one.
func (s spans[T]) disjoint() spans[T] {
	s.sort()
	kept := s[:0]
	for _, next := range s {
		if next.start < next.end && (len(kept) == 0 || kept[len(kept)-1].end <= next.start) {
			kept = append(kept, next)
		}
	}
	return kept
}

// after returns the index of the first span that starts above key.
func (s spans[T]) after(key uint64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].start > key })
}

// find returns the index of the span that has key, or none, and up to which key
// that holds. The spans are disjoint.
func (s spans[T]) find(key uint64) (i int, until uint64) {
	i = s.after(key)
	switch {
	case i > 0 && key < s[i-1].end:
		return i - 1, s[i-1].end
	case i < len(s):
		return none, s[i].start
	}
	return none, math.MaxUint64
}

func (s spans[T]) memory() int64 { return sizeOf[span[T]](cap(s)) }

// sizeOf returns the bytes that n values of type T take.
func sizeOf[T any](n int) int64 { return int64(n) * int64(reflect.TypeFor[T]().Size()) }
