package wasmdebug_test

import (
	"fmt"
	"log"
	"os"

	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
)

// A browser reported wasm-function[1]:0x67 in a stripped module.
func Example() {
	const dir = "../../internal/dev/fixture/testdata/wasm/"
	shipped, err := os.ReadFile(dir + "stripped.wasm")
	if err != nil {
		log.Fatal(err)
	}
	module, err := wasmdebug.New(shipped, wasmdebug.DebugFile(func() ([]byte, error) {
		return os.ReadFile(dir + "debug-only.wasm")
	}))
	if err != nil {
		log.Fatal(err)
	}
	frames, err := module.Locate(nil, wasmmap.Location{Index: 1, HasIndex: true, ModuleOffset: 0x67})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range frames {
		fmt.Printf("%s at %s:%d:%d, inlined: %v\n", f.Function, f.File, f.Line, f.Column, f.Inlined)
	}
	// Output:
	// _ZN4demoL5checkEi at /src/trap.cpp:5:5, inlined: true
	// _ZN4demo3BoxIiE4leafEiPKc at /src/trap.cpp:9:5, inlined: false
}
