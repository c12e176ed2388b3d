package dwarfidx

import (
	"math"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
)

// A functionTable lists the functions of a unit, without their insides.
type functionTable struct {
	unit  *openUnit
	table rangetab.Table // to heads
	heads []functionHead
	trees []once.Cell[inlineTree]
	// jumped is set if the scan passed over entries, which may hide functions:
	// nested ones, lambdas, and methods of local types.
	jumped bool
	damage error // the first fault that may hide a function

	// atZero tells, by their ends, whether the functions that start at 0 were kept.
	atZero       map[uint64]bool
	startsAtZero bool // whether any was

	mu          sync.Mutex
	subprograms map[uint64]uint32 // of the functions that were inlined here, by link
}

// A functionHead is what the scan of a unit keeps of a function with code.
// Offsets count from the start of the unit.
type functionHead struct {
	entry         uint64
	offset        uint32
	children, end uint32 // the entries within it, unless none is an inlined call
}

func (u *unit) functionTable(w *work, deep bool) (*functionTable, error) {
	cell := &u.shallow
	if deep {
		cell = &u.deep
	}
	return cell.GetContext(w.ctx, func(f *functionTable) (err error) {
		if f.unit, err = u.openFull(w); err != nil {
			return err
		}
		s := w.scratch()
		s.table.Reset()
		s.functions, s.discardedEnds = s.functions[:0], s.discardedEnds[:0]
		if err := f.note(f.scan(w, deep)); err != nil {
			return err
		}
		if err := f.dropDiscarded(w); err != nil {
			return err
		}
		f.table, f.heads = s.table.Table(), slices.Clone(s.functions)
		f.trees = make([]once.Cell[inlineTree], len(f.heads))
		u.object.index.memory.Add(meter.Of[functionTable](), f.table.Memory(), meter.Slice(f.heads), meter.Slice(f.trees))
		return nil
	})
}

func (f *functionTable) note(err error) error {
	if f.damage == nil {
		f.damage = err
	}
	return f.unit.index.tolerate(err)
}

// Walking a body of up to this many bytes costs less than reading it again
// only to learn that nothing was inlined there.
const smallBody = 512

// scanPiece is how much of a unit is read at a time if little of it is needed.
// Fresh memory for all of a large one would cost more than scanning it.
const scanPiece = 128 << 10

// scan fills the scratch table and functions.
func (f *functionTable) scan(w *work, deep bool) error {
	t, s := f.unit, w.scratch()
	if t.children == t.end {
		return nil
	}
	size, piece := t.end-t.offset, uint64(scanPiece)
	if s.readsOn && t.index.account.Spare().Fits(4*int64(size)) == nil || size > section.MaxRead {
		piece = size
	}
	if err := t.index.afford(s, size, min(size, piece), t.info, t.offset); err != nil {
		return err
	}
	walk := unitWalk{functionTable: f, s: s, deep: deep, open: s.scopes[:0]}
	for from, next := t.offset, t.children; next < t.end; from = next {
		data, err := s.entries.Read(t.info, from, min(piece, t.end-from), 0)
		if err != nil {
			return err
		}
		r := t.reader(t.abbrevs, data[:min(uint64(len(data)), t.end-from)], from)
		r.Pos, r.beyond = int(next-from), t.end-from-uint64(len(r.Data))
		if next, err = walk.piece(&r); err != nil {
			return err
		}
		if next == from { // one entry is longer than that
			piece = 2 * uint64(len(r.Data))
		}
	}
	s.scopes = walk.open
	return nil
}

// A unitWalk is the state of a scan between two pieces.
type unitWalk struct {
	*functionTable
	s    *scratch
	deep bool
	// For each entry whose children are being read, its function if it is one.
	open     []uint32
	lastCall uint32 // the offset of the last inlined call
}

const notFunction = math.MaxUint32

// piece returns the offset of the first entry that r does not hold whole.
func (u *unitWalk) piece(r *entryReader) (next uint64, err error) {
	defer func() { u.jumped = u.jumped || r.jumped }()
	var e entry
	for r.skipPlain(!u.deep) {
		at := r.offset()
		u.s.depth = len(u.open)
		if err := u.unit.index.spend(u.s, 1, u.unit.info, at); err != nil {
			return at, err
		}
		if !r.next(&e) {
			if !r.Short() {
				u.close(r)
				continue
			}
			if r.beyond == 0 || r.malformed != "" {
				err = r.fault(u.unit.info, at)
			}
			return at, err
		}
		function, walk := uint32(notFunction), uint64(0)
		if e.kind == kindInlined {
			u.lastCall = uint32(at - r.unit)
		}
		if e.kind == kindFunction && e.hasCode() {
			added, err := u.add(u.s, r, &e, at)
			if err != nil {
				return at, err
			}
			if added {
				function, walk = uint32(len(u.s.functions)-1), smallBody
			}
		}
		switch {
		case !e.children:
		case u.deep || !r.jump(&e, walk):
			u.open = append(u.open, function)
		case function != notFunction:
			u.s.functions[function].end = uint32(r.offset() - r.unit)
		}
	}
	return r.offset(), nil
}

// close ends a list of children.
func (u *unitWalk) close(r *entryReader) {
	n := len(u.open) - 1
	if n < 0 {
		return
	}
	if u.open[n] != notFunction {
		head := &u.s.functions[u.open[n]]
		head.end = uint32(r.offset() - r.unit)
		if u.lastCall < head.children {
			head.end = head.children
		}
	}
	u.open = u.open[:n]
}

// add keeps the function e at offset at, and reports whether it has live code.
func (f *functionTable) add(s *scratch, r *entryReader, e *entry, at uint64) (bool, error) {
	sink := rangeSink{header: &f.unit.header, s: s, value: uint32(len(s.functions))}
	err := sink.addAll(e.codeRef())
	if err != nil {
		s.owed += damageWork
	}
	if err := f.note(err); err != nil || sink.count == 0 {
		return false, err
	}
	after := uint32(r.offset() - r.unit)
	head := functionHead{offset: uint32(at - r.unit), entry: sink.first, children: after, end: after}
	if sink.count > 1 {
		if err := f.note(sink.chooseEntry(e, &head.entry)); err != nil {
			return false, err
		}
	}
	head.entry &^= f.unit.index.modeBit
	if e.children {
		head.end = uint32(f.unit.end - r.unit) // until the scan finds better
	}
	s.functions = append(s.functions, head)
	return true, nil
}
