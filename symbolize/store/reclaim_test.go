package store

import (
	"runtime/debug"
	"testing"
)

func TestCollectsOnlyWhereItHelps(t *testing.T) {
	for name, c := range map[string]struct {
		heap heapState
		want bool
	}{
		"evicted modules pile up": {heapState{used: 150, live: 90}, true},
		"there is room":           {heapState{used: 130, live: 90}, false},
		"just collected":          {heapState{used: 150, live: 140}, false},
		"the program's own heap":  {heapState{used: 1900, live: 1000}, false},
		"the program has tuned":   {heapState{used: 150, live: 90, tuned: true}, false},
	} {
		if got := c.heap.wantsCollection(100); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestNoticesATunedCollector(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for _, c := range []struct {
		percent int
		limit   int64
		want    bool
	}{{100, 1<<63 - 1, false}, {-1, 1<<63 - 1, true}, {100, 1 << 40, true}} {
		debug.SetGCPercent(c.percent)
		debug.SetMemoryLimit(c.limit)
		if got := readHeap().tuned; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
