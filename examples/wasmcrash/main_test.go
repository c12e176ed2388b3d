package main

import (
	"errors"
	"io"
	"log"
	"os"
	"testing"

	"github.com/symkit/symkit/wasmmap/wasmdebug"
)

const modules = "../../internal/dev/fixture/testdata/wasm/"

// Four engines' traces of one crash. JavaScriptCore gives no offsets, so no lines.
var reports = []string{"testdata/javascriptcore.txt", "testdata/node.txt", "testdata/spidermonkey.txt", "testdata/wasmtime.txt"}

func Example() {
	if err := summarize(os.Stdout, modules+"stripped.wasm", modules+"debug-only.wasm", reports); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 3 of 4 reports:
	//   "demo::check" at "/src/trap.cpp" line 5, inlined in
	//   "demo::Box<int>::leaf" at "/src/trap.cpp" line 9
	//   "demo::middle" at "/src/trap.cpp" line 15
	//   "run" at "/src/trap.cpp" line 22
	// 1 of 4 reports:
	//   "demo::Box<int>::leaf"
	//   "demo::middle"
	//   "run"
}

func TestWrongDebugFile(t *testing.T) {
	err := summarize(io.Discard, modules+"stripped.wasm", modules+"other-build-debug-only.wasm", reports)
	if !errors.Is(err, wasmdebug.ErrDebugFileMismatch) {
		t.Errorf("got %v", err)
	}
}
