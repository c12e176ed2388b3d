package main

import (
	"os"
	"strings"
	"testing"
)

func TestLimitOfAWasmFile(t *testing.T) {
	const limit = 2<<30 - 1<<10
	path := write(t, "sparse.wasm", "")
	grow := func(size int64) {
		if err := os.Truncate(path, size); err != nil {
			t.Fatal(err)
		}
	}
	grow(limit)
	var w wasmFiles
	w.paths[moduleFile].Name = path
	file, size, err := w.openWhole(moduleFile) // the command would go on to read it all
	if err != nil || size != limit {
		t.Fatalf("at the limit: got %d bytes and %v", size, err)
	}
	file.Close()
	grow(limit + 1)
	if got := call("", "trace", "--module", path); got.status != exitBadInput || !strings.Contains(got.messages, "the limit is 2 GiB") {
		t.Errorf("a byte more: got %+v", got)
	}
}
