package mlpd

import (
	"slices"
	"sort"
)

// meanings records what each of the runtime's pointers stood for over time.
// The runtime reuses them once a domain or a dynamic method is freed.
type meanings[T comparable] struct {
	byPointer map[uint64][]meaning[T] // in order of time
	reused    bool
}

type meaning[T comparable] struct {
	since   uint64
	arrival int // how many the pointer had before this one was read
	value   T
}

// define reports whether the meaning is new.
func (m *meanings[T]) define(pointer, time uint64, value T) bool {
	list := m.byPointer[pointer]
	i := after(list, time)
	if i > 0 && list[i-1].value == value {
		return false
	}
	// Buffers lag by little. The bound keeps reversed input from taking quadratic time.
	const maxLag = 256
	if i < len(list)-maxLag {
		i = len(list) - maxLag
		time = list[i].since
	}
	if m.byPointer == nil {
		m.byPointer = map[uint64][]meaning[T]{}
	}
	m.byPointer[pointer] = slices.Insert(list, i, meaning[T]{time, len(list), value})
	m.reused = m.reused || len(list) > 0
	return true
}

func after[T comparable](list []meaning[T], time uint64) int {
	return sort.Search(len(list), func(i int) bool { return list[i].since > time })
}

// at returns the meaning at a time. The first also holds before its event,
// since Mono uses a class while it is still loading it.
func (m *meanings[T]) at(pointer, time uint64) (meaning[T], bool) {
	list := m.byPointer[pointer]
	if len(list) == 0 {
		return meaning[T]{}, false
	}
	return list[max(after(list, time)-1, 0)], true
}

// generation tells apart uses of a pointer that are known to differ in meaning.
// A pointer with no meaning yet has the generation of the first it will get.
func (m *meanings[T]) generation(pointer, time uint64) int {
	if !m.reused {
		return 0
	}
	found, _ := m.at(pointer, time)
	return found.arrival
}
