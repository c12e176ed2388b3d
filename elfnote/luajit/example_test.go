package luajit_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/symkit/symkit/elfnote/luajit"
)

func Example() {
	// This stands in for libluajit-5.1.so.2.
	data, err := os.ReadFile("../../internal/dev/fixture/testdata/probes/lua-gcc-O2.elf")
	if err != nil {
		log.Fatal(err)
	}
	offsets, err := luajit.Find(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", offsets)
	// Output: {CurL:400 G2Dispatch:4000 G2Traces:1200 FrameSize:96 FrameSizeAssumed:true Source:disassembly}
}
