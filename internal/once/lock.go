package once

import (
	"context"
	"sync"
)

// A Lock is a mutex that a caller waits for only until its context ends. The
// zero value is unlocked.
type Lock struct {
	init sync.Once
	held chan struct{}
}

// Lock takes the lock, or returns the error of ctx.
func (l *Lock) Lock(ctx context.Context) error {
	if l.TryLock() {
		return nil
	}
	select {
	case l.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryLock takes the lock if it is free, and reports whether it was.
func (l *Lock) TryLock() bool {
	l.init.Do(func() { l.held = make(chan struct{}, 1) })
	select {
	case l.held <- struct{}{}:
		return true
	default:
		return false
	}
}

// Unlock gives the lock up.
func (l *Lock) Unlock() { <-l.held }
