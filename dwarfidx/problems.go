package dwarfidx

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
)

// Problems returns the first hundred faults that lookups have met so far, also
// those that they could work around: damage, and supplementary or split files
// that were not to be had.
func (x *Index) Problems() []error {
	if list := x.problems.list.Load(); list != nil {
		return slices.Clone(*list)
	}
	return nil
}

const maxProblems = 100

// problems is copied on each change, so that a lookup that meets known damage
// takes no lock and allocates nothing.
type problems struct{ list atomic.Pointer[[]error] }

func (p *problems) add(err error) {
	for {
		var list []error
		old := p.list.Load()
		if old != nil {
			list = *old
		}
		if len(list) == maxProblems || slices.ContainsFunc(list, func(e error) bool { return sameFault(e, err) }) {
			return
		}
		if p.list.CompareAndSwap(old, new(append(slices.Clip(list), err))) {
			return
		}
	}
}

func sameFault(a, b error) bool {
	x, aIsDamage := a.(*symbolize.DamageError)
	y, bIsDamage := b.(*symbolize.DamageError)
	if aIsDamage || bIsDamage {
		return aIsDamage && bIsDamage && *x == *y
	}
	return a.Error() == b.Error()
}

// errAbsent stands for a supplementary file that could not be opened. The
// cause is among the problems already.
var errAbsent = errors.New("the supplementary file is absent")

// tolerate notes damage, so that decoding can go on with what was readable.
// It returns other errors, since a table built around a failed read would be
// wrong for good.
func (x *Index) tolerate(err error) error {
	switch {
	case err == nil || err == errAbsent:
		return nil
	case once.IsDamage(err):
		x.problems.add(err)
		return nil
	}
	return err
}
