// Package jit maps addresses to code that appears, moves and dies while it is
// being sampled.
//
// A program that hosts a JIT feeds a [Map] directly. The packages below this
// one feed it from what other runtimes write: perfmap, jitdump, v8log, etw,
// nettrace, mlpd and gdbjit.
package jit

import (
	"iter"
	"math"
	"sync"

	"github.com/symkit/symkit/symbolize"
)

// A Map is a [symbolize.Resolver] over the addresses of one process.
//
// All its methods are safe for concurrent use, and a lookup sees each change
// whole or not at all. Changes and lookups take logarithmic time, and a lookup
// allocates nothing.
type Map struct {
	source string

	mu      sync.RWMutex
	live    tree
	now     uint64
	history history
}

// An Option changes how a [Map] works.
type Option func(*config)

type config struct{ history int }

// History makes a map remember the last n times that code died or moved, for
// [Map.At]. Each takes about 150 bytes, and keeps its name and positions alive.
func History(n int) Option {
	return func(c *config) { c.history = n }
}

// New returns an empty map whose frames have the given source.
func New(source string, opts ...Option) *Map {
	var c config
	for _, opt := range opts {
		opt(&c)
	}
	return &Map{source: source, history: history{limit: c.history}}
}

// Add adds code, in order. Producers reuse addresses without notice, so each
// evicts all that it overlaps. Code of size 0 is ignored.
func (m *Map) Add(code ...Code) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(code) > 1 {
		code = code[m.putRun(code):]
	}
	if len(code) == 1 {
		m.put(code[0].Start, newEntry(&code[0]))
	}
}

// putRun adds the first code, and as many more as rise through the same gap in
// the same leaf, which need no search. It returns how many it took.
func (m *Map) putRun(code []Code) (n int) {
	var at cursor
	var free uint64
	if start, e := m.live.seek(&at, code[0].Start); e != nil {
		free = start + e.size
	}
	for end := at.nextKey(m.live.height); n < len(code); n++ {
		start, e := code[n].Start, newEntry(&code[n])
		if e.size == 0 || start < free || start+e.size > end {
			break
		}
		moves := at.leaf == nil || at.leaf.n == width
		e.since = m.now
		m.live.insert(&at, start, e)
		if moves {
			return n + 1
		}
		at.place, free = at.place+1, start+e.size
	}
	if n == 0 {
		m.put(code[0].Start, newEntry(&code[0]))
	}
	return max(n, 1)
}

func (m *Map) put(start uint64, e entry) {
	if e.size == 0 {
		return
	}
	e.since = m.now
	var at cursor
	for {
		other, o := m.live.seek(&at, start+e.size-1)
		if o == nil || other+o.size <= start {
			m.live.insert(&at, start, e)
			return
		}
		m.history.add(other, o, m.now)
		m.live.remove(&at)
	}
}

// take removes the code that starts at start.
func (m *Map) take(start uint64) (taken entry, ok bool) {
	var at cursor
	found, e := m.live.seek(&at, start)
	if e == nil || found != start {
		return entry{}, false
	}
	taken = *e
	m.history.add(start, e, m.now)
	m.live.remove(&at)
	return taken, true
}

// Move moves the code that starts at from, evicting as [Map.Add] does. It
// reports whether there was any: producers also move code that they never named.
func (m *Map) Move(from, to uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, ok := m.take(from)
	e.size = min(e.size, ^to)
	m.put(to, e)
	return ok
}

// Remove removes the code that starts at start, and reports whether there was any.
func (m *Map) Remove(start uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, ok := m.take(start)
	return ok
}

// Reset removes all code.
func (m *Map) Reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.history.limit <= 0 {
		m.history.forgetBefore(m.now)
	} else {
		for start, e := m.live.floor(math.MaxUint64); e != nil; start, e = m.live.floor(start - 1) {
			m.history.add(start, e, m.now)
			if start == 0 {
				break
			}
		}
	}
	m.live = tree{}
}

// Advance sets the time of the changes that follow, on the producer's clock.
// It starts at 0 and never goes back: an earlier time is ignored.
func (m *Map) Advance(time uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now = max(m.now, time)
}

// Resolve implements [symbolize.Resolver] for the map as it stands.
func (m *Map) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	return m.resolveAt(dst, addr, math.MaxUint64)
}

// At returns a resolver for the map as it stood after all the changes up to
// and including time, for samples that are symbolized later. Where it may have
// forgotten the answer, it gives [ErrForgotten].
func (m *Map) At(time uint64) symbolize.Resolver {
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		return m.resolveAt(dst, addr, time)
	})
}

func (m *Map) resolveAt(dst []symbolize.Frame, addr, time uint64) ([]symbolize.Frame, error) {
	start, e, err := m.find(addr, time)
	if err != nil {
		return dst, err
	}
	return e.appendFrames(dst, start, addr, m.source), nil // without the lock, since Detail may be slow
}

func (m *Map) find(addr, time uint64) (uint64, entry, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if start, e := m.live.floor(addr); e != nil && addr-start < e.size && e.since <= time {
		return start, *e, nil
	}
	if time >= m.now {
		return 0, entry{}, symbolize.ErrNotFound
	}
	return m.history.find(addr, time)
}

// Find returns the code that covers addr.
func (m *Map) Find(addr uint64) (Code, bool) {
	start, e, err := m.find(addr, math.MaxUint64)
	return e.code(start), err == nil
}

// Len returns how many functions are live.
func (m *Map) Len() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.live.len
}

// Memory implements [symbolize.MemoryReporter]. It leaves out each Detail.
func (m *Map) Memory() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return int64(m.live.memory + m.history.memory)
}

// All yields the live code in order of address. The map may change meanwhile,
// which may or may not be seen.
func (m *Map) All() iter.Seq[Code] {
	return func(yield func(Code) bool) {
		for from := uint64(0); ; {
			m.mu.RLock()
			start, e := m.live.ceiling(from)
			var code Code
			if e != nil {
				code = e.code(start)
			}
			m.mu.RUnlock()
			if e == nil || !yield(code) {
				return
			}
			from = start + code.Size
		}
	}
}
