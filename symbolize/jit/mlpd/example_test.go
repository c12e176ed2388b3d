package mlpd_test

import (
	"fmt"
	"log"
	"os"

	"github.com/symkit/symkit/symbolize/jit/mlpd"
)

func Example() {
	f, err := os.Open("../../../internal/dev/fixture/testdata/mono/work.mlpd")
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	p, err := mlpd.Read(f)
	if err != nil {
		log.Fatal(err)
	}
	for _, a := range p.Allocations() {
		if a.Type == "Demo.Node" {
			fmt.Println(a.Count, "objects,", a.Bytes, "bytes")
			for _, frame := range a.Stack[2:4] { // past the profiler's own wrappers
				fmt.Println(frame.Function)
			}
		}
	}
	// Output:
	// 200 objects, 6400 bytes
	// Demo.Work:Keep (int)
	// Demo.Work:Main ()
}
