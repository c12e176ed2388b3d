package store_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

func Example() {
	s := store.New(store.Budget(256 << 20))
	defer s.Close()

	for range 3 { // as for three processes that run one program
		m, err := s.Open("../cmd/symbolize/testdata/shop.elf")
		if err != nil {
			log.Fatal(err)
		}
		frames, err := m.Resolve(nil, 0x1000)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(frames[len(frames)-1].Function)
	}
	fmt.Println(s.Stats().Modules, "module")
	// Output:
	// _ZN4shop5totalEi
	// _ZN4shop5totalEi
	// _ZN4shop5totalEi
	// 1 module
}

func ExampleStore_IndexOf() {
	dir, err := os.MkdirTemp("", "cache")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	open := func(context.Context) (*objfile.File, error) {
		return objfile.Open("../../internal/dev/fixture/testdata/gcc5.elf")
	}
	f, err := open(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	start, err := f.ByName("_start")
	if err != nil {
		log.Fatal(err)
	}

	// The second store has no way to the file, and needs none.
	for _, open := range []func(context.Context) (*objfile.File, error){open, nil} {
		s := store.New(store.Cache(dir, 1<<30))
		frames, err := s.IndexOf(store.Build{Key: store.BuildIDKey(f.BuildID()), Open: open}).Resolve(nil, start.Addr)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(frames[len(frames)-1].Function, "after indexing", s.Stats().Indexed)
		s.Close()
	}
	// Output:
	// _start after indexing 1
	// _start after indexing 0
}
