package perfmap_test

import (
	"bytes"
	"fmt"

	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
)

func Example() {
	var text bytes.Buffer
	w := perfmap.NewWriter(&text)
	w.Add(jit.Code{Start: 0x7f0000001000, Size: 0x40, Name: "old"})
	w.Add(jit.Code{Start: 0x7f0000001020, Size: 0x80, Name: "int Cart.total(int)"})

	// For a running process: perfmap.Follow(perfmap.Path(pid)).
	file, err := perfmap.Read(&text)
	if err != nil {
		fmt.Println(err)
		return
	}
	frames, _ := file.Resolve(nil, 0x7f0000001030)
	fmt.Println(frames[0].Function)
	_, err = file.Resolve(nil, 0x7f0000001000)
	fmt.Println(err)
	// Output:
	// int Cart.total(int)
	// address not found
}
