package jit

import (
	"cmp"
	"slices"
	"sort"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

// Code is a function that a JIT has compiled. Only the first three fields are
// needed. A [Map] keeps the slices, which must not change afterwards.
type Code struct {
	Start, Size uint64
	Name        string

	File      string
	StartLine int

	Positions []Position
	Calls     []Call

	// Detail, if set, is asked first, about offsets from Start, so that it holds
	// after a move. It suits code that comes with DWARF.
	Detail symbolize.Resolver
}

// A Position says where the code comes from, from Offset up to the next one.
type Position struct {
	Offset       uint32 // from the start of the code
	File         string // "" for that of the Code
	Line, Column int
	Within       int // the innermost inlined call, counting Calls from 1, or 0
}

// A Call is a call that was inlined.
type Call struct {
	Function  string
	StartLine int

	// These are of the call itself, as in a [Position]. Within must name an
	// earlier call, or else counts as 0.
	File         string
	Line, Column int
	Within       int
}

// An entry is code as a map holds it. Most producers give only a name, so the
// rest stands apart.
type entry struct {
	size  uint64
	name  string
	since uint64 // when it came to its address
	more  *details
}

type details struct {
	file      string
	startLine int
	positions []Position
	calls     []Call
	resolver  symbolize.Resolver
}

func byOffset(a, b Position) int { return cmp.Compare(a.Offset, b.Offset) }

func newEntry(c *Code) entry {
	e := entry{size: min(c.Size, ^c.Start), name: c.Name}
	if c.File == "" && c.StartLine == 0 && len(c.Positions) == 0 && c.Detail == nil {
		return e
	}
	e.more = &details{file: c.File, startLine: c.StartLine, positions: c.Positions, calls: c.Calls, resolver: c.Detail}
	if !slices.IsSortedFunc(c.Positions, byOffset) {
		e.more.positions = slices.SortedStableFunc(slices.Values(c.Positions), byOffset)
	}
	return e
}

// memory leaves out the strings of positions and calls, which producers share.
func (e *entry) memory() int {
	const inTree = 80 // in nodes that are two thirds full
	size := inTree + len(e.name)
	if d := e.more; d != nil {
		size += meter.Of[details]() + meter.Slice(d.positions) + meter.Slice(d.calls)
	}
	return size
}

func (e *entry) code(start uint64) Code {
	c := Code{Start: start, Size: e.size, Name: e.name}
	if d := e.more; d != nil {
		c.File, c.StartLine, c.Positions, c.Calls, c.Detail = d.file, d.startLine, d.positions, d.calls, d.resolver
	}
	return c
}

func (e *entry) appendFrames(dst []symbolize.Frame, start, addr uint64, source string) []symbolize.Frame {
	d := e.more
	if d == nil {
		return append(dst, symbolize.Frame{Function: e.name, Entry: start, Source: source})
	}
	if d.resolver != nil {
		if frames, err := d.resolver.Resolve(dst, addr-start); err == nil && len(frames) > len(dst) {
			for i := len(dst); i < len(frames); i++ {
				frames[i].Entry, frames[i].Source = start, source
			}
			outermost := &frames[len(frames)-1]
			outermost.Function = cmp.Or(outermost.Function, e.name)
			return frames
		}
	}
	var at Position
	if n := sort.Search(len(d.positions), func(i int) bool { return uint64(d.positions[i].Offset) > addr-start }); n > 0 {
		at = d.positions[n-1]
	}
	for calls := d.calls; ; {
		f := symbolize.Frame{File: cmp.Or(at.File, d.file), Line: at.Line, Column: at.Column, Entry: start, Source: source}
		if at.Within < 1 || at.Within > len(calls) {
			f.Function, f.StartLine = e.name, d.startLine
			return append(dst, f)
		}
		call := &calls[at.Within-1]
		f.Function, f.StartLine, f.Inlined = call.Function, call.StartLine, true
		dst, calls = append(dst, f), calls[:at.Within-1]
		at = Position{File: call.File, Line: call.Line, Column: call.Column, Within: call.Within}
	}
}
