package pprof_test

import (
	"context"
	"fmt"
	"log"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize/pprof"
)

func ExampleSymbolize() {
	// A profiler records mappings and addresses, and nothing else.
	code := &profile.Mapping{ID: 1, File: "../cmd/symbolize/testdata/shop.elf"}
	location := &profile.Location{ID: 1, Mapping: code, Address: 0x1000}
	p := &profile.Profile{Mapping: []*profile.Mapping{code}, Location: []*profile.Location{location}}

	if err := pprof.Symbolize(context.Background(), p); err != nil {
		log.Print(err) // the other mappings are filled in all the same
	}
	for _, line := range location.Line {
		fmt.Println(line.Function.Name, line.Function.Filename, line.Line)
	}
	// Output:
	// shop::price /src/shop.cc 9
	// shop::Cart::operator<< /src/shop.cc 13
	// shop::total /src/shop.cc 17
}
