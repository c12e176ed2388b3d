package resolvertest

import (
	"errors"
	"io"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

// Benchmark measures the resolvers that open returns, one sub-benchmark for
// each phase. An operation is:
//
//	open      open alone
//	first     open, and resolve addrs[0]
//	batch     open, and resolve all of addrs with symbolize.Batch
//	loop      open, and resolve all of addrs one by one
//	warm      one lookup, once all of addrs have been seen
//	parallel  the same from GOMAXPROCS goroutines
//
// A resolver that is an [io.Closer] is closed after use, which the first four
// phases count in their time. Misses are allowed; any other error fails b.
func Benchmark(b *testing.B, open func() (symbolize.Resolver, error), addrs []uint64) {
	b.Helper()
	if len(addrs) == 0 {
		b.Fatal("no addresses to measure")
	}
	with := func(b *testing.B, use func(symbolize.Resolver)) {
		r, err := open()
		if err != nil {
			b.Fatal(err)
		}
		defer closeResolver(b, r)
		use(r)
	}
	cold := func(name string, use func(*testing.B, symbolize.Resolver)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				with(b, func(r symbolize.Resolver) { use(b, r) })
			}
		})
	}
	warm := func(name string, measure func(*testing.B, symbolize.Resolver, []uint64)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			with(b, func(r symbolize.Resolver) {
				resolveLoop(b, r, addrs)
				measure(b, r, addrs)
			})
		})
	}
	cold("open", func(*testing.B, symbolize.Resolver) {})
	cold("first", func(b *testing.B, r symbolize.Resolver) { resolveLoop(b, r, addrs[:1]) })
	cold("batch", func(b *testing.B, r symbolize.Resolver) { resolveBatch(b, r, addrs) })
	cold("loop", func(b *testing.B, r symbolize.Resolver) { resolveLoop(b, r, addrs) })
	warm("warm", measureSerial)
	warm("parallel", measureParallel)
}

func closeResolver(b *testing.B, r symbolize.Resolver) {
	if closer, ok := r.(io.Closer); ok {
		if err := closer.Close(); err != nil {
			b.Error(err)
		}
	}
}

func resolveLoop(b *testing.B, r symbolize.Resolver, addrs []uint64) {
	var frames []symbolize.Frame
	for _, addr := range addrs {
		var err error
		frames, err = r.Resolve(frames[:0], addr)
		allowMiss(b, addr, err)
	}
}

func resolveBatch(b *testing.B, r symbolize.Resolver, addrs []uint64) {
	results, err := symbolize.Batch(b.Context(), r, addrs)
	if err != nil {
		b.Fatal(err)
	}
	for i, result := range results {
		allowMiss(b, addrs[i], result.Err)
	}
}

func allowMiss(b *testing.B, addr uint64, err error) {
	if err != nil && !errors.Is(err, symbolize.ErrNotFound) {
		b.Fatalf("address %#x: %v", addr, err)
	}
}

func measureSerial(b *testing.B, r symbolize.Resolver, addrs []uint64) {
	var frames []symbolize.Frame
	for i := 0; b.Loop(); i++ {
		if i == len(addrs) {
			i = 0
		}
		frames, _ = r.Resolve(frames[:0], addrs[i])
	}
}

func measureParallel(b *testing.B, r symbolize.Resolver, addrs []uint64) {
	var started atomic.Uint64
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		// Goroutines in step would warm the shared cache for each other.
		const goldenRatio = 0x9e3779b97f4a7c15
		i := int(started.Add(goldenRatio) >> 32 % uint64(len(addrs)))
		// Enough room that two goroutines' frames share no cache line.
		frames := make([]symbolize.Frame, 0, 32)
		for ; pb.Next(); i++ {
			if i == len(addrs) {
				i = 0
			}
			frames, _ = r.Resolve(frames[:0], addrs[i])
		}
	})
	b.StopTimer()
}
