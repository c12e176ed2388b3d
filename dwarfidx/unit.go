package dwarfidx

import (
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
)

// A unit is a compilation unit with its lazily built tables.
type unit struct {
	object *object
	offset uint64

	own   once.Cell[tree]
	split once.Cell[*tree]
	lines once.Cell[*lineTable]
	// Functions as found by jumping over types and bodies, and by a full walk.
	shallow, deep once.Cell[functionTable]
}

// A tree is a unit that is ready for its entries to be read.
type tree struct {
	header
	abbrevs *abbrevTable
}

// readTree reads through the window for entries, which are mostly wanted next.
func (o *object) readTree(s *scratch, t *tree, offset uint64) error {
	return o.readHeader(s, &s.entries, &t.header, offset, func(key abbrevKey, _ uint64) (table *abbrevTable, err error) {
		t.abbrevs, err = o.abbrevTable(s, key)
		return t.abbrevs, err
	})
}

// ownTree returns the unit as it stands in its own file.
func (u *unit) ownTree(w *work) (*tree, error) {
	return u.own.GetContext(w.ctx, func(t *tree) error {
		s := w.scratch()
		s.owed += unitWork
		err := u.object.readTree(s, t, u.offset)
		if err == nil || symbolize.IsPermanent(err) {
			u.object.index.memory.Add(meter.Of[tree]())
		}
		return err
	})
}

// fullTree returns the tree that has the unit's functions: that of its split
// file if there is one.
func (u *unit) fullTree(w *work) (*tree, error) {
	own, err := u.ownTree(w)
	if err != nil || own.splitName.class == classNone {
		return own, err
	}
	t, err := u.split.GetContext(w.ctx, func(t **tree) (err error) {
		*t, err = own.openSplit(w.scratch())
		return err
	})
	if err != nil {
		return nil, err
	}
	return *t, nil
}
