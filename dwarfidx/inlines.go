package dwarfidx

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// An inlineTree is a function with the calls that were inlined into it.
type inlineTree struct {
	subprogram uint32
	declared   position
	tooDeep    atomic.Bool // for a tile somewhere, so that lookups stop trying

	calls []call

	// inlines say which call is innermost at each offset from base.
	inlines []inlineRange
	base    uint64
}

// A call is an inlined call. Calls are numbered from 1 in the order of their
// entries, and 0 stands for the function itself.
type call struct {
	callee uint32 // its subprogram, or see [unnamed]; used atomically
	caller uint32 // always a smaller number, so walking outwards ends
	from   position
}

type inlineRange = record[uint32]

// tree returns the inline tree of a function.
func (f *functionTable) tree(w *work, lines *lineTable, function uint32) (*inlineTree, error) {
	return f.trees[function].GetContext(w.ctx, func(b *inlineTree) (err error) {
		t, head, s := f.unit, &f.heads[function], w.scratch()
		defer func() {
			if err == nil || symbolize.IsPermanent(err) {
				t.index.memory.Add(meter.Of[inlineTree]()+48, meter.Slice(b.inlines), meter.Slice(b.calls)) // with its cell
			}
		}()
		if err := t.index.spend(s, functionWork, t.info, t.offset+uint64(head.offset)); err != nil {
			return err
		}
		if err := t.readCalls(s, head); err != nil {
			return err
		}
		// Each such call may replay the line program.
		if err := t.index.afford(s, maxRun*uint64(len(s.unbounded)), 0, t.info, t.offset+uint64(head.offset)); err != nil {
			return err
		}
		for _, e := range s.unbounded {
			end, err := lines.endOf(s, e.start, s.calls[e.call-1].from)
			if err != nil {
				return err
			}
			s.table.Add(e.start, end, e.call)
		}
		if !b.keepRanges(s) {
			return t.info.Damage(t.offset+uint64(head.offset), "the inlined calls of a function spread over more than the limit of 4 GiB")
		}
		if err := b.keepCalls(w, f); err != nil {
			return err
		}
		if err := f.nameFunction(w, lines, head, b); err != nil {
			return err
		}
		return f.supplyCallFiles(w, lines, function, b)
	})
}

// maxInlineDepth bounds the frames of one answer. Real code reaches about 100.
const maxInlineDepth = 1024

// readCalls fills the scratch table, calls and callees.
func (t *openUnit) readCalls(s *scratch, head *functionHead) error {
	s.table.Reset()
	s.calls, s.callees, s.unbounded = s.calls[:0], s.callees[:0], s.unbounded[:0]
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

func (t *openUnit) addCall(s *scratch, e *entry, caller uint32) (uint32, error) {
	from := position{line: uint32(e.constant(attrLine)), file: noFile, column: columnNumber(e.constant(attrColumn))}
	if e.has(attrFile) {
		from.file = fileNumber(e.constant(attrFile))
	}
	s.calls, s.callees = append(s.calls, call{caller: caller, from: from}), append(s.callees, e.get(attrOrigin))
	sink := rangeSink{header: &t.header, s: s, value: uint32(len(s.calls)), ofCall: true}
	return sink.value, sink.addAll(e.codeRef())
}

// keepRanges flattens the ranges of the calls. An inner call has a greater
// number than those around it. It reports whether their offsets fit.
func (b *inlineTree) keepRanges(s *scratch) bool {
	if s.table.Len() == 0 {
		return true
	}
	segments := s.table.Flatten(rangetab.Greatest)
	end := segments[len(segments)-1].Start
	// The lowest base there can be, so that a span need not end at it.
	b.base = end - min(end, math.MaxUint32)
	if segments[0].Start < b.base {
		return false
	}
	b.inlines = make([]inlineRange, 0, 1+len(segments))
	if segments[0].Start > b.base {
		b.inlines = append(b.inlines, inlineRange{})
	}
	for _, segment := range segments {
		if segment.Value == rangetab.None {
			segment.Value = 0
		}
		b.inlines = append(b.inlines, inlineRange{offset: uint32(segment.Start - b.base), value: segment.Value})
	}
	return true
}

// keepCalls copies the calls out of the scratch.
func (b *inlineTree) keepCalls(w *work, f *functionTable) (err error) {
	if b.inlines == nil {
		return nil
	}
	s := w.scratch()
	b.calls = slices.Clone(s.calls)
	for i := range b.calls {
		if b.calls[i].callee, err = f.callee(w, s.callees[i]); err != nil {
			return err
		}
	}
	return nil
}

// supplyCallFiles puts each call that names no file, as from Zig, into that of its
// caller: the file of the caller's declaration, or else of its first own instruction.
func (f *functionTable) supplyCallFiles(w *work, lines *lineTable, function uint32, b *inlineTree) error {
	if !slices.ContainsFunc(b.calls, func(c call) bool { return c.from.file == noFile }) {
		return nil
	}
	t, s, head := f.unit, w.scratch(), &f.heads[function]
	firstOwn := make(map[uint32]uint64)
	for _, r := range slices.Backward(b.inlines) {
		addr := b.base + uint64(r.offset)
		if r.offset == 0 && r.value == 0 { // what lies before the first call
			addr = head.entry
		}
		addr |= t.index.modeBit
		if f.table.Find(addr) == function && addr >= b.base && b.inlines[lastUpTo(b.inlines, addr-b.base)].value == r.value {
			firstOwn[r.value] = addr
		}
	}
	fileOf := func(caller uint32) (uint16, error) {
		file := b.declared.file
		if caller != 0 {
			d, _, err := t.declare(w, s.callees[caller-1])
			if t.index.tolerate(err) != nil {
				return noFile, err
			}
			file = d.file
		}
		addr, hasOwn := firstOwn[caller]
		place := lines.table.Find(addr)
		if file != noFile || !hasOwn || place == rangetab.None {
			return file, nil
		}
		if err := t.index.spend(s, maxRun, t.info, t.offset+uint64(head.offset)); err != nil {
			return noFile, err
		}
		q, span := lines.ownSequence(place, b.declared), rangetab.Everything
		rows, err := lines.rowsAt(s, q, addr, &span)
		if err != nil {
			return noFile, err
		}
		return from(rows, addr-q.start)[0].value.file, nil
	}
	files := make(map[uint32]uint16)
	for i := range b.calls {
		c := &b.calls[i]
		if c.from.file != noFile {
			continue
		}
		if _, known := files[c.caller]; !known {
			file, err := fileOf(c.caller)
			if err != nil {
				return err
			}
			files[c.caller] = file
		}
		c.from.file = files[c.caller]
	}
	return nil
}

// An unboundedCall is an inlined call whose length wraps around to 0. Binaryen
// writes that when it has removed the instruction at which the call ended.
// Taken as it stands, it would cover all the rest of its function.
type unboundedCall struct {
	start uint64
	call  uint32
}

// maxUnboundedRows bounds the work for each such call.
const maxUnboundedRows = 64

// endOf infers the end of a call that starts at start: it lasts while the rows
// stay in its file, and nearer to its first line than to the place of the call.
func (t *lineTable) endOf(s *scratch, start uint64, calledAt position) (uint64, error) {
	place := t.table.Find(start)
	if place == rangetab.None {
		return start, nil
	}
	q := &t.sequences[place]
	apart := func(a, b position) uint32 { return max(a.line, b.line) - min(a.line, b.line) }
	var first position
	addr := start
	for i := 0; i < maxUnboundedRows && addr < q.end; i++ {
		span := rangetab.Span{Last: q.end - 1}
		rows, err := t.rowsAt(s, q, addr, &span)
		if err != nil {
			return 0, err
		}
		rows = from(rows, addr-q.start)
		at := rows[0].value
		if first.line == 0 { // line 0 says nothing either way
			first = at
		}
		left := at.file != first.file || calledAt.file == first.file && apart(at, calledAt) <= apart(at, first)
		if at.line != 0 && left {
			break
		}
		addr = min(span.Last, lastOf(rows, q.start)) + 1
	}
	return addr, nil
}
