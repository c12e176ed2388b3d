package wasmdebug

import (
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// boundaries holds where the instructions start, for each function that was asked about.
type boundaries struct {
	byFunc sync.Map // from a FuncIndex to *starts
	kept   meter.Meter
}

// starts has a bit for each byte of a body.
type starts struct {
	bits       []byte
	first, end int // of the instructions that could be decoded
}

func (s *starts) has(at int) bool { return s.bits[at/8]>>(at%8)&1 != 0 }

func (b *boundaries) of(f wasmmap.Func) *starts {
	if known, ok := b.byFunc.Load(f.Index); ok {
		return known.(*starts)
	}
	in := instructionsOf(f.Body)
	s := &starts{bits: make([]byte, len(f.Body)/8+1), first: in.c.Pos}
	for in.next() {
		s.bits[in.at/8] |= 1 << (in.at % 8)
		s.end = in.c.Pos
	}
	if _, lost := b.byFunc.LoadOrStore(f.Index, s); !lost {
		const sizeOfEntry = 64
		b.kept.Add(sizeOfEntry, meter.Of[starts](), len(s.bits))
	}
	return s
}

// CheckOffset returns [ErrModuleMismatch] if no engine could have reported offset
// for this module, as it lies within an instruction or outside all functions.
// That is the only test for a frame without an index, and about half the offsets
// of another build pass it.
func (m *Module) CheckOffset(offset wasmmap.ModuleOffset) error {
	f, err := m.wasm.FuncAt(offset)
	switch {
	case isDamage(err) || !hasCode(m.wasm):
		return nil
	case err != nil:
		return ErrModuleMismatch
	}
	// A stack overflow is reported at the start of the body.
	if s, at := m.boundaries.of(f), int(offset-f.Start); at < s.first || at >= s.end || s.has(at) {
		return nil
	}
	return ErrModuleMismatch
}

// locateInexact answers with lines only if the code tells which instruction is meant.
func (m *Module) locateInexact(dst []symbolize.Frame, at wasmmap.Location) ([]symbolize.Frame, error) {
	f, err := m.wasm.FuncAt(at.ModuleOffset)
	if err != nil || at.HasIndex && at.Index != f.Index {
		return m.locateIndex(dst, at)
	}
	stops := m.stopsAround(f, int(at.ModuleOffset-f.Start))
	if len(stops) == 0 {
		return m.locateIndex(dst, at)
	}
	frames, err := m.Resolve(dst, uint64(f.Start)+uint64(stops[0]))
	if err != nil || len(stops) == 1 {
		return frames, err
	}
	other, _ := m.Resolve(nil, uint64(f.Start)+uint64(stops[1]))
	sameLine := func(a, b symbolize.Frame) bool {
		a.Column, b.Column = 0, 0
		return a == b
	}
	if !slices.EqualFunc(frames[len(dst):], other, sameLine) {
		return m.locateIndex(dst, wasmmap.Location{Index: f.Index, HasIndex: true})
	}
	for i := range other {
		if frame := &frames[len(dst)+i]; frame.Column != other[i].Column {
			frame.Column = 0
		}
	}
	return frames, nil
}

// stopsAround returns those of the instructions that end and start at a place in
// the body at which a frame can stand.
func (m *Module) stopsAround(f wasmmap.Func, at int) (stops []int) {
	const longestStop = 32
	s := m.boundaries.of(f)
	if !s.has(at) {
		return nil
	}
	before := at - 1
	for before > max(at-longestStop, 0) && !s.has(before) {
		before--
	}
	for _, start := range [...]int{before, at} {
		if start >= 0 && s.has(start) && mayStop(f.Body[start]) {
			stops = append(stops, start)
		}
	}
	return stops
}

// mayStop reports whether an instruction with this first byte can call or trap.
func mayStop(first byte) bool {
	switch op := uint64(first); {
	case op == 0x00, within(op, 0x08, 0x0a): // unreachable, and the throws
	case within(op, opCall, 0x15):
	case within(op, 0x25, 0x3e): // tables, loads and stores
	case within(op, 0x6d, 0x70), within(op, 0x7f, 0x82): // integer division
	case within(op, 0xa8, 0xab), within(op, 0xae, 0xb1): // truncation
	case op == 0xd4, op >= 0xfb: // ref.as_non_null, and all with a prefix
	default:
		return false
	}
	return true
}
