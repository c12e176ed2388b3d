package resolvertest_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

type closer struct {
	symbolize.Resolver
	closed *int
}

func (c closer) Close() error {
	*c.closed++
	return nil
}

func TestBenchmarkClosesWhatItOpens(t *testing.T) {
	benchtime := flag.Lookup("test.benchtime").Value
	defer benchtime.Set(benchtime.String())
	if err := benchtime.Set("1x"); err != nil {
		t.Fatal(err)
	}
	var opened, closed int
	testing.Benchmark(func(b *testing.B) {
		resolvertest.Benchmark(b, func() (symbolize.Resolver, error) {
			opened++
			return closer{Resolver: symbolize.ResolverFunc(sound), closed: &closed}, nil
		}, slices.Concat(hits, misses))
	})
	const phases = 6
	if opened != phases || closed != phases {
		t.Errorf("opened %d and closed %d resolvers, want %d of each", opened, closed, phases)
	}
}

// BenchmarkOverhead shows what the helper itself adds to each phase.
func BenchmarkOverhead(b *testing.B) {
	resolvertest.Benchmark(b, func() (symbolize.Resolver, error) { return symbolize.ResolverFunc(sound), nil }, hits)
}
