package gdbjit_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/symkit/symkit/symbolize/jit/gdbjit"
)

func Example() {
	// This stands in for /proc/PID/mem: a descriptor of version 1 with an empty list.
	memory := bytes.NewReader(append([]byte{1}, make([]byte, 23)...))

	objects := gdbjit.NewReader(gdbjit.Process{Memory: memory, Descriptor: 0})
	if err := objects.Refresh(); err != nil { // and again whenever a lookup misses
		log.Fatal(err)
	}
	_, err := objects.Map().Resolve(nil, 0x7f0000001000)
	fmt.Println(err)
	// Output: address not found
}
