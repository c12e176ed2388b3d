package wasmfiles_test

import (
	"fmt"
	"log"

	"github.com/symkit/symkit/wasmmap/wasmfiles"
)

func Example() {
	const site = "../../internal/dev/fixture/testdata/"
	set := wasmfiles.Set{
		Problem: func(err error) { log.Print(err) },
		Note:    func(n wasmfiles.Note) { log.Print(n) },
	}
	defer set.Finish()
	err := set.AddModule(wasmfiles.Files{Module: site + "script/stripped.wasm.br", SymbolMap: site + "wasm/dwarf4.symbols"})
	if err != nil {
		log.Fatal(err)
	}
	if err := set.AddScriptMap("", site+"script/app.js.map"); err != nil {
		log.Fatal(err)
	}
	fmt.Print(set.Rewriter().RewriteString("at stripped.wasm:0x47\nat c (https://example.com/app.js:1:35)\n"))
	// Output:
	// at demo::middle(int) [from stripped.wasm:0x47]
	// at c (cart.ts:3:11) [from https://example.com/app.js:1:35]
}
