package pclntab

import (
	"math/bits"

	"github.com/symkit/symkit/symbolize"
)

// A function is a decoded function, arranged so that a lookup needs no search
// and touches few cache lines.
type function struct {
	entry uint64
	size  uint32
	// cells holds a mark for each markSpan bytes of code, and then the rows. A
	// mark's low half has a bit for each byte that starts a row, and its high
	// half is the place of the last row that starts before those.
	cells []uint64
	root  scope   // scope 0
	inner []scope // scopes from 1 on
	// failure is the answer beyond size: a miss, or else the damage.
	failure error
}

const markSpan = 32

// A row is a line in a scope.
type row uint64

func newRow(scope uint32, line int32) row { return row(scope)<<32 | row(max(line, 0)) }

func (r row) scope() uint32 { return uint32(r >> 32) }
func (r row) line() int     { return int(uint32(r)) }

// A scope is the part of a function, or of one call inlined into it, that
// comes from one file. Only line directives give either more than one.
type scope struct {
	name, file string
	startLine  int32
	inlined    bool
	caller     row
}

func rowAt(cells []uint64, offset uint32) row {
	mark := cells[offset/markSpan]
	return row(cells[int(mark>>32)+bits.OnesCount32(uint32(mark)<<(markSpan-1-offset%markSpan))])
}

func (f *function) appendFrames(dst []symbolize.Frame, offset uint32) []symbolize.Frame {
	for r := rowAt(f.cells, offset); ; {
		s := &f.root
		if r.scope() != 0 {
			s = &f.inner[r.scope()-1]
		}
		// Filled in place: a literal would be built on the stack and copied.
		dst = append(dst, symbolize.Frame{})
		frame := &dst[len(dst)-1]
		frame.Function, frame.File, frame.Source = s.name, s.file, Source
		frame.Line, frame.StartLine, frame.Entry, frame.Inlined = r.line(), int(s.startLine), f.entry, s.inlined
		if !s.inlined {
			return dst
		}
		r = s.caller
	}
}
