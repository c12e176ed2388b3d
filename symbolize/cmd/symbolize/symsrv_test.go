package main

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestSymbolPathOnlyWhenAsked(t *testing.T) {
	var requests atomic.Int32
	store := http.FileServer(http.Dir(fixture.Path(t, "breakpad")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		store.ServeHTTP(w, r)
	}))
	defer server.Close()
	path := "breakpad*" + t.TempDir() + "*" + server.URL
	t.Setenv("_NT_SYMBOL_PATH", path)
	stripped, leaf := write(t, "gcc5.elf", string(fixture.Read(t, "stripped.elf"))), leafIn(t, "gcc5.elf")
	if got := call("", "--obj", stripped, leaf); got != (outcome{out: "??\n??:0:0\n\n"}) || requests.Load() != 0 {
		t.Errorf("without the flag: got %+v after %d requests", got, requests.Load())
	}
	expectLeaf(t, leaf, "--symbol-path", path, "--obj", stripped)
}
