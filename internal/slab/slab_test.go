package slab

import (
	"math/rand"
	"slices"
	"testing"
	"testing/quick"
)

func TestCopiesAreIndependent(t *testing.T) {
	property := func(sizes []uint16) bool {
		var s Slab[int]
		var copies, want [][]int
		for i, size := range sizes {
			// Sizes run from nothing to several chunks.
			items := slices.Repeat([]int{i + 1}, int(size)>>(4+i%12))
			want, copies = append(want, slices.Clone(items)), append(copies, s.Copy(items))
			clear(items)
		}
		for _, c := range copies {
			_ = append(c, -1)
		}
		return slices.EqualFunc(copies, want, slices.Equal)
	}
	if err := quick.Check(property, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestSmallCopiesShareAllocations(t *testing.T) {
	allocs := testing.AllocsPerRun(1, func() {
		var s Slab[int]
		for range 10000 {
			s.Copy([]int{1, 2})
		}
	})
	if allocs > 40 {
		t.Errorf("10000 copies made %v allocations", allocs)
	}
}
