package dwarfidx

import (
	"math"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/rangetab"
)

// A functionTable lists the functions of a unit, without their insides.
type functionTable struct {
	tree   *tree
	table  rangetab.Table // to heads
	heads  []functionHead
	bodies []once.Cell[body]
	// jumped is set if the scan passed over entries, which may hide functions:
	// nested ones, lambdas, and methods of local types.
	jumped bool
	damage error // the first fault that may hide a function

	mu     sync.Mutex
	labels map[uint64]uint32 // of the functions that were inlined here, by link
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
	return cell.Get(func(f *functionTable) (err error) {
		if f.tree, err = u.fullTree(w); err != nil {
			return err
		}
		s := w.scratch()
		s.table.Reset()
		s.functions = s.functions[:0]
		if err := f.note(f.scan(s, deep)); err != nil {
			return err
		}
		f.table, f.heads = s.table.Table(), slices.Clone(s.functions)
		f.bodies = make([]once.Cell[body], len(f.heads))
		u.object.index.memory.Add(meter.Of[functionTable](), f.table.Memory(), meter.Slice(f.heads), meter.Slice(f.bodies))
		return nil
	})
}

func (f *functionTable) note(err error) error {
	if f.damage == nil {
		f.damage = err
	}
	return f.tree.index.tolerate(err)
}

// Walking a body of up to this many bytes costs less than reading it again
// only to learn that nothing was inlined there.
const smallBody = 512

// scan fills the scratch table and functions.
func (f *functionTable) scan(s *scratch, deep bool) error {
	t := f.tree
	if t.children == t.end {
		return nil
	}
	data, err := t.readWhole(s, &s.entries, t.info, t.offset, t.end-t.offset, 0)
	if err != nil {
		return err
	}
	r := t.reader(t.abbrevs, data, t.offset)
	r.Pos = int(t.children - t.offset)
	defer func() { f.jumped = r.jumped }()
	// For each entry whose children are being read, its function if it is one.
	const notFunction = math.MaxUint32
	open := s.scopes[:0]
	var e entry
	lastCall := 0 // the offset of the last inlined call
	for r.skipPlain(!deep) {
		at := r.Pos
		if !r.next(&e) {
			if r.Short() {
				return t.info.Damage(t.offset+uint64(at), "%s", r.fault())
			}
			if n := len(open) - 1; n >= 0 {
				if open[n] != notFunction {
					head := &s.functions[open[n]]
					if head.end = uint32(r.Pos); lastCall < int(head.children) {
						head.end = head.children
					}
				}
				open = open[:n]
			}
			continue
		}
		function, walk := uint32(notFunction), uint64(0)
		if e.kind == kindInlined {
			lastCall = at
		}
		if e.kind == kindFunction && e.hasCode() {
			added, err := f.add(s, &r, &e, at)
			if err != nil {
				return err
			}
			if added {
				function, walk = uint32(len(s.functions)-1), smallBody
			}
		}
		switch {
		case !e.children:
		case deep || !r.jump(&e, walk):
			open = append(open, function)
		default:
			if function != notFunction {
				s.functions[function].end = uint32(r.Pos)
			}
		}
	}
	s.scopes = open
	return nil
}

// add keeps the function e at offset at, and reports whether it has live code.
func (f *functionTable) add(s *scratch, r *entryReader, e *entry, at int) (bool, error) {
	sink := rangeSink{header: &f.tree.header, s: s, value: uint32(len(s.functions))}
	if err := f.note(sink.addAll(e.codeRef())); err != nil || sink.count == 0 {
		return false, err
	}
	head := functionHead{offset: uint32(at), entry: sink.first, children: uint32(r.Pos), end: uint32(r.Pos)}
	if sink.count > 1 {
		if err := f.note(sink.chooseEntry(e, &head.entry)); err != nil {
			return false, err
		}
	}
	if e.children {
		head.end = uint32(len(r.Data)) // until the scan finds better
	}
	s.functions = append(s.functions, head)
	return true, nil
}
