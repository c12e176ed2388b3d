package dwarfidx

import (
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
)

// A subprogram is the part of a frame that depends on the function alone.
type subprogram struct {
	name  string
	line  int
	entry uint64 // unless it is the subprogram of inlined calls
}

// An internTable numbers the subprograms and paths of a whole index, with 0 for unknown.
// Most units use the same few, which thus stay in the processor's cache, and the
// tables that refer to them hold no pointers.
type internTable struct {
	subprograms list[subprogram]
	paths       list[string]
	memory      meter.Meter

	mu                sync.Mutex
	subprogramNumbers map[subprogramKey]uint32
	pathNumbers       map[string]uint32
}

// A list only grows, and is read without a lock.
type list[T any] struct {
	room  atomic.Pointer[[]T]
	count uint32
}

// all has every item whose number the caller has seen so far.
func (l *list[T]) all() []T { return *l.room.Load() }

func (l *list[T]) add(item T, memory *meter.Meter) uint32 {
	var room []T
	if l.count > 0 {
		room = l.all()
	}
	if int(l.count) == len(room) {
		grown := make([]T, max(4*len(room), 16))
		memory.Add(meter.Slice(grown) - meter.Slice(room))
		copy(grown, room)
		l.room.Store(&grown)
		room = grown
	}
	room[l.count] = item
	l.count++
	return l.count - 1
}

func (g *internTable) init() {
	g.subprograms.add(subprogram{}, &g.memory)
	g.paths.add("", &g.memory)
	g.subprogramNumbers, g.pathNumbers = make(map[subprogramKey]uint32), make(map[string]uint32)
}

// A subprogramKey is the same for subprograms that are known to be equal. The key 0
// matches none.
type subprogramKey uint64

// find returns the number of the subprogram with that key, or 0.
func (g *internTable) find(key subprogramKey) uint32 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.subprogramNumbers[key]
}

func (g *internTable) add(l subprogram, key subprogramKey) uint32 {
	g.mu.Lock()
	defer g.mu.Unlock()
	number := g.subprograms.add(l, &g.memory)
	if key != 0 {
		g.subprogramNumbers[key] = number
		g.memory.Add(meter.MapEntry / 2)
	}
	return number
}

func (g *internTable) path(text []byte) uint32 {
	g.mu.Lock()
	defer g.mu.Unlock()
	number, known := g.pathNumbers[string(text)]
	if !known {
		path := string(text)
		number = g.paths.add(path, &g.memory)
		g.pathNumbers[path] = number
		g.memory.Add(meter.MapEntry, len(path))
	}
	return number
}
