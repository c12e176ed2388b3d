package once

import (
	"errors"
	"fmt"
	"sync"
	"testing"
)

func TestBuildsOnce(t *testing.T) {
	var c Cell[int]
	if c.Peek() != nil {
		t.Error("an empty cell has a value")
	}
	builds := 0
	build := func(n *int) error { builds++; *n = 7; return nil }
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if n, err := c.Get(build); err != nil || *n != 7 || n != c.Peek() {
				t.Errorf("got %v, %v", n, err)
			}
		})
	}
	group.Wait()
	if allocs := testing.AllocsPerRun(10, func() { c.Get(build) }); builds != 1 || allocs > 0 {
		t.Errorf("%d builds, and %v allocations for each use", builds, allocs)
	}
}

func TestRemembersOnlyDamage(t *testing.T) {
	damage := fmt.Errorf("wrapped: %w", fmt.Errorf("damaged: %w", ErrPermanent))
	for failure, remembered := range map[error]bool{damage: true, errors.New("offline"): false} {
		var c Cell[int]
		if n, err := c.Get(func(n *int) error { *n = 5; return failure }); n != nil || err != failure || c.Peek() != nil {
			t.Errorf("got %v, %v; want only %v", n, err, failure)
		}
		n, err := c.Get(func(n *int) error { *n++; return nil })
		if remembered && err != failure || !remembered && (err != nil || *n != 1) {
			t.Errorf("after %v, got %v, %v", failure, n, err)
		}
	}
}

func TestUsableAfterPanic(t *testing.T) {
	var c Cell[int]
	func() {
		defer func() { _ = recover() }()
		c.Get(func(*int) error { panic("in build") })
	}()
	if n, err := c.Get(func(n *int) error { *n = 1; return nil }); err != nil || *n != 1 {
		t.Errorf("got %v, %v", n, err)
	}
}
