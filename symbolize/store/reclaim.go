package store

import (
	"math"
	"runtime"
	"runtime/metrics"
	"sync"
)

// A reclaimer collects garbage when evicted modules have piled up.
//
// The collector lets the heap reach twice what it found live, and counts as
// live whatever was allocated while it ran. Under heavy eviction that comes to
// three times the budget.
type reclaimer struct {
	mu    sync.Mutex
	grown int64 // bytes, since the last look at the heap
}

// add notes that a module has grown. Others that grow wait for a collection to
// end, which keeps them from filling the heap meanwhile.
func (r *reclaimer) add(bytes, budget int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.grown += bytes
	if r.grown < max(budget/32, 1<<20) {
		return
	}
	r.grown = 0
	if readHeap().wantsCollection(float64(budget)) {
		runtime.GC()
	}
}

type heapState struct {
	used, live float64
	tuned      bool // the program has set GOGC or GOMEMLIMIT
}

func readHeap() heapState {
	s := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"},
	}
	metrics.Read(s)
	return heapState{
		used: float64(s[0].Value.Uint64()), live: float64(s[1].Value.Uint64()),
		tuned: s[2].Value.Uint64() != 100 || s[3].Value.Uint64() != math.MaxInt64,
	}
}

// wantsCollection leaves alone a program whose heap is mostly its own, where a
// collection would cost much and free little.
func (h heapState) wantsCollection(budget float64) bool {
	return !h.tuned && h.live < 2*budget && h.used > 1.4*budget && h.used-h.live > budget/4
}
