package pclntab_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"

	"github.com/symkit/symkit/symbolize/pclntab"
)

// A stripped program still knows where its functions are, and their lines.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "program")
	build := exec.Command("go", "build", "-C", "testdata/oracle", "-buildvcs=false", "-ldflags=-s -w", "-o", program)
	build.Env = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	if err := build.Run(); err != nil {
		log.Fatal(err)
	}

	file, err := os.Open(program)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		log.Fatal(err)
	}
	table, err := pclntab.FromELF(file, info.Size())
	if err != nil {
		log.Fatal(err)
	}
	symbol, err := table.ByName("main.outer")
	if err != nil {
		log.Fatal(err)
	}
	frames, err := table.Resolve(nil, symbol.Addr)
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range frames {
		fmt.Printf("%s %s:%d\n", f.Function, path.Base(f.File), f.Line)
	}
	// Output: main.outer calls.go:15
}
