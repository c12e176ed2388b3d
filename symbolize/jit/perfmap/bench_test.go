package perfmap_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sort"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/jit/perfmap"
)

// nodeLike returns a map of n functions that do not overlap.
func nodeLike(n int, shuffled bool) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	lines := make([]string, n)
	start := uint64(0x7fb1bc000000)
	for i := range lines {
		size := 32 + random.Uint64N(2000)
		lines[i] = fmt.Sprintf("%x %x JS:*handler%d /srv/app/lib/module%d.js:%d:13\n", start, size, i, i%997, i%500)
		start += (size + 63) &^ 63
	}
	if shuffled {
		random.Shuffle(n, func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	}
	return []byte(strings.Join(lines, ""))
}

// scanAndSort is the usual reader. It handles neither overlaps nor growth.
func scanAndSort(r io.Reader) int {
	type symbol struct {
		start, size uint64
		name        string
	}
	var symbols []symbol
	for lines := bufio.NewScanner(r); lines.Scan(); {
		fields := strings.SplitN(lines.Text(), " ", 3)
		if len(fields) < 3 {
			continue
		}
		start, err1 := strconv.ParseUint(strings.TrimPrefix(fields[0], "0x"), 16, 64)
		size, err2 := strconv.ParseUint(strings.TrimPrefix(fields[1], "0x"), 16, 64)
		if err1 == nil && err2 == nil {
			symbols = append(symbols, symbol{start, size, fields[2]})
		}
	}
	sort.Slice(symbols, func(i, j int) bool { return symbols[i].start < symbols[j].start })
	return len(symbols)
}

func BenchmarkLoad(b *testing.B) {
	const n = 1_000_000
	for _, order := range []string{"rising", "shuffled"} {
		data := nodeLike(n, order == "shuffled")
		measure := func(name string, load func(io.Reader) int) {
			b.Run(order+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				b.ReportAllocs()
				for b.Loop() {
					if got := load(bytes.NewReader(data)); got != n {
						b.Fatalf("loaded %d functions, want %d", got, n)
					}
					b.StopTimer()
					runtime.GC()
					b.StartTimer()
				}
			})
		}
		measure("perfmap", func(r io.Reader) int {
			file, _ := perfmap.Read(r)
			return file.Map().Len()
		})
		measure("scanner", scanAndSort)
	}
}
