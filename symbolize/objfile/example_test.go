package objfile_test

import (
	"fmt"
	"log"
	"path"
	"path/filepath"

	"github.com/symkit/symkit/symbolize/objfile"
)

func Example() {
	f, err := objfile.Open("../cmd/symbolize/testdata/shop.elf")
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()

	frames, err := f.Resolve(nil, 0x1000)
	if err != nil {
		log.Fatal(err)
	}
	for _, frame := range frames {
		fmt.Println(frame.Function, path.Base(frame.File), frame.Line, frame.Inlined)
	}
	// Output:
	// _ZN4shop5priceIiEET_S1_ shop.cc 9 true
	// _ZN4shop4CartlsEi shop.cc 13 true
	// _ZN4shop5totalEi shop.cc 17 false
}

func ExampleFile_Info() {
	f, err := objfile.Open("../../internal/dev/fixture/testdata/linked.elf") // stripped, with a debug link
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()

	for _, source := range f.Info().Sources {
		fmt.Println(source.Name, "from", filepath.Base(source.Path))
	}
	// Output:
	// dwarf from gcc5.debug
	// symtab from gcc5.debug
}
