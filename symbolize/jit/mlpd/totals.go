package mlpd

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

// A Sample counts the samples at one address with one stack.
type Sample struct {
	Count uint64
	Addr  uint64

	// Stack is innermost first, and may be empty. A method that the file never
	// names has no Function.
	Stack []symbolize.Frame

	// Native says that Addr is in no known compiled code, so that Stack holds
	// at most its managed callers. Guess is then the nearest exported symbol
	// that Mono found below it, if any, which is often another function.
	Native bool
	Guess  string
}

// A Total counts objects of one type.
type Total struct {
	Type         string // "" if the file never names it
	Count, Bytes uint64
}

// An Allocation counts the objects of one vtable that one stack allocated.
type Allocation struct {
	Total
	Stack []symbolize.Frame // as in a [Sample]; it may start with the profiler's wrappers
}

// A HeapShot is the live objects after one collection.
type HeapShot struct {
	Time     uint64  // as in an [Event]
	Complete bool    // its start and its end were both read
	Types    []Total // most bytes first
}

// Samples returns the samples so far, the most frequent first.
func (p *Profile) Samples() []Sample {
	p.mu.RLock()
	defer p.mu.RUnlock()
	starts := slices.Sorted(maps.Keys(p.symbols))
	samples := make([]Sample, 0, len(p.samples.all))
	for _, t := range p.samples.all {
		s := Sample{Count: t.count, Addr: t.subject, Stack: p.frames(t)}
		switch code := p.sampledCode(t); {
		case code.entry == 0:
			s.Native, s.Guess = true, p.guess(starts, s.Addr)
		case len(s.Stack) > 0 && s.Stack[0].Entry == code.entry:
			// The stack knows best which of the generics that share this code ran.
		case len(s.Stack) > 0 && s.Stack[0].Function == code.name:
		default:
			s.Stack = slices.Insert(s.Stack, 0, code.frame())
		}
		samples = append(samples, s)
	}
	slices.SortStableFunc(samples, func(a, b Sample) int { return cmp.Compare(b.Count, a.Count) })
	return samples
}

// sampledCode looks a sample's address up again, now that more code is known.
func (p *Profile) sampledCode(t *tally) method {
	code, err := p.codeAt(t.subject, t.first)
	switch {
	case err == nil:
		return code
	case t.code.entry != 0 || errors.Is(err, jit.ErrForgotten):
		return t.code
	}
	// The map's clock never goes back, so it dates a lagging thread's code too late.
	found, ok := p.code.Find(t.subject)
	if !ok {
		return method{}
	}
	return method{found.Name, found.Start}
}

func (p *Profile) guess(starts []uint64, addr uint64) string {
	const reach = 64 << 10 // of a symbol without a size
	i, exact := slices.BinarySearch(starts, addr)
	if !exact {
		i--
	}
	if i < 0 {
		return ""
	}
	if s := p.symbols[starts[i]]; addr-starts[i] < cmp.Or(s.size, reach) {
		return s.name
	}
	return ""
}

// Allocations returns the allocations so far, the most bytes first.
func (p *Profile) Allocations() []Allocation {
	p.mu.RLock()
	defer p.mu.RUnlock()
	all := make([]Allocation, 0, len(p.allocations.all))
	for _, t := range p.allocations.all {
		all = append(all, Allocation{Total{p.typeName(t), t.count, t.bytes}, p.frames(t)})
	}
	slices.SortStableFunc(all, func(a, b Allocation) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return all
}

// HeapShots returns the heap shots so far, in order of time.
func (p *Profile) HeapShots() []HeapShot {
	p.mu.RLock()
	defer p.mu.RUnlock()
	shots := make([]HeapShot, 0, len(p.shots))
	for _, s := range p.shots {
		byType := map[string]Total{}
		for _, t := range s.objects.all {
			name := p.typeName(t)
			old := byType[name]
			byType[name] = Total{name, old.Count + t.count, sum(old.Bytes, t.bytes)}
		}
		types := slices.SortedFunc(maps.Values(byType), func(a, b Total) int {
			return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Type, b.Type))
		})
		shots = append(shots, HeapShot{s.time, s.started && s.ended, types})
	}
	slices.SortStableFunc(shots, func(a, b HeapShot) int { return cmp.Compare(a.Time, b.Time) })
	return shots
}

func (p *Profile) typeName(t *tally) string {
	class, ok := p.vtables.at(t.subject, t.first)
	if !ok {
		return ""
	}
	name, _ := p.classes.at(class.value, t.first)
	return name.value
}

func (p *Profile) frames(t *tally) []symbolize.Frame {
	frames := make([]symbolize.Frame, len(t.stack))
	for i, pointer := range t.stack {
		m, _ := p.methods.at(pointer, t.first)
		frames[i] = m.value.frame()
	}
	return frames
}
