package mlpd

import (
	"slices"

	"github.com/symkit/symkit/internal/meter"
)

// With the option "calls", Mono records entries and exits in place of the
// stacks of allocations. One thread's events are in order, so they replay.

// maxCallFrames is how many of the innermost calls an allocation gets.
const maxCallFrames = 128

// callCost is the memory of an open call, in a slice that has room to grow.
const callCost = 16

func (p *Profile) enter(e *Event) {
	if len(p.calls[e.Thread]) == 0 {
		p.room -= meter.MapEntry
	}
	p.calls[e.Thread] = append(p.calls[e.Thread], e.Method)
	p.room -= callCost
}

// leave also drops the calls whose own exits were not recorded.
func (p *Profile) leave(e *Event) {
	calls := p.calls[e.Thread]
	for i := len(calls) - 1; i >= max(len(calls)-maxCallFrames, 0); i-- {
		if calls[i] == e.Method {
			p.room += callCost * (len(calls) - i)
			p.calls[e.Thread] = calls[:i]
			if i == 0 {
				delete(p.calls, e.Thread)
				p.room += meter.MapEntry
			}
			return
		}
	}
}

// fillStack gives an event without a stack the open calls of its thread.
func (p *Profile) fillStack(e *Event) {
	if len(e.Stack) == 0 {
		calls := p.calls[e.Thread]
		e.Stack = append(e.Stack, calls[max(len(calls)-maxCallFrames, 0):]...)
		slices.Reverse(e.Stack)
	}
}
