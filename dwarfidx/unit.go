package dwarfidx

import (
	"sync"

	"github.com/symkit/symkit/internal/once"
)

// A unit is a compilation unit with its lazily built tables.
type unit struct {
	object *object
	offset uint64

	own   once.Cell[tree]
	split once.Cell[*tree]
	lines once.Cell[lineTable]
	// Functions as found by jumping over types and bodies, and by a full walk.
	shallow, deep once.Cell[functionTable]

	mu sync.Mutex // guards the joining of paths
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
	return u.own.Get(func(t *tree) error { return u.object.readTree(w.scratch(), t, u.offset) })
}

// fullTree returns the tree that has the unit's functions: that of its split
// file if there is one.
func (u *unit) fullTree(w *work) (*tree, error) {
	own, err := u.ownTree(w)
	if err != nil || own.splitName.class == classNone {
		return own, err
	}
	t, err := u.split.Get(func(t **tree) (err error) {
		*t, err = own.openSplit(w.scratch())
		return err
	})
	if err != nil {
		return nil, err
	}
	return *t, nil
}
