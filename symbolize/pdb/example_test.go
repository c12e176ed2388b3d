package pdb_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/symkit/symkit/symbolize/pdb"
)

func Example() {
	data, err := os.ReadFile("../../internal/dev/fixture/testdata/pdb/x86_64.pdb")
	if err != nil {
		log.Fatal(err)
	}
	f, err := pdb.OpenReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		log.Fatal(err)
	}
	frames, err := f.Resolve(nil, 0x1005) // relative to the image
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(frames[0].Function, frames[0].File, frames[0].Line)
	// Output: before /src/portable.c 23
}
