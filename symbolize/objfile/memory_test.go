package objfile_test

import (
	"runtime"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools of scratch
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// reportedShare returns the memory that a file reports after lookups, as a
// share of what the heap has grown by.
func reportedShare(t testing.TB, path string, opts ...objfile.Option) float64 {
	addrs := sample(functionSymbols(t, path), 50_000)
	before := liveHeap()
	f := openPath(t, path, opts...)
	var frames []symbolize.Frame
	for _, addr := range addrs {
		frames, _ = f.Resolve(frames[:0], addr)
	}
	defer runtime.KeepAlive(addrs)
	return float64(f.Memory()) / float64(liveHeap()-before)
}

func TestMemoryMatchesTheHeap(t *testing.T) {
	program, _ := buildGo(t)
	for source, opts := range map[string][]objfile.Option{"pclntab": nil, "compressed DWARF": {withoutGoTable}, "symbols": {objfile.NamesOnly()}} {
		if share := reportedShare(t, program, opts...); share < 0.8 || share > 1.2 {
			t.Errorf("%s: reported %.2f of the heap", source, share)
		}
	}
}

func BenchmarkMemory(b *testing.B) {
	var share float64
	for b.Loop() {
		share = reportedShare(b, benchFile(b))
	}
	b.ReportMetric(share, "reported/heap")
}
