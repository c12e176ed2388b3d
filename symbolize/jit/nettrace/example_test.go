package nettrace_test

import (
	"compress/gzip"
	"fmt"
	"log"
	"os"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/dotnet"
	"github.com/symkit/symkit/symbolize/jit/nettrace"
)

// This finds the method that ran most, and the line that called it.
func Example() {
	const folder = "../../../internal/dev/fixture/testdata/dotnet"
	file, err := os.Open(folder + "/app.nettrace.gz")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		log.Fatal(err)
	}
	trace, err := nettrace.Read(unpacked, nettrace.Lines(dotnet.FromPDBs(folder)))
	if err != nil {
		log.Fatal(err)
	}
	var most uint64
	var stack []symbolize.Frame
	for sample := range trace.Samples() {
		if !sample.External && sample.Count > most {
			most, stack = sample.Count, sample.Stack
		}
	}
	caller := stack[len(stack)-1]
	fmt.Println(stack[0].Function, "from", caller.Function, caller.File, caller.Line)
	// Output: Shop.Program.Hot from Shop.Program.Main /src/App.cs 121
}
