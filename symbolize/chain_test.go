package symbolize_test

import (
	"errors"
	"io"
	"reflect"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

var lineOnly = symbolize.Result{Frames: []symbolize.Frame{{Line: 7}}}

func TestChainAsksLaterLinksOnlyForWhatIsOpen(t *testing.T) {
	second := &batching{table: table{2: named("two"), 3: named("three")}}
	third := symbolize.Lazy(func() (symbolize.Resolver, error) {
		t.Error("the third link was opened")
		return table{}, nil
	})
	chain := symbolize.Chain(table{1: named("one"), 2: lineOnly}, second, third)
	addrs := []uint64{3, 2, 1}
	if _, err := symbolize.Batch(t.Context(), chain, addrs); err != nil {
		t.Fatal(err)
	}
	if want := [][]uint64{{2, 3}}; !reflect.DeepEqual(second.batches, want) {
		t.Errorf("the second link got batches %v, want %v", second.batches, want)
	}
	for _, addr := range addrs {
		if _, err := chain.Resolve(nil, addr); err != nil {
			t.Error(err)
		}
	}
}

func TestChainKeepsEveryRealError(t *testing.T) {
	damage := &symbolize.DamageError{Section: ".debug_line"}
	_, err := symbolize.Chain(
		table{1: {Err: symbolize.ErrStripped}}, table{1: {Err: io.ErrUnexpectedEOF}}, table{}, table{1: {Err: damage}},
	).Resolve(nil, 1)
	found, _ := errors.AsType[*symbolize.DamageError](err)
	if found != damage || !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, symbolize.ErrNotFound) {
		t.Errorf("got %q, want both errors and no miss", err)
	}
}

func TestChainCopiesItsLinks(t *testing.T) {
	links := []symbolize.Resolver{table{1: named("one")}}
	chain := symbolize.Chain(links...)
	links[0] = table{}
	if _, err := chain.Resolve(nil, 1); err != nil {
		t.Error(err)
	}
}

func TestChainTakesAnEmptyAnswerForAMiss(t *testing.T) {
	silent := table{1: {}, 2: {}}
	chain := symbolize.Chain(silent, &batching{table: silent}, table{1: lineOnly}, silent)
	for addr, want := range map[uint64]symbolize.Result{1: lineOnly, 2: {Err: symbolize.ErrNotFound}} {
		frames, err := chain.Resolve(nil, addr)
		results, _ := symbolize.Batch(t.Context(), chain, []uint64{addr})
		if !sameResult(symbolize.Result{Frames: frames, Err: err}, want) || !sameResult(results[0], want) {
			t.Errorf("at %d: Resolve gave %+v, %v and Batch %+v; want %+v", addr, frames, err, results, want)
		}
	}
}
