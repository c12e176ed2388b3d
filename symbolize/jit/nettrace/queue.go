package nettrace

import (
	"cmp"
	"container/heap"

	"github.com/symkit/symkit/internal/meter"
)

const maxQueued = 32 << 20 // bytes

// A queue puts events in order of time. A sample comes from another thread than
// the load of its code, and may stand before it in the file.
type queue struct {
	events eventHeap
	size   int
	apply  func(*event)
}

func (e *event) size() int { return meter.Of[event]() + len(e.payload) }

func (q *queue) add(e *event) {
	heap.Push(&q.events, e)
	q.size += e.size()
	for q.size > maxQueued {
		q.releaseOldest()
	}
}

// release applies the events up to and including time.
func (q *queue) release(time uint64) {
	for len(q.events) > 0 && q.events[0].time <= time {
		q.releaseOldest()
	}
}

func (q *queue) releaseOldest() {
	e := heap.Pop(&q.events).(*event)
	q.size -= e.size()
	q.apply(e)
}

type eventHeap []*event

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *eventHeap) Push(e any)   { *h = append(*h, e.(*event)) }

func (h eventHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].time, h[j].time), cmp.Compare(h[i].offset, h[j].offset)) < 0
}

func (h *eventHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
