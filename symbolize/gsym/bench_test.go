package gsym_test

import (
	"cmp"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

// benchSource opens the file in $SYMKIT_BENCH_FILE, or else a fixture.
func benchSource(b *testing.B) *objfile.File {
	f, err := objfile.Open(cmp.Or(os.Getenv("SYMKIT_BENCH_FILE"), fixture.Path(b, "gcc5.elf")))
	if err != nil {
		b.Fatal(err)
	}
	return f
}

// sample draws about n addresses evenly from the bytes of r's functions.
func sample(r symbolize.Resolver, n int) (addrs []uint64) {
	var total, offset uint64
	for each := range symbolize.Ranges(r, 0, math.MaxUint64) {
		total += each.End - each.Start
	}
	step := max(total/uint64(n), 1)
	for each := range symbolize.Ranges(r, 0, math.MaxUint64) {
		for ; offset < each.End-each.Start; offset += step {
			addrs = append(addrs, each.Start+offset)
		}
		offset -= each.End - each.Start
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	return addrs
}

func BenchmarkWrite(b *testing.B) {
	for b.Loop() {
		source := benchSource(b)
		if _, err := gsym.Write(b.Context(), io.Discard, source); err != nil {
			b.Fatal(err)
		}
		source.Close()
	}
}

// BenchmarkLookup compares an index with the file that it was made from.
func BenchmarkLookup(b *testing.B) {
	source := benchSource(b)
	defer source.Close()
	data, addrs := write(b, source), sample(source, 100_000)
	b.Run("first/gsym", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			open(b, data).Resolve(nil, addrs[i%len(addrs)])
		}
	})
	b.Run("first/source", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			f := benchSource(b)
			f.Resolve(nil, addrs[i%len(addrs)])
			f.Close()
		}
	})
	for i, r := range []symbolize.Resolver{open(b, data), source} {
		b.Run("warm/"+[]string{"gsym", "source"}[i], func(b *testing.B) {
			var frames []symbolize.Frame
			for _, addr := range addrs {
				frames, _ = r.Resolve(frames[:0], addr)
			}
			for i := 0; b.Loop(); i++ {
				frames, _ = r.Resolve(frames[:0], addrs[i%len(addrs)])
			}
		})
	}
}

// BenchmarkRemote counts what opening and one lookup fetch from an HTTP server.
func BenchmarkRemote(b *testing.B) {
	source := benchSource(b)
	defer source.Close()
	server, addrs := serve(b, write(b, source)), sample(source, 100_000)
	var requests, bytes []int64
	for i := 0; b.Loop(); i++ {
		server.open(b).Resolve(nil, addrs[i%len(addrs)])
		requests, bytes = append(requests, server.requests.Load()), append(bytes, server.bytes.Load())
	}
	for unit, counts := range map[string][]int64{"requests": requests, "bytes": bytes} {
		slices.Sort(counts)
		b.ReportMetric(float64(counts[len(counts)/2]), "median-"+unit)
		b.ReportMetric(float64(counts[len(counts)-1]), "most-"+unit)
	}
}
