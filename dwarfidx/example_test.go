package dwarfidx_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
)

func Example() {
	// A real program would take these from its file: the DWARF for a function
	// "main" at 0x1000, with "helper" inlined into it from line 12.
	const (
		abbrev = "\x01\x11\x01\x11\x01\x12\x0b\x00\x00" + // unit
			"\x02\x2e\x00\x03\x08\x00\x00" + // function without code
			"\x03\x2e\x01\x03\x08\x11\x01\x12\x0b\x00\x00" + // function
			"\x04\x1d\x00\x31\x11\x11\x01\x12\x0b\x59\x0b\x00\x00\x00" // inlined call
		info = "\x2a\x00\x00\x00\x04\x00\x00\x00\x00\x00\x04" +
			"\x01\x00\x10\x00\x00\x40" +
			"\x02helper\x00" +
			"\x03main\x00\x00\x10\x00\x00\x40" +
			"\x04\x11\x10\x10\x00\x00\x08\x0c\x00\x00"
	)
	index := dwarfidx.New(dwarfidx.Sections{
		".debug_abbrev": io.NewSectionReader(strings.NewReader(abbrev), 0, int64(len(abbrev))),
		".debug_info":   io.NewSectionReader(strings.NewReader(info), 0, int64(len(info))),
	}, binary.LittleEndian)

	frames, err := index.Resolve(nil, 0x1014)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s, inlined into %s at line %d\n", frames[0].Function, frames[1].Function, frames[1].Line)
	// Output: helper, inlined into main at line 12
}
