package dwarfidx

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// A body is a function with the calls that were inlined into it.
type body struct {
	label    uint32
	declared position
	tooDeep  atomic.Bool // for a tile somewhere, so that lookups stop trying

	paths []uint32 // of its unit
	calls []call

	// runs say which call is innermost at each offset from base.
	runs []run
	base uint64
}

// A call is an inlined call. Calls are numbered from 1 in the order of their
// entries, and 0 stands for the function itself.
type call struct {
	callee uint32 // its label, or see [unnamed]; used atomically
	caller uint32 // always a smaller number, so walking outwards ends
	from   position
}

type run = record[uint32]

func (u *unit) body(w *work, f *functionTable, lines *lineTable, function uint32) (*body, error) {
	return f.bodies[function].GetContext(w.ctx, func(b *body) (err error) {
		t, head, s := f.tree, &f.heads[function], w.scratch()
		defer func() {
			if err == nil || symbolize.IsPermanent(err) {
				t.index.memory.Add(meter.Of[body]()+48, meter.Slice(b.runs), meter.Slice(b.calls)) // with its cell
			}
		}()
		if err := t.index.spend(s, functionWork, t.info, t.offset+uint64(head.offset)); err != nil {
			return err
		}
		if err := t.readCalls(s, head); err != nil {
			return err
		}
		b.paths = lines.files.paths
		s.owed += functionWork * uint64(len(s.endless))
		for _, e := range s.endless {
			s.table.Add(e.start, lines.endOf(e.start, s.calls[e.call-1].from), e.call)
		}
		if !b.keepRuns(s) {
			return t.info.Damage(t.offset+uint64(head.offset), "the inlined calls of a function spread over more than the limit of 4 GiB")
		}
		if err := u.link(w, f, lines, b); err != nil {
			return err
		}
		return t.nameFunction(w, head, b)
	})
}

// maxInlineDepth bounds the frames of one answer. Real code reaches about 100.
const maxInlineDepth = 1024

// readCalls fills the scratch table, calls and callees.
func (t *tree) readCalls(s *scratch, head *functionHead) error {
	s.table.Reset()
	s.calls, s.callees, s.endless = s.calls[:0], s.callees[:0], s.endless[:0]
	start, size := t.offset+uint64(head.children), uint64(head.end-head.children)
	if size == 0 {
		return nil
	}
	data, err := t.readWhole(s, &s.entries, t.info, start, size, 0)
	if err != nil {
		return err
	}
	r := t.reader(t.abbrevs, data, start)
	// For each entry whose children are being read, the call that they are in.
	const otherFunction = math.MaxUint32
	open := append(s.scopes[:0], 0)
	var e entry
	for len(open) > 0 && r.skipPlain(true) {
		at := r.offset()
		s.depth = len(open)
		if err := t.index.spend(s, 2, t.info, at); err != nil {
			return err
		}
		if !r.next(&e) {
			if r.Short() {
				return r.fault(t.info, at)
			}
			open = open[:len(open)-1]
			continue
		}
		within := open[len(open)-1]
		if e.kind == kindFunction {
			within = otherFunction
		} else if e.kind == kindInlined && within != otherFunction {
			if len(open) > maxInlineDepth {
				return t.info.Damage(at, "inlined calls and their blocks nest deeper than the limit of %d", maxInlineDepth)
			}
			if within, err = t.addCall(s, &e, within); err != nil {
				return err
			}
		}
		if e.children && !r.jump(&e, 0) {
			open = append(open, within)
		}
	}
	s.scopes = open
	return nil
}

func (t *tree) addCall(s *scratch, e *entry, caller uint32) (uint32, error) {
	from := position{line: uint32(e.constant(attrLine)), file: noFile, column: columnNumber(e.constant(attrColumn))}
	if e.has(attrFile) {
		from.file = fileNumber(e.constant(attrFile))
	}
	s.calls, s.callees = append(s.calls, call{caller: caller, from: from}), append(s.callees, e.get(attrOrigin))
	sink := rangeSink{header: &t.header, s: s, value: uint32(len(s.calls)), ofCall: true}
	return sink.value, sink.addAll(e.codeRef())
}

// keepRuns flattens the ranges of the calls. An inner call has a greater
// number than those around it. It reports whether their offsets fit.
func (b *body) keepRuns(s *scratch) bool {
	if s.table.Len() == 0 {
		return true
	}
	segments := s.table.Flatten(rangetab.Greatest)
	end := segments[len(segments)-1].Start
	// The lowest base there can be, so that a site need not end at it.
	if b.base = end - min(end, math.MaxUint32); segments[0].Start < b.base {
		return false
	}
	b.runs = make([]run, 0, 1+len(segments))
	if segments[0].Start > b.base {
		b.runs = append(b.runs, run{})
	}
	for _, segment := range segments {
		if segment.Value == rangetab.None {
			segment.Value = 0
		}
		b.runs = append(b.runs, run{offset: uint32(segment.Start - b.base), value: segment.Value})
	}
	return true
}

// link keeps the calls in scratch, and joins the paths that they refer to.
func (u *unit) link(w *work, f *functionTable, lines *lineTable, b *body) (err error) {
	if b.runs == nil {
		return nil
	}
	s := w.scratch()
	b.calls = slices.Clone(s.calls)
	for i := range b.calls {
		if b.calls[i].callee, err = f.callee(w, s.callees[i]); err != nil {
			return err
		}
	}
	if err := lines.joining.Lock(w.ctx); err != nil {
		return err
	}
	defer lines.joining.Unlock()
	for _, c := range b.calls {
		if err := lines.files.join(s, c.from.file); err != nil {
			return err
		}
	}
	return nil
}
