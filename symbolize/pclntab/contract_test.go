package pclntab_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func TestContract(t *testing.T) {
	path := unstripped.build(t)
	var hits []uint64
	for _, name := range []string{"main.outer", "main.main", "runtime.main"} {
		s := symbolNamed(t, path, name)
		for pc := s.Value; pc < s.Value+s.Size; pc += 5 {
			hits = append(hits, pc)
		}
	}
	misses := []uint64{0, symbolNamed(t, path, "main.total").Value, 1<<64 - 1}
	resolvertest.Check(t, open(t, path), hits, misses)
	resolvertest.CheckNoAllocs(t, open(t, path), append(hits, misses...))
}

var program = flag.String("program", "", "the Go program that benchmarks read, if not testdata/oracle")

func workload(b *testing.B) (path string, addrs []uint64) {
	if path = *program; path == "" {
		path = stripped.build(b)
	}
	text, random := parseELF(path).Section(".text"), rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		addrs = append(addrs, text.Addr+random.Uint64N(text.Size))
	}
	return path, addrs
}

func BenchmarkTable(b *testing.B) {
	path, addrs := workload(b)
	file := must(os.Open(path))
	defer file.Close()
	size := must(file.Stat()).Size()
	resolvertest.Benchmark(b, func() (symbolize.Resolver, error) { return pclntab.FromELF(file, size) }, addrs)
}

// The peer does less: it gives no inlined frames.
func BenchmarkGosym(b *testing.B) {
	path, addrs := workload(b)
	file := parseELF(path)
	resolvertest.Benchmark(b, func() (symbolize.Resolver, error) {
		table := openGosym(file)
		return symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
			path, line, fn := table.PCToLine(addr)
			if fn == nil {
				return dst, symbolize.ErrNotFound
			}
			return append(dst, symbolize.Frame{Function: fn.Name, File: path, Line: line}), nil
		}), nil
	}, addrs)
}
