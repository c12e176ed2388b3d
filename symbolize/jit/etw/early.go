package etw

import "github.com/symkit/symkit/symbolize/jit"

// earlyCode is the code that only a rundown told of, and the span before the
// rundown in which it counts as loaded. It is no larger than the code that was
// live then.
type earlyCode struct {
	code        *jit.Map
	from, until uint64

	outdated bool // some of it has since died or moved
	diedAt   uint64
}

func (c *earlyCode) add(code jit.Code, time uint64) {
	if c.outdated { // a longer span would bring the dead back
		*c = earlyCode{from: c.diedAt}
	}
	if c.code == nil {
		c.code = jit.New(Source)
	}
	c.code.Add(code)
	c.until = time
}

// watch notes whether e ends any of the code.
func (c *earlyCode) watch(e *Event) {
	if c.code == nil || c.outdated {
		return
	}
	switch e.Kind {
	case KindAdd:
		c.outdated = e.Size > 0 && (c.covers(e.Start) || c.covers(e.Start+e.Size-1))
	case KindRemove:
		c.outdated = c.covers(e.Start)
	case KindMove:
		c.outdated = c.covers(e.Start) || c.covers(e.To)
	}
	c.diedAt = e.Time
}

func (c *earlyCode) covers(addr uint64) bool {
	_, ok := c.code.Find(addr)
	return ok
}

// at returns the code if it counts as loaded at time, or else nil.
func (c *earlyCode) at(time uint64) *jit.Map {
	if time < c.from || time >= c.until {
		return nil
	}
	return c.code
}
