package proc_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/symkit/symkit/symbolize/proc"
)

// The mappings of a process that ran elsewhere name an address in it.
func Example() {
	const maps = "7f0000001000-7f0000002000 r-xp 00001000 00:00 0 /gcc5.elf\n"
	mappings, err := proc.ParseMaps(strings.NewReader(maps))
	if err != nil {
		log.Fatal(err)
	}
	sysroot := proc.Root("../../internal/dev/fixture/testdata")
	space := proc.New(mappings, sysroot)
	defer space.Close()

	// A location is small, and needs no debug information.
	loc, err := space.Normalize(0x7f0000001000)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(loc)

	// It resolves later, wherever a file with its build ID is.
	offline := proc.NewOffline(sysroot)
	defer offline.Close()
	frames, err := offline.Resolve(nil, loc)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(frames[len(frames)-1].Function)
	// Output:
	// /gcc5.elf+0x1000
	// fail
}

func ExampleOpen() {
	space, err := proc.Open(1234)
	if err != nil {
		log.Fatal(err)
	}
	defer space.Close()
	frames, err := space.Resolve(nil, 0x55a45f738120)
	if err != nil {
		log.Fatal(err) // it tells the file and offset, if there are any
	}
	fmt.Println(frames[0].Function)
}
