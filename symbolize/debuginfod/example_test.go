package debuginfod_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/symkit/symkit/symbolize/debuginfod"
	"github.com/symkit/symkit/symbolize/objfile"
)

func Example() {
	const testdata = "../../internal/dev/fixture/testdata/"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, testdata+"gcc5.debug")
	}))
	defer server.Close()
	cache, err := os.MkdirTemp("", "debuginfod")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(cache)

	// Most programs start from debuginfod.ConfigFromEnv.
	client, err := debuginfod.New(debuginfod.Config{URLs: []string{server.URL}, CacheDir: cache})
	if err != nil {
		log.Fatal(err)
	}
	f, err := objfile.Open(testdata+"stripped.elf", objfile.Finders(client))
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()

	symbol, err := f.ByName("outer")
	if err != nil {
		log.Fatal(err)
	}
	frames, err := f.Resolve(nil, symbol.Addr)
	if err != nil {
		log.Fatal(err)
	}
	outer := frames[len(frames)-1]
	fmt.Println(outer.Function, "starts at line", outer.StartLine)
	// Output: outer starts at line 11
}
