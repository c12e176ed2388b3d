package main

import (
	"log"
	"os"
)

func Example() {
	const bias = 0x5500_0000_0000
	stack := []uint64{bias + 0x1000, 0x7f00_0000_1080, 0x7f00_0000_10a0, 0x10}
	if err := printStack(os.Stdout, "testdata/perf.map", "../../symbolize/cmd/symbolize/testdata/shop.elf", bias, stack); err != nil {
		log.Fatal(err)
	}
	// Output:
	// #0 "int shop::price<int>(int)" line 9, from dwarf
	// #0 "shop::Cart::operator<<(int)" line 13, from dwarf
	// #0 "shop::total(int)" line 17, from dwarf
	// #1 "JS:*checkout /app/shop.js:12:18" line 0, from perfmap
	// #2 "JS:~main /app/shop.js:30:14" line 0, from perfmap
	// #3 0x10
}
