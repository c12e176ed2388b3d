package gdbjit

import (
	"bytes"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/symtab"
)

// Functions returns the functions of one object that a JIT has registered, at
// their run-time addresses, for a caller who feeds its own [jit.Map]. Their
// DWARF is decoded on first need, so object must not change afterwards.
//
// With an error it also returns the functions that could be read.
func Functions(object []byte) (functions []jit.Code, err error) {
	file, err := objfile.OpenBytes(object, objfile.DebugDirs())
	if err != nil {
		return nil, err
	}
	// Such an object is relocatable, but has the addresses of its sections.
	symbols, err := symtab.Static(bytes.NewReader(object), int64(len(object)))
	if err != nil {
		return nil, err
	}
	for s, err := range symbols.From(1) {
		if err != nil {
			return functions, err
		}
		isAlias := len(functions) > 0 && functions[len(functions)-1].Start == s.Addr
		if s.Kind != symtab.Data && s.Size > 0 && !isAlias {
			functions = append(functions, jit.Code{Start: s.Addr, Size: s.Size, Name: s.Name, Detail: symbolize.Shift(file, -s.Addr)})
		}
	}
	return functions, nil
}
