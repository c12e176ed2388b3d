package breakpad_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/symkit/symkit/symbolize/breakpad"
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
