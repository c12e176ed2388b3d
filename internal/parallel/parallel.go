// Package parallel spreads numbered jobs over the available cores.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Workers is the most goroutines that [Do] runs jobs on.
func Workers() int { return runtime.GOMAXPROCS(0) }

// Do runs jobs 0 to n-1, starting them in that order, until ctx ends. Each
// worker calls start once for its own job function, which can thus hold
// scratch memory.
func Do(ctx context.Context, n int, start func() func(job int)) error {
	var next atomic.Int64
	Run(min(Workers(), n), func() {
		defer next.Store(int64(n)) // so that a panic stops the others
		run := start()
		for ctx.Err() == nil {
			job := next.Add(1) - 1
			if job >= int64(n) {
				return
			}
			run(int(job))
		}
	})
	return ctx.Err()
}

// Run calls work on n goroutines, one of them the caller's, and waits for all.
// A panic is raised again in the caller, who could not recover it from another
// goroutine.
func Run(n int, work func()) {
	var (
		panicked atomic.Pointer[any]
		others   sync.WaitGroup
	)
	guarded := func() {
		defer func() {
			if p := recover(); p != nil {
				panicked.CompareAndSwap(nil, &p)
			}
		}()
		work()
	}
	for range n - 1 {
		others.Go(guarded)
	}
	guarded()
	others.Wait()
	if p := panicked.Load(); p != nil {
		panic(*p)
	}
}

// Ranges splits the indexes up to n among the cores, for a pass that does
// little with each but waits on memory.
func Ranges(n int, pass func(first, end int)) {
	const size = 8192
	Do(context.Background(), (n+size-1)/size, func() func(int) {
		return func(job int) { pass(job*size, min((job+1)*size, n)) }
	})
}
