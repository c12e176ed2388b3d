package main

import (
	"log"
	"os"
)

func Example() {
	if err := printOffsets(os.Stdout, "../../internal/dev/fixture/testdata/probes/published.elf"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// "other:counts" publishes [4 3 2 1]
	// "vm:layout" publishes [400 4000 1200 112]
	// LuaJIT, by probe: cur_L at 400, dispatch table at 4000, traces at 1200
}
