// Benchmark is a "go test" benchmark that symbolizes its own samples. Test
// binaries have no symbols or DWARF, and objfile.Self needs neither.
//
//	go test -bench . ./examples/benchmark
//
// Besides the time, it tells which lines allocate.
package main

import "fmt"

func main() { fmt.Println("run: go test -bench . ./examples/benchmark") }
