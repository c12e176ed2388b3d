package gsym

import (
	"fmt"
	"math"

	"github.com/symkit/symkit/symbolize"
)

// begin starts a record for the function that outer is in.
func (o *outliner) begin(start uint64, outer *symbolize.Frame) {
	root := uint32(len(o.nodes))
	o.nodes = append(o.nodes, node{name: o.names.place(outer.Function)})
	o.functions = append(o.functions, outline{start: start, entry: outer.Entry, root: root, firstRow: len(o.rows), firstSpan: len(o.spans)})
	o.open = append(o.open[:0], root)
}

// maxRecord is the size at which a function goes on in another record. A lookup
// has to fetch and decode a whole one.
const maxRecord = 32 << 10

// recordSize estimates the bytes that the last function will take.
func (o *outliner) recordSize() int {
	fn := &o.functions[len(o.functions)-1]
	return 4*(len(o.rows)-fn.firstRow) + 10*(len(o.nodes)-int(fn.root)) + 3*(len(o.spans)-fn.firstSpan)
}

// add extends the last function by a range.
func (o *outliner) add(start, end uint64, frames []symbolize.Frame) {
	if o.recordSize() > maxRecord {
		o.begin(start, &frames[len(frames)-1])
	}
	fn := &o.functions[len(o.functions)-1]
	if end-fn.start > math.MaxUint32 {
		o.report(fmt.Errorf("the function at %#x is cut to the 4 GiB that GSYM allows", fn.start))
		if end = fn.start + math.MaxUint32; start >= end {
			return
		}
	}
	if extra := len(frames) - 1 - maxInlineDepth; extra > 0 {
		o.report(fmt.Errorf("the inlined calls in the function at %#x are cut to the limit of %d", fn.start, maxInlineDepth))
		frames = frames[extra:]
	}
	from, to := uint32(start-fn.start), uint32(end-fn.start)
	fn.size = to

	if len(o.rows) == fn.firstRow {
		o.rows = append(o.rows, row{position: position{file: o.paths.place(frames[0].File), line: lineOf(&frames[0])}})
	} else if last := o.rows[len(o.rows)-1].position; !o.isAt(last, &frames[0]) {
		if last.line = lineOf(&frames[0]); o.paths.texts[last.file] != frames[0].File {
			last.file = o.paths.place(frames[0].File)
		}
		o.rows = append(o.rows, row{offset: from, position: last})
	}

	for depth := 1; depth < len(frames); depth++ {
		caller, callee := &frames[len(frames)-depth], &frames[len(frames)-depth-1]
		if depth == len(o.open) || !o.isCall(o.open[depth], caller, callee) {
			o.open = append(o.open[:depth], o.inner(o.open[depth-1], caller, callee))
		}
		o.cover(&o.nodes[o.open[depth]], from, to)
	}
	o.open = o.open[:len(frames)]
}

func lineOf(f *symbolize.Frame) uint32 {
	if uint64(f.Line) > math.MaxInt32 {
		return 0
	}
	return uint32(f.Line)
}

func (o *outliner) isAt(p position, f *symbolize.Frame) bool {
	return p.line == lineOf(f) && o.paths.texts[p.file] == f.File
}

func (o *outliner) isCall(place uint32, caller, callee *symbolize.Frame) bool {
	n := &o.nodes[place]
	return o.isAt(n.from, caller) && o.names.texts[n.name] == callee.Function
}

// maxLookBack bounds the search for a call that the code returns to. One that
// is not found is listed again, which only costs a few bytes.
const maxLookBack = 64

// inner returns the node for a call within outer.
func (o *outliner) inner(outer uint32, caller, callee *symbolize.Frame) uint32 {
	last := o.nodes[outer].lastInner
	for place, left := last, maxLookBack; place != 0 && left > 0; place, left = o.nodes[place].neighbour, left-1 {
		if o.isCall(place, caller, callee) {
			return place
		}
	}
	from := position{file: o.paths.place(caller.File), line: lineOf(caller)}
	o.nodes = append(o.nodes, node{name: o.names.place(callee.Function), from: from, neighbour: last})
	o.nodes[outer].lastInner = uint32(len(o.nodes) - 1)
	return o.nodes[outer].lastInner
}

func (o *outliner) cover(n *node, start, end uint32) {
	last, added := &o.spans[n.lastSpan], uint32(len(o.spans))
	switch {
	case n.lastSpan == 0:
		n.firstSpan = added
	case last.end == start:
		last.end = end
		return
	default:
		last.next = added
	}
	o.spans, n.lastSpan = append(o.spans, span{start: start, end: end}), added
}
