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
		var want [][]int
		copies := make([][]int, len(sizes))
		for i, size := range sizes {
			// Sizes run from nothing to several chunks.
			items := slices.Repeat([]int{i + 1}, int(size)>>(4+i%12))
			want = append(want, items)
			s.Add(&copies[i], append(s.Scratch(), items...))
		}
		s.Flush()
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
		var kept []int
		for range 10000 {
			s.Add(&kept, append(s.Scratch(), 1, 2))
		}
	})
	if allocs > 60 {
		t.Errorf("10000 copies made %v allocations", allocs)
	}
}
