package objfile_test

import (
	"cmp"
	"debug/elf"
	"math/rand/v2"
	"os"
	"sort"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// benchFile is the ELF file in $SYMKIT_BENCH_FILE, or else a fixture.
func benchFile(b *testing.B) string {
	return cmp.Or(os.Getenv("SYMKIT_BENCH_FILE"), fixture.Path(b, "gcc5.elf"))
}

// sample draws addresses evenly from the bytes of functions.
func sample(symbols []elf.Symbol, count int) []uint64 {
	ends := make([]uint64, len(symbols))
	var total uint64
	for i, s := range symbols {
		total += s.Size
		ends[i] = total
	}
	rng := rand.New(rand.NewPCG(1, 1))
	addrs := make([]uint64, min(uint64(count), total))
	for i := range addrs {
		n := rng.Uint64N(total)
		at := sort.Search(len(ends), func(i int) bool { return ends[i] > n })
		addrs[i] = symbols[at].Value + symbols[at].Size - (ends[at] - n)
	}
	return addrs
}

func BenchmarkFile(b *testing.B) {
	path := benchFile(b)
	addrs := sample(functionSymbols(b, path), 100_000)
	b.Run("symkit", func(b *testing.B) {
		resolvertest.Benchmark(b, func() (symbolize.Resolver, error) { return objfile.Open(path) }, addrs)
	})
	b.Run("debug-dwarf", func(b *testing.B) {
		resolvertest.Benchmark(b, func() (symbolize.Resolver, error) { return openBaseline(path) }, addrs)
	})
}

// BenchmarkStack names a stack of 30 frames, by the scan that dladdr and many
// runtimes make, and by our chains.
func BenchmarkStack(b *testing.B) {
	path := benchFile(b)
	symbols := functionSymbols(b, path)
	stack := sample(symbols, 30)
	// The scan gets every advantage: functions only, in a compact table.
	type span struct{ start, size uint64 }
	spans := make([]span, len(symbols))
	for i, s := range symbols {
		spans[i] = span{start: s.Value, size: s.Size}
	}
	scan := symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		best := -1
		for i, s := range spans { // to the end, since a later symbol may fit better
			if addr-s.start < s.size && (best < 0 || s.start > spans[best].start) {
				best = i
			}
		}
		return append(dst, symbolize.Frame{Function: symbols[best].Name}), nil
	})
	for _, c := range []struct {
		name string
		symbolize.Resolver
	}{{"linear-scan", scan}, {"names-only", openPath(b, path, objfile.NamesOnly())}, {"full-frames", openPath(b, path)}} {
		b.Run(c.name, func(b *testing.B) {
			var frames []symbolize.Frame
			resolveStack := func() {
				frames = frames[:0]
				for _, addr := range stack {
					var err error
					if frames, err = c.Resolve(frames, addr); err != nil {
						b.Fatal(err)
					}
				}
			}
			for resolveStack(); b.Loop(); {
				resolveStack()
			}
		})
	}
}
