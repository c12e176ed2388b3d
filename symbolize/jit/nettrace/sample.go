package nettrace

import (
	"encoding/binary"
	"iter"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

// A Sample is a stack, and how often the runtime's sampler saw it. That looks at
// each thread about every millisecond, whether it runs or waits.
type Sample struct {
	PID uint32
	// Stack has managed code only, innermost first. Callers have the line of their
	// call. A frame is zero if the trace does not name it.
	Stack    []symbolize.Frame
	External bool // the thread was in native code or waiting, below Stack[0]
	Count    uint64
}

// A stack is a row of the trace's table. It remembers its last tally, which
// holds until the code changes.
type stack struct {
	addrs   []uint64
	tally   *tally
	changes uint64
}

// A tally counts the samples with the same addresses in the same code.
type tally struct {
	pid      uint32
	external bool
	frames   []frame
	count    uint64
}

type frame struct {
	addr   uint64
	method *method // nil if none was known at the time
}

func (t *Trace) applySample(p *process, e *event) error {
	const failed, external = 0, 1
	c := cursor.Cursor{Data: e.payload}
	state := c.U32()
	if c.Short() {
		return damage(e.offset, "a sample of %d bytes is too short", len(e.payload))
	}
	if state == failed {
		return nil
	}
	s := e.stack
	if s.tally == nil || s.changes != p.changes || s.tally.pid != e.pid || s.tally.external != (state == external) {
		const lookupWork = 4
		if err := t.account.Spend(lookupWork * int64(len(s.addrs))); err != nil {
			t.exceed(e.offset, err)
			return nil
		}
		s.tally, s.changes = t.tallyOf(p, e.pid, s.addrs, state == external), p.changes
	}
	s.tally.count++
	return nil
}

func (t *Trace) tallyOf(p *process, pid uint32, addrs []uint64, external bool) *tally {
	frames := make([]frame, len(addrs))
	key := binary.LittleEndian.AppendUint32(t.key[:0], pid)
	if external {
		key = append(key, 0)
	}
	for i, addr := range addrs {
		if i > 0 || external { // a return address
			addr--
		}
		frames[i] = frame{addr, p.methodAt(addr)}
		var serial uint64
		if frames[i].method != nil {
			serial = frames[i].method.serial
		}
		key = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(key, addr), serial)
	}
	t.key = key
	found := t.tallyByKey[string(key)]
	if found == nil {
		found = &tally{pid: pid, external: external, frames: frames}
		t.tallyByKey[string(key)] = found
		t.tallies = append(t.tallies, found)
		t.account.Keep(int64(2*meter.Of[tally]() + len(key) + meter.Slice(frames)))
	}
	return found
}

// Samples yields each distinct stack of addresses, in the order in which they
// first came, with the code that was there at the time.
func (t *Trace) Samples() iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		for _, each := range t.tallies {
			s := Sample{PID: each.pid, External: each.external, Count: each.count}
			for _, f := range each.frames {
				if f.method == nil {
					f.method = t.processes[each.pid].earlyMethodAt(f.addr)
				}
				s.Stack = f.appendTo(s.Stack)
			}
			if !yield(s) {
				return
			}
		}
	}
}

func (f frame) appendTo(dst []symbolize.Frame) []symbolize.Frame {
	m := f.method
	if m == nil {
		return append(dst, symbolize.Frame{})
	}
	frames, err := m.Resolve(dst, f.addr-m.start)
	if err != nil {
		frames = append(dst, symbolize.Frame{Function: m.name})
	}
	for i := len(dst); i < len(frames); i++ {
		frames[i].Entry, frames[i].Source = m.start, Source
	}
	return frames
}
