// Package problems collects the faults that a reader works around.
package problems

import (
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/symbolize"
)

// Max is how many a list keeps. Bad input can have one on every line.
const Max = 100

// A List keeps the first [Max] distinct errors. The zero value is empty.
//
// It is copied on each change, so that a lookup that meets known damage takes
// no lock and allocates nothing.
type List struct{ errs atomic.Pointer[[]error] }

func held(errs *[]error) []error {
	if errs == nil {
		return nil
	}
	return *errs
}

// Full reports whether Add would drop an error, so that none need be made.
func (l *List) Full() bool { return len(held(l.errs.Load())) == Max }

// Add keeps err, unless it is nil or reads like one that is there.
func (l *List) Add(err error) {
	for err != nil {
		old := l.errs.Load()
		errs := held(old)
		if len(errs) == Max || slices.ContainsFunc(errs, func(e error) bool { return same(e, err) }) {
			return
		}
		if l.errs.CompareAndSwap(old, new(append(slices.Clip(errs), err))) {
			return
		}
	}
}

// All returns the errors in the order in which they came.
func (l *List) All() []error { return slices.Clone(held(l.errs.Load())) }

func same(a, b error) bool {
	if reflect.TypeOf(a).Kind() == reflect.Pointer && a == b { // as one that a cell remembers is
		return true
	}
	x, aIsDamage := a.(*symbolize.DamageError)
	y, bIsDamage := b.(*symbolize.DamageError)
	if aIsDamage || bIsDamage {
		return aIsDamage && bIsDamage && *x == *y
	}
	return a.Error() == b.Error()
}
