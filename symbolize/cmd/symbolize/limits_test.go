package main

import (
	"os"
	"strings"
	"testing"
)

func TestLimitOfAWasmFile(t *testing.T) {
	const limit = 2<<30 - 1<<10
	path := write(t, "sparse.wasm", "")
	if err := os.Truncate(path, limit+1); err != nil {
		t.Fatal(err)
	}
	if got := call("", "trace", "--module", path); got.status != exitBadInput || !strings.Contains(got.messages, "the limit is 2 GiB") {
		t.Errorf("got %+v", got)
	}
}
