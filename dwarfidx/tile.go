package dwarfidx

import (
	"math/bits"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/symbolize"
)

// A tile holds the answers for neighbouring code, arranged so that a lookup makes
// no search and waits for few cache lines: one for its cell, and those of its
// scopes. Locating a site waits for a dozen.
type tile struct {
	first, size uint64
	next        atomic.Pointer[tile] // in its slot of the cache
	cells       []cell               // from the one that holds first
	scopes      []scope
	spilt       []spot
}

const cellSpan = 64

// A cell has the spots of cellSpan bytes of code, in one cache line.
type cell struct {
	starts uint64 // a bit for each byte but the first at which a spot starts
	spill  uint32 // where the spots that do not fit go on
	spots  [13]spot
}

// A spot is a position in 32 bits: the number of a scope, counted from 1, and
// the low bits of a line and a column. It is 0 for code that the tile leaves out.
type spot uint32

const (
	lineBits   = 12
	columnBits = 10
	scopeShift = lineBits + columnBits
	maxScopes  = 1<<(32-scopeShift) - 1
)

// A scope is the part of a function, or of one call inlined into it, that has
// one file and the same high bits in its lines and columns. Most have one.
type scope struct {
	high        uint32 // the line without its low bits, which hold the high bits of the column
	label, path uint32
	caller      spot // 0 for the function itself
}

func (p position) high() uint32 { return p.line>>lineBits<<lineBits | uint32(p.column)>>columnBits }

func (p position) within(scope uint32) spot {
	return spot(scope<<scopeShift | p.line%(1<<lineBits)<<columnBits | uint32(p.column)%(1<<columnBits))
}

func (t *tile) at(addr uint64) spot {
	c := &t.cells[addr/cellSpan-t.first/cellSpan]
	// Scopes are in order of address. Touching the likely one and the first, which
	// is mostly the function's own, fetches them while the cell is on its way.
	likely := uint32(addr-t.first) * uint32(len(t.scopes)) / uint32(t.size)
	runtime.KeepAlive(t.scopes[likely].label + t.scopes[0].label)
	n := bits.OnesCount64(c.starts << (cellSpan - 1 - addr%cellSpan))
	if n < len(c.spots) {
		return c.spots[n]
	}
	return t.spilt[int(c.spill)+n-len(c.spots)]
}

func (t *tile) appendFrames(dst []symbolize.Frame, g *glossary, at spot) []symbolize.Frame {
	labels, paths := g.labels.all(), g.paths.all()
	for innermost := len(dst); ; {
		s := &t.scopes[at>>scopeShift-1]
		l := &labels[s.label]
		// Filling the frame in place is much faster than copying one there.
		dst = slices.Grow(dst, 1)[:len(dst)+1]
		f := &dst[len(dst)-1]
		f.Function, f.StartLine, f.File = l.name, l.line, paths[s.path]
		f.Line = lineNumber(s.high>>lineBits<<lineBits | uint32(at>>columnBits)%(1<<lineBits))
		f.Column = int(s.high%(1<<lineBits)<<columnBits | uint32(at)%(1<<columnBits))
		f.Inlined, f.Source = s.caller != 0, Source
		if at = s.caller; at == 0 {
			for i := innermost; i < len(dst); i++ {
				dst[i].Entry = l.entry
			}
			return dst
		}
	}
}
