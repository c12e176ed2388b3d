// Package once builds values on first need.
package once

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/symbolize"
)

// A Cell holds a value that is built once. It remembers damage as it would a
// value, but not other errors: a read that failed may work the next time.
type Cell[T any] struct {
	done atomic.Pointer[outcome[T]]
	mu   sync.Mutex
}

type outcome[T any] struct {
	// Stored first, so that an untouched page takes one fault and not two.
	begun bool
	err   error
	value T
}

// Get returns the value, which build fills in if no call has yet. Once it is
// there, Get takes no lock.
func (c *Cell[T]) Get(build func(*T) error) (*T, error) {
	o := c.done.Load()
	if o == nil {
		o = c.fill(build)
	}
	if o.err != nil {
		return nil, o.err
	}
	return &o.value, nil
}

// Peek returns the value if it has been built, or else nil.
func (c *Cell[T]) Peek() *T {
	if o := c.done.Load(); o != nil && o.err == nil {
		return &o.value
	}
	return nil
}

func (c *Cell[T]) fill(build func(*T) error) *outcome[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := c.done.Load()
	if o == nil {
		o = &outcome[T]{begun: true}
		if o.err = build(&o.value); o.err == nil || IsDamage(o.err) {
			c.done.Store(o)
		}
	}
	return o
}

// IsDamage reports whether err blames the input, so that trying again is futile.
func IsDamage(err error) bool {
	_, ok := errors.AsType[*symbolize.DamageError](err)
	return ok
}
