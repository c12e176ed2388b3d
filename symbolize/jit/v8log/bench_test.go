package v8log

import (
	"bufio"
	"bytes"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func BenchmarkRead(b *testing.B) {
	log := bytes.Repeat(fixture.Read(b, "v8.log"), 200)
	b.Run("v8log", func(b *testing.B) {
		b.SetBytes(int64(len(log)))
		for b.Loop() {
			if _, err := Read(bytes.NewReader(log)); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("split only", func(b *testing.B) {
		b.SetBytes(int64(len(log)))
		for b.Loop() {
			for lines := bufio.NewScanner(bytes.NewReader(log)); lines.Scan(); {
				_ = strings.Split(lines.Text(), ",")
			}
		}
	})
}

// BenchmarkLongLog reports the most memory held while a million scripts come and go.
func BenchmarkLongLog(b *testing.B) {
	var peak uint64
	for b.Loop() {
		out, in := io.Pipe()
		go func() {
			w := bufio.NewWriterSize(in, readSize)
			churn(w, 1e6)
			in.CloseWithError(w.Flush())
		}()
		r := NewReader(out)
		for n := 0; ; n++ {
			if _, err := r.Next(); err != nil {
				break
			}
			if n%20011 == 0 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				peak = max(peak, stats.HeapAlloc)
			}
		}
		b.ReportMetric(float64(r.lines.Offset())/1e6, "log-MB")
	}
	b.ReportMetric(float64(peak)/1e6, "peak-heap-MB")
}
