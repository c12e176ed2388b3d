package download

import (
	"context"
	"sync"
)

// Flights lets callers who want the same file share one download. The zero value is ready.
type Flights[K comparable] struct {
	mu      sync.Mutex
	flights map[K]*flight
}

// A flight's result is set before done closes.
type flight struct {
	waiters int // under Flights.mu
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
}

// Do waits for the one fetch of key, which goes on while anyone wants it. Its
// goroutine ends before the last caller returns.
func (g *Flights[K]) Do(ctx context.Context, key K, fetch func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	f := g.join(ctx, key, fetch)
	defer g.leave(key, f)
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *Flights[K]) join(ctx context.Context, key K, fetch func(context.Context) error) *flight {
	g.mu.Lock()
	defer g.mu.Unlock()
	if f := g.flights[key]; f != nil {
		f.waiters++
		return f
	}
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f := &flight{waiters: 1, cancel: cancel, done: make(chan struct{})}
	if g.flights == nil {
		g.flights = map[K]*flight{}
	}
	g.flights[key] = f
	go func() {
		defer close(f.done)
		f.err = fetch(detached)
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.flights[key] == f {
			delete(g.flights, key)
		}
	}()
	return f
}

func (g *Flights[K]) leave(key K, f *flight) {
	g.mu.Lock()
	f.waiters--
	last := f.waiters == 0
	if last && g.flights[key] == f {
		delete(g.flights, key) // so that nobody joins a cancelled download
	}
	g.mu.Unlock()
	if last {
		f.cancel()
		<-f.done // a program that exits next leaves no partial file
	}
}
