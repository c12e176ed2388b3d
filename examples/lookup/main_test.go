package main

import (
	"log"
	"os"
)

func Example() {
	if err := lookup(os.Stdout, "../../symbolize/cmd/symbolize/testdata/shop.elf", []string{"0x1000", "0x10"}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 0x1000 "int shop::price<int>(int)" at "/src/shop.cc" line 9, inlined: true
	// 0x1000 "shop::Cart::operator<<(int)" at "/src/shop.cc" line 13, inlined: true
	// 0x1000 "shop::total(int)" at "/src/shop.cc" line 17, inlined: false
	// 0x10 address not found: outside the module
}
