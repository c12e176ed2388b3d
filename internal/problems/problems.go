// Package problems collects the faults that a reader works around.
package problems

import (
	"slices"
	"sync"
)

// Max is how many a list keeps. Bad input can have one on every line.
const Max = 100

// A List keeps the first [Max] distinct errors. The zero value is empty, and
// it is safe for concurrent use.
type List struct {
	mu   sync.Mutex
	errs []error
	seen map[string]bool
}

// Full reports whether Add would drop an error, so that none need be made.
func (l *List) Full() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.errs) == Max
}

// Add keeps err, unless it is nil or reads like one that is there.
func (l *List) Add(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil || len(l.errs) == Max || l.seen[err.Error()] {
		return
	}
	if l.seen == nil {
		l.seen = make(map[string]bool)
	}
	l.errs, l.seen[err.Error()] = append(l.errs, err), true
}

// All returns the errors in the order in which they came.
func (l *List) All() []error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.errs)
}
