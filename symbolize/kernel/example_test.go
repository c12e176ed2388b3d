package kernel_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/symkit/symkit/symbolize/kernel"
)

func Example() {
	// For the running kernel, call kernel.Open.
	k, err := kernel.Read(strings.NewReader(`
ffffffff81000000 T _stext
ffffffff81000040 T schedule
ffffffff81000100 T _etext
ffffffffc0002000 t fat_get_block	[fat]
`))
	if err != nil {
		log.Fatal(err)
	}
	defer k.Close()

	frames, _ := k.Resolve(nil, 0xffffffff81000052)
	fmt.Println(frames[0].Function)
	symbol, _ := k.ByName("fat_get_block")
	fmt.Printf("%#x in %s\n", symbol.Addr, symbol.Module)
	// Output:
	// schedule
	// 0xffffffffc0002000 in fat
}
