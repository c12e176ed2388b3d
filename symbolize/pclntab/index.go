package pclntab

import (
	"fmt"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// An index finds the function at an address.
type index struct {
	ranges    rangetab.Table
	functions []atomic.Pointer[function]

	header *header
	list   []byte
	text   textMap
	// inlining says that inline trees can be read, at offsets from treeBase.
	inlining bool
	treeBase uint64
}

// field returns a number of the list of functions.
func (x *index) field(i uint32) uint64 {
	size := x.header.fieldSize()
	c := x.header.memory.cursor(x.list[int(i)*size:])
	return c.Uint(size)
}

func (x *index) entry(place uint32) uint64    { return x.text.addr(x.field(2 * place)) }
func (x *index) recordAt(place uint32) uint64 { return x.header.recordsAt + x.field(2*place+1) }

func (t *Table) buildIndex(x *index) (err error) {
	h := t.header
	x.header = h
	const perFunction = 100 // at the height of indexing
	if err := h.memory.kept.Account.Fits(perFunction * int64(min(h.count, h.table.Size/8))); err != nil {
		return section.Exceeded(Source, h.listAt, err)
	}
	w := section.Window{Context: t.ctx}
	if x.list, err = w.Read(h.table, h.listAt, h.listSize(), 0); err != nil {
		return err
	}
	if x.text, err = t.mapText(x.field(0), x.field(2*uint32(h.count))); err != nil {
		return err
	}
	x.functions = make([]atomic.Pointer[function], h.count)
	problems, err := x.listRanges()
	if err != nil {
		return err
	}
	h.memory.kept.Add(len(x.list), meter.Slice(x.functions), x.ranges.Memory())
	switch {
	case h.format == go12:
		problems = append(problems, fmt.Errorf("%w: the program is older than Go 1.16", ErrNoInlining))
	case h.format == go116:
		x.inlining = true
	case t.module == nil:
		problems = append(problems, fmt.Errorf("%w: the module record was not found", ErrNoInlining))
	default:
		if err := x.findTrees(t.module); err != nil {
			return err
		}
		if !x.inlining {
			problems = append(problems, fmt.Errorf("%w: no field of the module record leads to them", ErrNoInlining))
		}
	}
	for _, problem := range problems {
		t.problems.Add(problem)
	}
	return nil
}

// listRanges gives each function the addresses up to the next. An entry that
// is out of order would hide other functions, so there the copy in the
// function's record decides.
func (x *index) listRanges() (problems []error, err error) {
	h := x.header
	count := uint32(h.count)
	if segments := x.risingEntries(); segments != nil {
		x.ranges = rangetab.NewTable(segments)
		return nil, nil
	}
	var b rangetab.Builder
	b.Grow(int(count))
	d := newDecoder(h)
	defer d.release()
	var start uint64
	next := x.entry(0)
	for place := range count + 1 {
		entry := next
		if place < count {
			next = x.entry(place + 1)
			if entry < start || entry > next {
				if entry, err = d.recordedEntry(x, place, start); err != nil {
					return nil, err
				}
				if len(problems) == 0 {
					problems = append(problems, h.table.Damage(h.listAt+2*uint64(place)*uint64(h.fieldSize()), "the functions are out of order"))
				}
			}
		}
		if place > 0 {
			b.Add(start, entry, place-1)
		}
		start = entry
	}
	x.ranges = b.Table()
	return problems, nil
}

// risingEntries returns the list as it stands, or nil unless it is in order.
func (x *index) risingEntries() []rangetab.Segment {
	size, c := x.header.fieldSize(), x.header.memory.cursor(x.list)
	segments := make([]rangetab.Segment, 0, x.header.count+1)
	for place := range uint32(x.header.count + 1) {
		c.Pos = 2 * size * int(place)
		entry := x.text.addr(c.Uint(size))
		if last := len(segments) - 1; last >= 0 && entry < segments[last].Start {
			return nil
		} else if last >= 0 && entry == segments[last].Start { // a mark of the linker's, without code
			segments = segments[:last]
		}
		segments = append(segments, rangetab.Segment{Start: entry, Value: place})
	}
	segments[len(segments)-1].Value = rangetab.None
	return segments
}

// recordedEntry returns the entry in a function's record, or else fallback.
func (d *decoder) recordedEntry(x *index, place uint32, fallback uint64) (uint64, error) {
	r, err := d.readRecord(x.recordAt(place))
	if symbolize.IsPermanent(err) {
		return fallback, nil
	}
	return x.text.addr(r.entry), err
}
