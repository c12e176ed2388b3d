package wasmmap_test

import (
	"fmt"
	"log"

	"github.com/symkit/symkit/wasmmap"
)

func ExampleSymbolMap() {
	// Nothing is parsed yet.
	symbols := wasmmap.SymbolMapFromBytes([]byte("0:abort\n1:shop::total\\28int\\29\n"))

	frames, err := symbols.Locate(nil, wasmmap.Location{Index: 1, HasIndex: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(frames[0].Function)
	// Output: shop::total(int)
}
