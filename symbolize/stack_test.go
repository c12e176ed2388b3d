package symbolize_test

import (
	"fmt"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

// adjacent has a function that ends in a call, directly before another.
var adjacent = symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	switch addr >> 4 {
	case 0x10:
		return append(dst,
			symbolize.Frame{Function: "check", File: "a.h", Line: 3, Column: 5, Inlined: true},
			symbolize.Frame{Function: "die", File: "a.c", Line: 9, Entry: 0x100}), nil
	case 0x11:
		return append(dst, symbolize.Frame{Function: "next\n", Entry: 0x110}), nil
	}
	return dst, symbolize.ErrStripped
})

func ExampleResolveStack() {
	fmt.Print(symbolize.ResolveStack(adjacent, []uint64{0x110, 0x110, 0x114, 0x500}))
	// Output:
	// #0  0x000000000110 next\x0a+0x0
	// #1  0x000000000110 check at a.h:3:5 (inlined)
	// #1  0x000000000110 die at a.c:9
	// #2  0x000000000114 next\x0a+0x4
	// #3  0x000000000500 ?? (address not found: the module is stripped)
}

func TestCallersAreAllReturnAddresses(t *testing.T) {
	stack := symbolize.ResolveCallers(adjacent, []uint64{0x110, 0})
	if stack[0].PC != 0x110 || stack[0].Frames[1].Function != "die" || stack[1].Err != symbolize.ErrStripped {
		t.Errorf("got %v", stack)
	}
}

type weighty struct {
	symbolize.Resolver
	bytes int64
}

func (w weighty) Memory() int64 { return w.bytes }

func TestWrappersForwardMemory(t *testing.T) {
	lazy := symbolize.Lazy(func() (symbolize.Resolver, error) { return weighty{adjacent, 100}, nil })
	observed := symbolize.Observe(weighty{adjacent, 20}, func(uint64, []symbolize.Frame, error) {})
	chain := symbolize.Chain(lazy, adjacent, observed, symbolize.Shift(weighty{adjacent, 3}, 1))
	before := symbolize.Memory(chain)
	if chain.Resolve(nil, 0x100); before != 23 || symbolize.Memory(chain) != 123 {
		t.Errorf("got %d, and after a lookup %d", before, symbolize.Memory(chain))
	}
}

func TestCallersTakeTheRuntimesType(t *testing.T) {
	echo := symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		return append(dst, symbolize.Frame{Entry: addr}), nil
	})
	if got := symbolize.ResolveCallers(echo, []uintptr{0x20}); got[0].PC != 0x20 || got[0].Frames[0].Entry != 0x1f {
		t.Errorf("got %#v", got)
	}
}
