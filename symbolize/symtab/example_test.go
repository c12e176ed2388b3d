package symtab_test

import (
	"fmt"
	"log"

	"github.com/symkit/symkit/symbolize/symtab"
)

func Example() {
	table := symtab.New("firmware", []symtab.Symbol{
		{Name: "__reset", Addr: 0x100, Size: 0x40},
		{Name: "reset", Addr: 0x100, Size: 0x40},
		{Name: "idle", Addr: 0x180, Size: 0x10},
	})
	frames, err := table.Resolve(nil, 0x120)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s+%#x\n", frames[0].Function, 0x120-frames[0].Entry)

	_, err = table.Resolve(nil, 0x150)
	fmt.Println(err)
	// Output:
	// reset+0x20
	// address not found: no symbol covers it
}
