package pprof_test

import (
	"context"
	"fmt"
	"log"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize/pprof"
	"github.com/symkit/symkit/symbolize/proc"
)

func ExampleSymbolize() {
	// A profiler records mappings and addresses, and nothing else.
	code := &profile.Mapping{ID: 1, File: "../cmd/symbolize/testdata/shop.elf"}
	location := &profile.Location{ID: 1, Mapping: code, Address: 0x1000}
	p := &profile.Profile{Mapping: []*profile.Mapping{code}, Location: []*profile.Location{location}}

	if err := pprof.Symbolize(context.Background(), p); err != nil {
		log.Print(err) // the other mappings are filled in all the same
	}
	for _, line := range location.Line {
		fmt.Println(line.Function.Name, line.Function.Filename, line.Line)
	}
	// Output:
	// shop::price /src/shop.cc 9
	// shop::Cart::operator<< /src/shop.cc 13
	// shop::total /src/shop.cc 17
}

// A profiler passes on the kernel's events, and adds each sample as of its time.
func ExampleBuilder() {
	processes := proc.NewProcesses(proc.Root("../../internal/dev/fixture/testdata"))
	defer processes.Close()
	builder := pprof.NewBuilder(&profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}})

	const pid = 77
	processes.Space(pid).Mmap(100, proc.Mapping{Start: 0x7f001000, End: 0x7f002000, Offset: 0x1000, Path: "/gcc5.elf"})
	processes.Space(pid).Exec(300)
	builder.Add(processes.At(pid, 200), pprof.Sample{Stack: []uint64{0x7f001000}, Values: []int64{1}})

	p, err := builder.Finish(context.Background())
	fmt.Println(p.Sample[0].Location[0].Line[0].Function.Name, err)
	// Output: fail <nil>
}
