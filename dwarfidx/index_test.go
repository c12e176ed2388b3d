package dwarfidx_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (want answers) check(t *testing.T, how string, addr uint64, got []symbolize.Frame, err error) {
	if !slices.Equal(got, want[addr]) || (want[addr] == nil) != errors.Is(err, symbolize.ErrNotFound) {
		t.Fatalf("%s at %#x:\n got %+v, %v\nwant %+v", how, addr, got, err, want[addr])
	}
}

// checkAll compares every address with the model: one by one in random order
// in one new index, and as a batch in another.
func (m *image) checkAll(t *testing.T, open func(...dwarfidx.Option) *dwarfidx.Index) {
	t.Helper()
	want, addrs := answersOf(m.sources...), m.addresses()
	x, batch := open(), open()
	var frames []symbolize.Frame
	var err error
	for _, i := range newDice(1).Perm(len(addrs)) {
		frames, err = x.Resolve(frames[:0], addrs[i])
		want.check(t, "Resolve", addrs[i], frames, err)
	}
	results, err := symbolize.Batch(t.Context(), batch, addrs)
	must(t, err)
	for i, r := range results {
		want.check(t, "Batch", addrs[i], r.Frames, r.Err)
	}
	must(t, errors.Join(slices.Concat(x.Problems(), batch.Problems())...))
}

func TestEveryAddressInEveryFormat(t *testing.T) {
	for i, f := range allFormats() {
		for choice := range 4 {
			s := style{format: f, aranges: choice&1 != 0, siblings: choice&2 != 0}
			t.Run(fmt.Sprintf("%v,aranges=%t,siblings=%t", f, s.aranges, s.siblings), func(t *testing.T) {
				m := build(uint64(4*i+choice), s)
				m.checkAll(t, m.main.index)
			})
		}
	}
}

func TestContract(t *testing.T) {
	for seed, s := range []style{{format: v4, aranges: true, siblings: true}, {format: v5}, {format: v5, split: true}} {
		m := build(uint64(seed), s)
		want := answersOf(m.sources...)
		hits, misses := []uint64{}, []uint64{0, 1, ^uint64(0)}
		for _, addr := range m.addresses() {
			if want[addr] == nil {
				misses = append(misses, addr)
			} else if addr%5 == 0 {
				hits = append(hits, addr)
			}
		}
		resolvertest.Check(t, m.withSplitFiles(), hits, misses)
		resolvertest.CheckNoAllocs(t, m.withSplitFiles(), slices.Concat(hits, misses))
	}
}

func TestNoSections(t *testing.T) {
	resolvertest.Check(t, newFile(v5).index(), nil, []uint64{0, 0x1000})
}
