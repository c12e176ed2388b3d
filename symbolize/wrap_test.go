package symbolize_test

import (
	"io/fs"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

func TestLazyOpensOnceAtFirstLookup(t *testing.T) {
	for _, failure := range []error{nil, fs.ErrPermission} {
		var opens atomic.Int32
		r := symbolize.Lazy(func() (symbolize.Resolver, error) {
			opens.Add(1)
			return table{1: named("one")}, failure
		})
		if _, err := symbolize.Batch(t.Context(), r, nil); err != nil || opens.Load() != 0 {
			t.Errorf("an empty batch gave %v after %d opens", err, opens.Load())
		}
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() {
				if _, err := r.Resolve(nil, 1); err != failure {
					t.Errorf("Resolve gave error %v, want %v", err, failure)
				}
				// A failed open is each address's error, so that a chain can go on.
				if results, err := symbolize.Batch(t.Context(), r, []uint64{1}); err != nil || results[0].Err != failure {
					t.Errorf("Batch gave %v, %v; want a result with error %v", results, err, failure)
				}
			})
		}
		group.Wait()
		if opens.Load() != 1 {
			t.Errorf("opened %d times", opens.Load())
		}
	}
}

func TestLazyWithoutAResolverFails(t *testing.T) {
	r := symbolize.Lazy(func() (symbolize.Resolver, error) { return nil, nil })
	if frames, err := r.Resolve(make([]symbolize.Frame, 1), 1); err == nil || len(frames) != 1 {
		t.Errorf("got %v, %v; want dst and an error", frames, err)
	}
}

func TestWrappersForwardBatches(t *testing.T) {
	inner := &batching{}
	observed := symbolize.Observe(symbolize.Chain(inner), func(uint64, []symbolize.Frame, error) {})
	r := symbolize.Shift(symbolize.Lazy(func() (symbolize.Resolver, error) { return observed, nil }), 10)
	if _, err := symbolize.Batch(t.Context(), r, []uint64{12, 9, 11, 12}); err != nil {
		t.Fatal(err)
	}
	if want := [][]uint64{{1, 2, 1<<64 - 1}}; !reflect.DeepEqual(inner.batches, want) {
		t.Errorf("got batches %v, want %v", inner.batches, want)
	}
}

func TestObserveSeesEachLookup(t *testing.T) {
	want := table{1: named("one"), 2: {Err: symbolize.ErrStripped}, 3: named("three"), 4: {Err: fs.ErrClosed}}
	seen := table{}
	r := symbolize.Observe(want, func(addr uint64, frames []symbolize.Frame, err error) {
		if _, again := seen[addr]; again {
			t.Errorf("saw %d twice", addr)
		}
		seen[addr] = symbolize.Result{Frames: append([]symbolize.Frame(nil), frames...), Err: err}
	})
	earlier := []symbolize.Frame{{Function: "earlier"}}
	r.Resolve(earlier, 1)
	r.Resolve(earlier, 2)
	symbolize.Batch(t.Context(), r, []uint64{4, 3, 4})
	if !reflect.DeepEqual(seen, want) {
		t.Errorf("saw %+v, want %+v", seen, want)
	}
}
