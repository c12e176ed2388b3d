package proc_test

import (
	"context"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize"
)

func TestBatchGoesOnReadingJITCode(t *testing.T) {
	f := newFake(t)
	put(t, f.root, "tmp/perf-5.map", []byte(strings.Repeat("0x1000 10 earlier\n", 200_000)+strings.Repeat("\x00", 512)+"0x1000 10 last\n"))
	s := f.open()
	for cuts := range 100 {
		results, err := symbolize.Batch(costtest.EndsAfter(6), s, []uint64{0x1000})
		if err == context.Canceled {
			continue
		}
		if err != nil || cuts < 2 || results[0].Err != nil || results[0].Frames[0].Function != "last" || len(s.Problems()) != 1 {
			t.Errorf("after %d cuts: got %v, %v, %v", cuts, results, err, s.Problems())
		}
		return
	}
	t.Error("the batch never got through")
}
