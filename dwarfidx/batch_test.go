package dwarfidx_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/symbolize"
)

// hugeUnit has a function of 16 bytes at each multiple of 16 among addrs, named after its start.
func hugeUnit(opts ...dwarfidx.Option) (x *dwarfidx.Index, addrs []uint64) {
	var functions []*die
	for addr := uint64(0x1000); addr < 0x9000; addr++ {
		if addrs = append(addrs, addr); addr%16 == 0 {
			functions = append(functions, function(fmt.Sprint("f", addr), addr, addr+16))
		}
	}
	return newFile(v5).whole(functions, at(atLanguage, formData1, languageCPP)).index(opts...), addrs
}

func TestWorkersShareAHugeUnit(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	x, addrs := hugeUnit()
	results, err := symbolize.Batch(t.Context(), x, addrs)
	must(t, err)
	for i, r := range results {
		if got, want := describe(r.Frames, r.Err), fmt.Sprint("f", addrs[i]&^15); got != want {
			t.Fatalf("at %#x: got %s, want %s", addrs[i], got, want)
		}
	}
}

func TestBatchStopsWithinAHugeUnit(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	ctx, cancel := context.WithCancel(t.Context())
	var decoded atomic.Int64
	x, addrs := hugeUnit(dwarfidx.LinkageNames(func(uint64, string) (string, error) {
		cancel()
		decoded.Add(1)
		return "", nil
	}))
	if _, err := symbolize.Batch(ctx, x, addrs); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the end of the context", err)
	}
	if all := int64(len(addrs) / 16); decoded.Load() > all/4 {
		t.Errorf("%d of %d functions were decoded", decoded.Load(), all)
	}
}
