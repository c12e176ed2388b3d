package extract_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/symkit/symkit/symbolize/extract"
	"github.com/symkit/symkit/symbolize/objfile"
)

func Example() {
	program, err := os.ReadFile("../../internal/dev/fixture/testdata/gcc5.elf")
	if err != nil {
		log.Fatal(err)
	}
	var upload bytes.Buffer
	if err := extract.Write(context.Background(), &upload, bytes.NewReader(program), int64(len(program))); err != nil {
		log.Fatal(err)
	}

	f, err := objfile.OpenBytes(upload.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	fmt.Println(f.Info().HasLines, upload.Len() < len(program))
	// Output: true true
}
