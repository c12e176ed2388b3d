// Package meter counts the memory that lazily built tables keep, so that
// reporting it is one load however many tables there are.
package meter

import (
	"reflect"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
)

// A Meter is a count of bytes. A nil one counts nothing.
type Meter struct {
	// Account, if set before the first use, is charged for them too.
	Account *budget.Account
	bytes   atomic.Int64
}

// Add counts more.
func (m *Meter) Add(sizes ...int) {
	if m == nil {
		return
	}
	var total int64
	for _, size := range sizes {
		total += int64(size)
	}
	m.bytes.Add(total)
	m.Account.Keep(total)
}

// Drop forgets the count, for a table that was given up.
func (m *Meter) Drop() { m.Account.Keep(-m.bytes.Swap(0)) }

// Bytes returns the count.
func (m *Meter) Bytes() int64 { return m.bytes.Load() }

// Of returns the size of a T.
func Of[T any]() int { return int(reflect.TypeFor[T]().Size()) }

// Slice returns the size of the array behind s.
func Slice[T any](s []T) int { return cap(s) * Of[T]() }

// MapEntry is about what a map with small keys and values takes for each.
const MapEntry = 48
