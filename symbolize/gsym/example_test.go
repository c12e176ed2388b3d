package gsym_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

// Index a program once, and answer without it.
func Example() {
	program, err := objfile.Open("../../internal/dev/fixture/testdata/gcc5.elf")
	if err != nil {
		log.Fatal(err)
	}
	var stored bytes.Buffer
	if _, err := gsym.Write(context.Background(), &stored, program); err != nil {
		log.Fatal(err)
	}
	program.Close()

	index, err := gsym.OpenBytes(stored.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	frames, err := index.Resolve(nil, 0x102a)
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range frames {
		fmt.Printf("%s %s:%d\n", f.Function, f.File, f.Line)
	}
	// Output:
	// leaf /src/chain.h:11
	// middle /src/chain.c:7
	// outer /src/chain.c:12
}
