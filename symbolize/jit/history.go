package jit

import (
	"fmt"
	"math/bits"
	"sort"

	"github.com/symkit/symkit/symbolize"
)

// ErrForgotten is the miss for a past time from which the map has dropped
// code. See [History].
var ErrForgotten = fmt.Errorf("%w: the map's history does not reach back that far", symbolize.ErrNotFound)

// A history holds code that has died or moved.
//
// It files each by its size, rounded down to a power of two, and its start in
// units of that. Two that share such a cell overlap, so they were never live
// together, and a search by time finds the one.
type history struct {
	limit   int
	cells   map[cell][]former // each in order of time
	order   []cell            // oldest first
	classes uint64            // a bit for each size that there has been
	// Nothing that was live at or after this time has been dropped.
	wholeSince uint64
	memory     int
}

// inCell is about how much more an entry takes here than in the tree.
const inCell = 70

type cell struct {
	class uint8
	place uint64
}

type former struct {
	entry
	start, until uint64
}

func (h *history) forgetBefore(time uint64) { h.wholeSince = max(h.wholeSince, time) }

func (h *history) add(start uint64, e *entry, now uint64) {
	if e.since == now { // no time can see it
		return
	}
	if h.limit <= 0 {
		h.forgetBefore(now)
		return
	}
	if h.cells == nil {
		h.cells = make(map[cell][]former)
	}
	if len(h.order) == h.limit {
		h.dropOldest()
	}
	h.memory += inCell + e.memory()
	class := uint8(bits.Len64(e.size) - 1)
	c := cell{class: class, place: start >> class}
	h.cells[c] = append(h.cells[c], former{entry: *e, start: start, until: now})
	h.order, h.classes = append(h.order, c), h.classes|1<<class
}

func (h *history) dropOldest() {
	c := h.order[0]
	h.order = h.order[1:]
	list := h.cells[c]
	h.forgetBefore(list[0].until)
	h.memory -= inCell + list[0].memory()
	list[0] = (former{})
	if len(list) == 1 {
		delete(h.cells, c)
	} else {
		h.cells[c] = list[1:]
	}
}

func (h *history) find(addr, time uint64) (uint64, entry, error) {
	for classes := h.classes; classes != 0; classes &= classes - 1 {
		class := uint8(bits.TrailingZeros64(classes))
		for back := range uint64(3) { // code is shorter than two cells
			list := h.cells[cell{class: class, place: addr>>class - back}]
			i := sort.Search(len(list), func(i int) bool { return list[i].until > time })
			if i < len(list) && list[i].since <= time && addr-list[i].start < list[i].size {
				return list[i].start, list[i].entry, nil
			}
		}
	}
	if time < h.wholeSince {
		return 0, entry{}, ErrForgotten
	}
	return 0, entry{}, symbolize.ErrNotFound
}
