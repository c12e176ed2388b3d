package dwarfidx

import (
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
	return cell.GetContext(w.ctx, func(f *functionTable) (err error) {
		if f.tree, err = u.fullTree(w); err != nil {
			return err
		}
		s := w.scratch()
		s.table.Reset()
		s.functions = s.functions[:0]
		if err := f.note(f.scan(w, deep)); err != nil {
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
