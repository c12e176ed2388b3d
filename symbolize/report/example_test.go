package report_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/symkit/symkit/symbolize/report"
)

const program = "../../internal/dev/fixture/testdata/gcc5.elf"

func ExampleSymbolizer_Rewrite() {
	crash := `backtrace:
  #00 pc 0000102b  ` + program + `
  #01 pc 0004f2a0  /system/lib/libc.so (BuildId: 8d3f0c)
`
	s := report.Symbolizer{OpenPaths: true}
	summary, err := s.Rewrite(context.Background(), os.Stdout, strings.NewReader(crash))
	if err != nil {
		log.Fatal(err)
	}
	for _, missing := range summary.Missing {
		fmt.Println("no symbols for", missing.Module)
	}
	// Output:
	// backtrace:
	//   #00 pc 0000102b => middle at /src/chain.c:8:2 (inlined)
	//   #00 pc 0000102b  ../../internal/dev/fixture/testdata/gcc5.elf => outer at /src/chain.c:12:2
	//   #01 pc 0004f2a0  /system/lib/libc.so (BuildId: 8d3f0c)
	// no symbols for libc.so (build ID 8d3f0c)
}

func ExampleSymbolizer_Resolve() {
	s := report.Symbolizer{OpenPaths: true}
	results, _, err := s.Resolve(context.Background(), []report.Frame{
		{Module: report.Module{Path: program}, Kind: report.Relative, Addr: 0x108a, Return: true},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range results[0].Frames {
		fmt.Println(f.Function, f.File, f.Line)
	}
	// Output: helper /src/other.c 6
}
