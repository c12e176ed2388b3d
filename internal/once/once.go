// Package once builds values on first need.
package once

import (
	"context"
	"sync/atomic"
)

// A Cell holds a value that is built once. It remembers a permanent error as it
// would a value, but not others: a read that failed may work the next time.
type Cell[T any] struct {
	latest atomic.Pointer[attempt[T]]
}

type attempt[T any] struct {
	done atomic.Bool // err and value are final
	// wake is closed when the attempt ends. The first to wait makes it, since most
	// attempts have nobody waiting.
	wake  atomic.Pointer[chan struct{}]
	err   error
	value T
}

// ended is the wake of every attempt that has ended.
var ended = func() *chan struct{} {
	c := make(chan struct{})
	close(c)
	return &c
}()

// Get returns the value, which build fills in if no call has yet. Once it is
// there, Get takes no lock.
func (c *Cell[T]) Get(build func(*T) error) (*T, error) {
	return c.GetContext(context.Background(), build)
}

// GetContext is like Get, and waits for another's build only until ctx ends.
func (c *Cell[T]) GetContext(ctx context.Context, build func(*T) error) (*T, error) {
	for {
		a := c.latest.Load()
		switch {
		case a == nil:
			if a = c.try(build); a == nil {
				continue
			}
		case !a.done.Load():
			if err := a.wait(ctx); err != nil {
				return nil, err
			}
			continue
		}
		if a.err != nil {
			return nil, a.err
		}
		return &a.value, nil
	}
}

// Peek returns the value if it has been built, or else nil.
func (c *Cell[T]) Peek() *T {
	if a := c.latest.Load(); a != nil && a.done.Load() && a.err == nil {
		return &a.value
	}
	return nil
}

// Err returns the error that is remembered, if any.
func (c *Cell[T]) Err() error {
	if a := c.latest.Load(); a != nil && a.done.Load() {
		return a.err
	}
	return nil
}

// try returns nil if another goroutine began first.
func (c *Cell[T]) try(build func(*T) error) *attempt[T] {
	a := new(attempt[T])
	// A write before any read takes one fault on a fresh page, and not two.
	a.done.Store(false)
	if !c.latest.CompareAndSwap(nil, a) {
		return nil
	}
	defer func() { // also if build panics
		if !a.done.Load() {
			c.latest.Store(nil)
		}
		if wake := a.wake.Swap(ended); wake != nil {
			close(*wake)
		}
	}()
	a.err = build(&a.value)
	a.done.Store(a.err == nil || IsPermanent(a.err))
	return a
}

func (a *attempt[T]) wait(ctx context.Context) error {
	a.wake.CompareAndSwap(nil, new(make(chan struct{})))
	select {
	case <-*a.wake.Load():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
