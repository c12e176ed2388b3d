package wazerotrace_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tetratelabs/wazero"

	"github.com/symkit/symkit/wasmmap/wasmdebug"
	"github.com/symkit/symkit/wasmmap/wazerotrace"
)

// A stripped module traps, and only then is its debug file read.
func Example() {
	const dir = "../../internal/dev/fixture/testdata/wasm/"
	module, err := os.ReadFile(dir + "stripped.wasm")
	if err != nil {
		log.Fatal(err)
	}
	debugFile := wasmdebug.DebugFile(func() ([]byte, error) { return os.ReadFile(dir + "debug-only.wasm") })

	ctx := context.Background()
	runtime := wazero.NewRuntime(ctx)
	defer runtime.Close(ctx)

	tracer := wazerotrace.New(runtime)
	compiled, err := tracer.Compile(ctx, module, debugFile)
	if err != nil {
		log.Fatal(err)
	}
	instance, err := tracer.Instantiate(ctx, compiled, nil)
	if err != nil {
		log.Fatal(err)
	}
	_, err = tracer.Call(ctx, instance.ExportedFunction("run"), 3)
	fmt.Println(err)
	// Output:
	// wasm error: unreachable
	// 	demo::check at /src/trap.cpp:5:5, inlined in demo::Box<int>::leaf at /src/trap.cpp:9:5
	// 	demo::middle at /src/trap.cpp:15:13
	// 	run at /src/trap.cpp:22:11
}
