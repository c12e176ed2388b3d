package etw

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"testing"

	"github.com/symkit/symkit/symbolize/jit"
)

// realTrace returns net.4.5.2.x64.etl, from the test inputs of PerfView.
func realTrace(t testing.TB) []byte {
	path := os.Getenv("SYMKIT_ETL_FILE")
	if path == "" {
		t.Skip("SYMKIT_ETL_FILE does not name PerfView's net.4.5.2.x64.etl")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if z, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		if data, err = io.ReadAll(z); err != nil {
			t.Fatal(err)
		}
	}
	return data
}

// The counts of loads and unloads are PerfView's. The rest comes from a
// separate decoder.
func TestRealTrace(t *testing.T) {
	const (
		pid, start, size = 3676, 0x7f95eb10090, 633
		loaded, unloaded = 1972564250, 2024616131
		name             = "System.AppDomain.SetupDomain"
	)
	data := realTrace(t)
	if !Detect(data[:4096]) {
		t.Error("the trace is not detected")
	}
	r, counts := NewReader(bytes.NewReader(data)), map[Kind]int{}
	for record, err := r.Next(); err != io.EOF; record, err = r.Next() {
		if err != nil {
			t.Fatal(err)
		}
		e, err := Decode(record)
		if err != nil {
			t.Fatal(err)
		}
		counts[e.Kind]++
	}
	if want := map[Kind]int{KindAdd: 290, KindRemove: 288, KindRundown: 16702, KindReset: 1}; !maps.Equal(counts, want) {
		t.Errorf("got %v, want %v", counts, want)
	}

	tr := NewTracker(jit.History(1000))
	if err := tr.ReadETL(bytes.NewReader(data)); err != nil {
		t.Fatal(err)
	}
	wantProblems(t, tr.Problems())
	wantName(t, tr.At(pid, loaded-1), start, miss)
	wantName(t, tr.At(pid, loaded), start, name)
	wantName(t, tr.At(pid, unloaded-1), start+size-1, name)
	wantName(t, tr.At(pid, unloaded-1), start+size, miss)
	wantName(t, tr.At(pid, unloaded), start, miss)
}

func BenchmarkRealTrace(b *testing.B) {
	data := realTrace(b)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if err := NewTracker().ReadETL(bytes.NewReader(data)); err != nil {
			b.Fatal(err)
		}
	}
}
