package jit_test

import (
	"fmt"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

func Example() {
	code := jit.New("my-jit", jit.History(10_000))
	code.Advance(100)
	code.Add(jit.Code{Start: 0x1000, Size: 0x80, Name: "parse"})
	code.Advance(200)
	code.Add(jit.Code{Start: 0x1040, Size: 0x80, Name: "render"}) // which evicts parse

	for _, r := range []symbolize.Resolver{code.At(150), code} {
		frames, _ := r.Resolve(nil, 0x1050)
		fmt.Println(frames[0].Function)
	}
	// Output:
	// parse
	// render
}
