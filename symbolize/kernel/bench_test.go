package kernel_test

import (
	"cmp"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/kernel"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// footprint gives bytes of live heap for each symbol, without and with the
// index by name, and what Memory says of the latter.
func footprint(t testing.TB, path string) (byAddr, byName, reported float64) {
	before := liveHeap()
	k, err := kernel.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	count := 0.0
	for range k.Symbols() {
		count++
	}
	byAddr = (liveHeap() - before) / count
	k.ByName("schedule")
	return byAddr, (liveHeap() - before) / count, float64(k.Memory()) / count
}

// BenchmarkList measures the list that KALLSYMS names, or the running kernel's.
func BenchmarkList(b *testing.B) {
	path := cmp.Or(os.Getenv("KALLSYMS"), "/proc/kallsyms")
	k, err := kernel.Load(path)
	if err != nil {
		b.Skip(err)
	}
	var addrs []uint64
	for s := range k.Symbols() {
		addrs = append(addrs, s.Addr)
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	b.Run("heap", func(b *testing.B) {
		for b.Loop() {
			byAddr, byName, _ := footprint(b, path)
			b.ReportMetric(byAddr, "B/symbol")
			b.ReportMetric(byName, "B/indexed-symbol")
		}
	})
	resolvertest.Benchmark(b, func() (symbolize.Resolver, error) { return kernel.Load(path) }, addrs)
}
