package wasmmap_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/symkit/symkit/wasmmap"
)

func ExampleRewriter() {
	const trace = `RuntimeError: unreachable
    at https://example.com/game.wasm:wasm-function[1]:0x67
    at https://example.com/audio.wasm:wasm-function[1]:0x2c
    at onClick (https://example.com/main.js:4:9)
`
	rewriter := wasmmap.Rewriter{Modules: map[string]wasmmap.Locator{
		"game.wasm":  wasmmap.SymbolMapFromBytes([]byte("0:start\n1:spawn\n")),
		"audio.wasm": wasmmap.SymbolMapFromBytes([]byte("0:open\n1:mix\n")),
	}}
	if err := rewriter.Rewrite(os.Stdout, strings.NewReader(trace)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// RuntimeError: unreachable
	//     at spawn [from https://example.com/game.wasm:wasm-function[1]:0x67]
	//     at mix [from https://example.com/audio.wasm:wasm-function[1]:0x2c]
	//     at onClick (https://example.com/main.js:4:9)
}

func ExampleParseTrace() {
	frames, err := wasmmap.ParseTrace(strings.NewReader("spawn@https://example.com/game.wasm:wasm-function[1]:0x67"))
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range frames {
		fmt.Printf("%s in %s: function %d, offset %#x\n", f.Function, f.Module, f.Location.Index, f.Location.ModuleOffset)
	}
	// Output: spawn in https://example.com/game.wasm: function 1, offset 0x67
}
