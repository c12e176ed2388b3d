package symbolize_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

func TestBatchResolvesEachAddressOnce(t *testing.T) {
	var calls [5000]atomic.Int32
	r := symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		calls[addr].Add(1)
		return append(dst, symbolize.Frame{Entry: addr}), nil
	})
	addrs := make([]uint64, 3*len(calls))
	for i := range addrs {
		addrs[i] = uint64(i * 7919 % len(calls))
	}
	results, err := symbolize.Batch(t.Context(), r, addrs)
	if err != nil {
		t.Fatal(err)
	}
	for i, addr := range addrs {
		if frames := results[i].Frames; len(frames) != 1 || frames[0].Entry != addr || calls[addr].Load() != 1 {
			t.Fatalf("address %d gave %+v after %d calls", addr, frames, calls[addr].Load())
		}
	}
}

func TestBatchStopsWhenItsContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var calls atomic.Int32
	r := symbolize.ResolverFunc(func(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) {
		calls.Add(1)
		cancel()
		return dst, symbolize.ErrNotFound
	})
	addrs := make([]uint64, 10000)
	for i := range addrs {
		addrs[i] = uint64(i)
	}
	for _, r := range []symbolize.Resolver{r, &batching{}} {
		if results, err := symbolize.Batch(ctx, r, addrs); results != nil || !errors.Is(err, context.Canceled) {
			t.Errorf("%T: got %d results and error %v", r, len(results), err)
		}
	}
	if int(calls.Load()) > runtime.GOMAXPROCS(0) {
		t.Errorf("%d lookups, want at most one for each worker", calls.Load())
	}
}

// brokenBatches gives no results, with or without an error.
type brokenBatches struct {
	table
	err error
}

func (b brokenBatches) ResolveBatch(context.Context, []uint64) ([]symbolize.Result, error) {
	return nil, b.err
}

func TestBatchReportsAFailedBackend(t *testing.T) {
	for _, broken := range []brokenBatches{{err: io.ErrClosedPipe}, {}} {
		for _, r := range []symbolize.Resolver{
			broken, symbolize.Shift(broken, 1), symbolize.Chain(broken), symbolize.Chain(table{}, broken),
		} {
			results, err := symbolize.Batch(t.Context(), r, []uint64{2, 1})
			if results != nil || err == nil || broken.err != nil && !errors.Is(err, broken.err) {
				t.Errorf("%T over a backend with error %v gave %v, %v", r, broken.err, results, err)
			}
		}
	}
}

func TestBatchAllocatesLittleBesideItsResults(t *testing.T) {
	r := symbolize.ResolverFunc(func(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) {
		return append(dst, symbolize.Frame{Function: "f"}), nil
	})
	addrs := make([]uint64, 100_000) // whose results take 4 MB
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := symbolize.Batch(t.Context(), r, addrs)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 10<<20 {
		t.Errorf("allocated %d bytes, error %v", used, err)
	}
}

type bindable struct{ ctx context.Context }

func (b *bindable) Resolve(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) {
	return dst, cmp.Or(b.ctx.Err(), symbolize.ErrNotFound)
}

func (b *bindable) WithContext(ctx context.Context) symbolize.Resolver { return &bindable{ctx} }

type overriding struct{ *bindable }

func (overriding) Resolve(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) {
	return dst, symbolize.ErrUnmapped
}

func TestWithContextReachesThroughWrappersAndBypassesNone(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	inner := &bindable{t.Context()}
	lazy := symbolize.Lazy(func() (symbolize.Resolver, error) { return inner, nil })
	wrapped := symbolize.Chain(symbolize.Shift(symbolize.Observe(lazy, func(uint64, []symbolize.Frame, error) {}), 1))
	for _, c := range []struct {
		r    symbolize.Resolver
		want error
	}{
		{symbolize.WithContext(ended, wrapped), context.Canceled},
		{wrapped, symbolize.ErrNotFound},
		{symbolize.WithContext(ended, overriding{inner}), symbolize.ErrUnmapped},
	} {
		if _, err := c.r.Resolve(nil, 1); err != c.want {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}
