package pclntab

import (
	"math/bits"
	"runtime"

	"github.com/symkit/symkit/symbolize"
)

// A function is a decoded function, arranged so that a lookup needs no search
// and waits for few cache lines.
type function struct {
	entry uint64
	size  uint32
	rowTable
	inner []scope // scopes from 1 on
	root  scope   // scope 0
	// failure is the answer beyond size: a miss, or else the damage.
	failure error
}

// A rowTable gives the row at each offset into a function.
type rowTable struct {
	lineBits uint8
	cells    []cell
	spilt    []row
}

const cellSpan = 32

// A cell has the rows of cellSpan bytes of code, in half a cache line.
type cell struct {
	starts uint32 // a bit for each byte but the first at which a row starts
	spill  uint32 // where the rows that do not fit go on
	rows   [6]row
}

// A row is the number of a scope, above the low lineBits bits of a line.
type row uint32

// A scope is the part of a function, or of one call inlined into it, that has
// one file and the same high bits in its lines. Most have a single scope.
type scope struct {
	name, file string
	highLine   uint32
	startLine  int32
	caller     row
	inlined    bool
}

func (t *rowTable) at(offset uint32) row {
	c := &t.cells[offset/cellSpan]
	n := bits.OnesCount32(c.starts << (cellSpan - 1 - offset%cellSpan))
	if n < len(c.rows) {
		return c.rows[n]
	}
	return t.spilt[int(c.spill)+n-len(c.rows)]
}

// add gives r to the offsets from start, which is the end of the row before,
// up to end.
func (t *rowTable) add(r row, start, end uint32) {
	if start%cellSpan != 0 {
		c := &t.cells[start/cellSpan]
		c.starts |= 1 << (start % cellSpan)
		if n := bits.OnesCount32(c.starts); n < len(c.rows) {
			c.rows[n] = r
		} else {
			t.spilt = append(t.spilt, r)
		}
	}
	for i := (start + cellSpan - 1) / cellSpan; i*cellSpan < end; i++ {
		t.cells[i].spill, t.cells[i].rows[0] = uint32(len(t.spilt)), r
	}
}

func (f *function) appendFrames(dst []symbolize.Frame, offset uint32) []symbolize.Frame {
	if len(f.inner) > 0 { // touching the likely scope fetches it while the cell is on its way
		runtime.KeepAlive(f.inner[uint64(offset)*uint64(len(f.inner))/uint64(f.size)].highLine)
	}
	for r := f.at(offset); ; {
		s := &f.root
		if n := r >> f.lineBits; n != 0 {
			s = &f.inner[n-1]
		}
		// Filled in place: a literal would be built on the stack and copied.
		dst = append(dst, symbolize.Frame{})
		frame := &dst[len(dst)-1]
		frame.Function, frame.File, frame.Source = s.name, s.file, Source
		frame.Line = int(s.highLine | uint32(r)&(1<<f.lineBits-1))
		frame.StartLine, frame.Entry, frame.Inlined = int(s.startLine), f.entry, s.inlined
		if !s.inlined {
			return dst
		}
		r = s.caller
	}
}
