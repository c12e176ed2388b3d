package symbolize_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/symkit/symkit/symbolize"
)

// function resolves the 256 bytes at entry to one name.
func function(name string, entry uint64) symbolize.Resolver {
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		if addr-entry >= 0x100 {
			return dst, symbolize.ErrBetweenSymbols
		}
		return append(dst, symbolize.Frame{Function: name, Entry: entry}), nil
	})
}

func ExampleChain() {
	lines := symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		return append(dst, symbolize.Frame{File: "start.S", Line: 12}), nil
	})
	// The first link has the line, and the second supplies the name.
	frames, err := symbolize.Chain(lines, function("_start", 0x1000)).Resolve(nil, 0x1004)
	if err != nil {
		panic(err)
	}
	fmt.Println(frames[0].Function, frames[0].File, frames[0].Line)
	// Output: _start start.S 12
}

func ExampleNewLazy() {
	costly := symbolize.NewLazy(func(context.Context) (symbolize.Resolver, error) {
		fmt.Println("opening")
		return function("rare", 0x2000), nil
	})
	r := symbolize.Chain(function("common", 0x1000), costly)
	for _, addr := range []uint64{0x1000, 0x2000, 0x2004} {
		if frames, err := r.Resolve(nil, addr); err == nil {
			fmt.Println(frames[0].Function)
		}
	}
	// Output:
	// common
	// opening
	// rare
	// rare
}

func ExampleShift() {
	loaded := symbolize.Shift(function("main", 0x1000), 0x7f0000000000)
	frames, err := loaded.Resolve(nil, 0x7f0000001010)
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s starts at %#x\n", frames[0].Function, frames[0].Entry)
	// Output: main starts at 0x7f0000001000
}

func ExampleObserve() {
	first := symbolize.Observe(function("main", 0x1000), func(addr uint64, _ []symbolize.Frame, err error) {
		fmt.Printf("first link at %#x: %v\n", addr, err)
	})
	frames, err := symbolize.Chain(first, function("helper", 0x2000)).Resolve(nil, 0x2000)
	if err != nil {
		panic(err)
	}
	fmt.Println(frames[0].Function)
	// Output:
	// first link at 0x2000: address not found: no symbol covers it
	// helper
}

func ExampleBatch() {
	r := symbolize.Chain(function("main", 0x1000), function("helper", 0x2000))
	results, err := symbolize.Batch(context.Background(), r, []uint64{0x2010, 0x9000, 0x1000})
	if err != nil {
		panic(err)
	}
	for _, result := range results {
		if result.Err != nil {
			fmt.Println(result.Err)
			continue
		}
		fmt.Println(result.Frames[0].Function)
	}
	// Output:
	// helper
	// address not found: no symbol covers it
	// main
}

func ExampleMiss() {
	_, err := function("main", 0x1000).Resolve(nil, 0x9000)
	fmt.Println(errors.Is(err, symbolize.ErrNotFound), errors.Is(err, symbolize.ErrBetweenSymbols), errors.Is(err, symbolize.ErrStripped))
	// Output: true true false
}
