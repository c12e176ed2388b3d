package symbolize_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand"
	"slices"
	"testing"
	"testing/quick"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// A table is a resolver, and also the model that the combinators are held
// to: each has a counterpart here that builds one table from others.
type table map[uint64]symbolize.Result

func (tab table) at(addr uint64) symbolize.Result {
	if r, ok := tab[addr]; ok {
		return r
	}
	return symbolize.Result{Err: symbolize.ErrNotFound}
}

func (tab table) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	r := tab.at(addr)
	return append(dst, r.Frames...), r.Err
}

// batching is a table that takes batches, and records them.
type batching struct {
	table
	batches [][]uint64
}

func (b *batching) ResolveBatch(_ context.Context, addrs []uint64) (results []symbolize.Result, _ error) {
	b.batches = append(b.batches, slices.Clone(addrs))
	for i, addr := range addrs {
		if i > 0 && addrs[i-1] >= addr {
			return nil, fmt.Errorf("addresses do not rise: %x", addrs)
		}
		frames, err := b.Resolve(nil, addr)
		results = append(results, symbolize.Result{Frames: frames, Err: err})
	}
	return results, nil
}

func named(function string) symbolize.Result {
	return symbolize.Result{Frames: []symbolize.Frame{{Function: function}}}
}

// randomAddr stays near zero, on both sides, so that shifts wrap.
func randomAddr(rng *rand.Rand) uint64 { return uint64(rng.Int63n(16) - 8) }

func randomTable(rng *rand.Rand, damage bool) table {
	tab := table{}
	for range rng.Intn(20) {
		var r symbolize.Result
		switch kind := rng.Intn(6); {
		case kind == 0:
			r.Err = symbolize.Miss(1 + rng.Intn(4))
		case kind == 1 && damage:
			r.Err = &symbolize.DamageError{Section: "test", Offset: rng.Uint64()}
		default:
			for depth := rng.Intn(3); depth >= 0; depth-- {
				f := symbolize.Frame{Line: rng.Intn(1000), Entry: uint64(rng.Intn(3)) << 20, Inlined: depth > 0}
				if rng.Intn(2) == 0 {
					f.Function = fmt.Sprint("f", rng.Int())
				}
				r.Frames = append(r.Frames, f)
			}
		}
		tab[randomAddr(rng)] = r
	}
	return tab
}

func shiftModel(tab table, bias uint64) table {
	shifted := table{}
	for addr, r := range tab {
		r.Frames = slices.Clone(r.Frames)
		for i, f := range r.Frames {
			if f.Entry != 0 {
				r.Frames[i].Entry += bias
			}
		}
		shifted[addr+bias] = r
	}
	return shifted
}

func chainModel(links []table) table {
	chained := table{}
	for _, link := range links {
		for addr := range link {
			chained[addr] = chainModelAt(links, addr)
		}
	}
	return chained
}

func chainModelAt(links []table, addr uint64) symbolize.Result {
	var answers [][]symbolize.Frame
	var damage, reasons []error
	for _, link := range links {
		switch r := link.at(addr); {
		case r.Err == nil:
			answers = append(answers, r.Frames)
		case !errors.Is(r.Err, symbolize.ErrNotFound):
			damage = append(damage, r.Err)
		case r.Err != symbolize.ErrNotFound:
			reasons = append(reasons, r.Err)
		}
	}
	switch {
	case answers != nil:
		frames := slices.Clone(answers[0])
		outer := &frames[len(frames)-1]
		for _, other := range answers[1:] {
			if from := other[len(other)-1]; outer.Function == "" && from.Function != "" {
				outer.Function = from.Function
				if outer.Entry == 0 {
					outer.Entry = from.Entry
				}
			}
		}
		return symbolize.Result{Frames: frames}
	case damage != nil:
		return symbolize.Result{Err: errors.Join(damage...)}
	}
	return symbolize.Result{Err: append(reasons, symbolize.ErrNotFound)[0]}
}

// randomResolver nests combinators, and returns the table that they amount to.
func randomResolver(rng *rand.Rand, depth int, damage bool) (symbolize.Resolver, table) {
	if depth == 0 {
		tab := randomTable(rng, damage)
		return []symbolize.Resolver{tab, symbolize.ResolverFunc(tab.Resolve), &batching{table: tab}}[rng.Intn(3)], tab
	}
	r, tab := randomResolver(rng, depth-1, damage)
	switch rng.Intn(6) {
	case 0:
		return symbolize.Lazy(func() (symbolize.Resolver, error) { return r, nil }), tab
	case 1:
		return symbolize.Observe(r, func(uint64, []symbolize.Frame, error) {}), tab
	case 2:
		bias := randomAddr(rng)
		return symbolize.Shift(r, bias), shiftModel(tab, bias)
	}
	var links []symbolize.Resolver
	var tabs []table
	for range rng.Intn(5) {
		links, tabs = append(links, r), append(tabs, tab)
		r, tab = randomResolver(rng, depth-1, damage)
	}
	return symbolize.Chain(links...), chainModel(tabs)
}

func sameResult(a, b symbolize.Result) bool {
	return slices.Equal(a.Frames, b.Frames) && fmt.Sprint(a.Err) == fmt.Sprint(b.Err) &&
		errors.Is(a.Err, symbolize.ErrNotFound) == errors.Is(b.Err, symbolize.ErrNotFound)
}

func forSeeds(t *testing.T, count int, test func(*rand.Rand)) {
	t.Helper()
	property := func(seed int64) bool {
		test(rand.New(rand.NewSource(seed)))
		return !t.Failed()
	}
	if err := quick.Check(property, &quick.Config{MaxCount: count, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestCombinatorsMatchModel(t *testing.T) {
	forSeeds(t, 1000, func(rng *rand.Rand) {
		r, model := randomResolver(rng, rng.Intn(4), true)
		addrs := make([]uint64, rng.Intn(200))
		for i := range addrs {
			addrs[i] = randomAddr(rng)
		}
		given := slices.Clone(addrs)
		results, err := symbolize.Batch(t.Context(), r, given)
		if err != nil || len(results) != len(addrs) || !slices.Equal(given, addrs) {
			t.Errorf("Batch of %x gave %d results and error %v, and left %x", addrs, len(results), err, given)
			return
		}
		for i, addr := range addrs {
			frames, err := r.Resolve(nil, addr)
			single, want := symbolize.Result{Frames: frames, Err: err}, model.at(addr)
			if !sameResult(single, want) || !sameResult(results[i], want) {
				t.Errorf("at %#x:\nResolve %+v\nBatch   %+v\nwant    %+v", addr, single, results[i], want)
				return
			}
		}
	})
}

func TestCombinatorsKeepTheContract(t *testing.T) {
	forSeeds(t, 100, func(rng *rand.Rand) {
		r, model := randomResolver(rng, 3, false)
		hits, misses := []uint64{}, []uint64{1 << 40}
		for addr, want := range model {
			if want.Err == nil {
				hits = append(hits, addr)
			} else {
				misses = append(misses, addr)
			}
		}
		resolvertest.Check(t, r, hits, misses)
		resolvertest.CheckNoAllocs(t, r, slices.Concat(hits, misses))
	})
}
