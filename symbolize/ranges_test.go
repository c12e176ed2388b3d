package symbolize_test

import (
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

// A board has an answer for each small address, in 16 ranges of one size.
type board []symbolize.Result

func (b board) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if addr >= uint64(len(b)) {
		return dst, symbolize.ErrNotFound
	}
	return append(dst, b[addr].Frames...), b[addr].Err
}

func (b board) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		size := uint64(len(b) / 16)
		for end = min(end, uint64(len(b))); start < end; {
			r := symbolize.Range{Start: start, End: min(start-start%size+size, end), Result: b[start]}
			r.Frames, start = slices.Clone(r.Frames), r.End
			if r.Err != symbolize.ErrNotFound && !yield(r) {
				return
			}
		}
	}
}

// randomBoard has 16 ranges of the given size.
func randomBoard(random *rand.Rand, size int) (b board) {
	for range 16 {
		n := 1 + random.IntN(99)
		answers := []symbolize.Result{
			{Err: symbolize.ErrNotFound},
			{Err: new(symbolize.DamageError)},
			{Frames: []symbolize.Frame{{Line: n}}},
			{Frames: []symbolize.Frame{{Function: string(rune('a' + n)), Entry: uint64(n)}}},
		}
		b = append(b, slices.Repeat(answers[random.IntN(4):][:1], size)...)
	}
	return b
}

func TestRangesOfWrappersEqualLookups(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		last := randomBoard(random, 5)
		r := symbolize.Shift(symbolize.Chain(
			randomBoard(random, 3),
			symbolize.Observe(randomBoard(random, 7), func(uint64, []symbolize.Frame, error) {}),
			symbolize.Lazy(func() (symbolize.Resolver, error) { return last, nil }),
		), uint64(random.IntN(40)-20))
		start, end := random.Uint64N(30), 60+random.Uint64N(90)
		listed := make(map[uint64]symbolize.Result)
		for each := range symbolize.Ranges(r, start, end) {
			for addr := each.Start; addr < each.End; addr++ {
				listed[addr] = symbolize.Result{Frames: slices.Clone(each.Frames), Err: each.Err}
			}
		}
		for addr := range uint64(200) {
			frames, err := r.Resolve(nil, addr)
			got, ok := listed[addr]
			if want := addr >= start && addr < end && !errors.Is(err, symbolize.ErrNotFound); ok != want ||
				ok && (!slices.Equal(got.Frames, frames) || (got.Err == nil) != (err == nil)) {
				t.Fatalf("seed %d, address %d: listed %+v, but Resolve gives %+v and error %v", seed, addr, got, frames, err)
			}
		}
	}
}

func TestRangesOfAPlainResolver(t *testing.T) {
	b := randomBoard(rand.New(rand.NewPCG(1, 1)), 1)
	plain := symbolize.ResolverFunc(b.Resolve)
	for _, r := range []symbolize.Resolver{plain, symbolize.Chain(plain, b), symbolize.Chain(b, plain)} {
		all := slices.Collect(symbolize.Ranges(r, 0, math.MaxUint64))
		if !errors.Is(all[len(all)-1].Err, errors.ErrUnsupported) {
			t.Errorf("got %+v", all)
		}
	}
}

// Resolve would ask the last link about these addresses, so what the first says is not the answer.
func TestRangesThatOnlyAPlainResolverCouldComplete(t *testing.T) {
	plain := symbolize.ResolverFunc(board(slices.Repeat([]symbolize.Result{{Frames: []symbolize.Frame{{Function: "f"}}}}, 16)).Resolve)
	for _, open := range []symbolize.Result{{Frames: []symbolize.Frame{{Line: 1}}}, {Err: new(symbolize.DamageError)}} {
		first := board(slices.Repeat([]symbolize.Result{open}, 16))
		all := slices.Collect(symbolize.Ranges(symbolize.Chain(first, plain), 0, 1))
		if len(all) != 1 || !errors.Is(all[0].Err, errors.ErrUnsupported) || errors.Is(all[0].Err, new(symbolize.DamageError)) {
			t.Errorf("got %+v", all)
		}
	}
}
