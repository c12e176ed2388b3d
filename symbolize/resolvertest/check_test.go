package resolvertest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

type frames = []symbolize.Frame

var hits, misses = []uint64{0x30, 0x10, 0x20}, []uint64{0, 0x100}

// sound answers from 0x10 to 0xff, with an Entry above the address as a cold
// part has.
func sound(dst frames, addr uint64) (frames, error) {
	if addr < 0x10 || addr > 0xff {
		return dst, symbolize.ErrUnmapped
	}
	return append(dst,
		symbolize.Frame{Function: "inner", Line: 3, Inlined: true},
		symbolize.Frame{Function: "outer", Line: 9, Entry: 0x80}), nil
}

// recorder keeps the failures that a check reports.
type recorder struct {
	testing.TB
	failures string
}

func (r *recorder) Helper() {}

func (r *recorder) Errorf(format string, args ...any) { r.failures += fmt.Sprintf(format, args...) }

// onHit is sound but for what change does to the frames it appends.
func onHit(change func(added frames)) symbolize.ResolverFunc {
	return func(dst frames, addr uint64) (frames, error) {
		out, err := sound(dst, addr)
		if err == nil {
			change(out[len(dst):])
		}
		return out, err
	}
}

// onMiss is sound but for its misses.
func onMiss(miss func(dst frames) (frames, error)) symbolize.ResolverFunc {
	return func(dst frames, addr uint64) (frames, error) {
		if out, err := sound(dst, addr); err == nil {
			return out, nil
		}
		return miss(dst)
	}
}

// onBatch is sound but for what it does to a batch.
type onBatch func(addrs []uint64, results []symbolize.Result) []symbolize.Result

func (onBatch) Resolve(dst frames, addr uint64) (frames, error) { return sound(dst, addr) }

func (change onBatch) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	results, err := symbolize.Batch(ctx, symbolize.ResolverFunc(sound), addrs)
	return change(addrs, results), err
}

func TestCheckAcceptsSoundResolvers(t *testing.T) {
	resolvertest.Check(t, symbolize.ResolverFunc(sound), hits, misses)
	resolvertest.Check(t, symbolize.ResolverFunc(sound), nil, misses)
	resolvertest.Check(t, onBatch(func(_ []uint64, r []symbolize.Result) []symbolize.Result { return r }), hits, misses)
	resolvertest.CheckNoAllocs(t, symbolize.ResolverFunc(sound), slices.Concat(hits, misses))
}

func TestCheckCatchesFaults(t *testing.T) {
	type (
		fn      = symbolize.ResolverFunc
		results = []symbolize.Result
	)
	var calls atomic.Int32
	var loading atomic.Bool
	var batchCache results
	var fill sync.Once
	own, _ := sound(nil, 0x10)

	for _, test := range []struct {
		fault string
		r     symbolize.Resolver
		want  string
	}{
		{"misses a hit", symbolize.Chain(), "failed: address not found"},
		{"answers a miss", fn(func(dst frames, _ uint64) (frames, error) { return sound(dst, 0x10) }), "want ErrNotFound"},
		{"answers with nothing", fn(func(dst frames, _ uint64) (frames, error) { return dst, nil }), "neither frames nor an error"},
		{"has its own miss error", onMiss(func(dst frames) (frames, error) { return dst, errors.New("no") }), "want ErrNotFound"},
		{"drops dst on a miss", onMiss(func(frames) (frames, error) { return nil, symbolize.ErrNotFound }), "already in dst"},
		{"grows dst on a miss", onMiss(func(dst frames) (frames, error) {
			return append(dst, symbolize.Frame{}), symbolize.ErrNotFound
		}), "along with an error"},
		{"overwrites dst", fn(func(dst frames, addr uint64) (frames, error) { return sound(dst[:0], addr) }), "already in dst"},
		{"lists outermost first", onHit(slices.Reverse[frames]), "Inlined"},
		{"marks nothing inlined", onHit(func(f frames) { f[0].Inlined = false }), "Inlined"},
		{"has a negative line", onHit(func(f frames) { f[0].Line = -1 }), "negative"},
		{"changes its mind", onHit(func(f frames) { f[0].Line = int(calls.Add(1)) }), "repeated Resolve"},
		{"is wrong while loading", onHit(func(f frames) {
			if !loading.Swap(true) {
				f[0].Function = ""
			}
		}), "concurrent Resolve"},
		{"hands out its own frames", fn(func(dst frames, addr uint64) (frames, error) {
			if _, err := sound(nil, addr); err != nil {
				return dst, err
			} else if dst == nil {
				return own, nil
			}
			return append(dst, own...), nil
		}), "caller changed its frames"},
		{"trusts spare room to be zero", fn(func(dst frames, addr uint64) (frames, error) {
			if _, err := sound(nil, addr); err != nil {
				return dst, err
			}
			dst = slices.Grow(dst, 1)[:len(dst)+1]
			dst[len(dst)-1].Function = "f"
			return dst, nil
		}), "reused dst"},
		{"batches differently", onBatch(func(_ []uint64, r results) results { r[1].Frames[0].Line++; return r }), "Batch at 0x10"},
		{"cuts a batch short", onBatch(func(_ []uint64, r results) results { return r[1:] }), "4 results for 5"},
		{"changes a batch's addresses", onBatch(func(a []uint64, r results) results {
			if cap(a) < 2*len(a) { // Batch's own copy is left alone
				a[0]++
			}
			return r
		}), "changed its addresses"},
		{"shares frames in a batch", onBatch(func(_ []uint64, r results) results { r[2] = r[1]; return r }), "changed other results"},
		{"lets a result grow into the next", onBatch(func(_ []uint64, r results) results {
			both := slices.Concat(r[1].Frames, r[2].Frames)
			r[1].Frames, r[2].Frames = both[:2], both[2:]
			return r
		}), "changed other results"},
		{"keeps a batch's results", onBatch(func(_ []uint64, r results) results {
			fill.Do(func() { batchCache = r })
			return batchCache
		}), "changed other results"},
	} {
		got := &recorder{}
		resolvertest.Check(got, test.r, hits, misses)
		if !strings.Contains(got.failures, test.want) {
			t.Errorf("a resolver that %s: reported %q, want %q in it", test.fault, got.failures, test.want)
		}
	}
}

func TestChecksRefuseToPassOnNothing(t *testing.T) {
	got := &recorder{}
	resolvertest.Check(got, symbolize.Chain(), nil, nil)
	resolvertest.CheckNoAllocs(got, symbolize.Chain(), nil)
	if strings.Count(got.failures, "no addresses") != 2 {
		t.Errorf("reported %q", got.failures)
	}
}

func TestCheckNoAllocsCatchesOneAllocatingAddress(t *testing.T) {
	r := onMiss(func(dst frames) (frames, error) { return dst, fmt.Errorf("wrapped: %w", symbolize.ErrNotFound) })
	got := &recorder{}
	resolvertest.CheckNoAllocs(got, r, append(slices.Repeat(hits, 100), misses[0]))
	if !strings.Contains(got.failures, "allocations") {
		t.Errorf("reported %q", got.failures)
	}
}
