package breakpad_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

// Name an address that a crash report gives relative to its module.
func Example() {
	text := strings.NewReader(`MODULE Linux x86_64 42A63D98DFFE10DD6E829E05F3B94A930 shop
FILE 0 shop.cc
FILE 1 cart.h
INLINE_ORIGIN 0 Cart::total() const
FUNC 1680 40 0 checkout(Cart const&)
INLINE 0 31 0 0 1690 10
1680 10 30 0
1690 10 12 1
16a0 20 32 0
`)
	symbols, err := breakpad.OpenReader(text, text.Size())
	if err != nil {
		log.Fatal(err)
	}
	frames, err := symbols.Resolve(nil, 0x1694)
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range frames {
		fmt.Printf("%s %s:%d\n", f.Function, f.File, f.Line)
	}
	// Output:
	// Cart::total() const cart.h:12
	// checkout(Cart const&) shop.cc:31
}

// Open a build by its debug ID, from a folder of symbols.
func ExampleDir() {
	build := debugfind.Identity{BreakpadID: "95DB9A98045E39ACDD4B55E9CF9C1B4A0"}
	f, err := objfile.OpenBuild(context.Background(), build, nil,
		objfile.Formats(breakpad.Format),
		objfile.Finders(breakpad.Dir("../../internal/dev/fixture/testdata/breakpad")))
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	addr, err := f.AddrOfRelative(0x102a)
	if err != nil {
		log.Fatal(err)
	}
	frames, err := f.Resolve(nil, addr)
	if err != nil {
		log.Fatal(err)
	}
	for _, frame := range frames {
		fmt.Printf("%s %s:%d\n", frame.Function, frame.File, frame.Line)
	}
	// Output:
	// leaf /src/chain.h:11
	// middle /src/chain.c:7
	// outer /src/chain.c:12
}
