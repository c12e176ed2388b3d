package gdbjit

import (
	"bytes"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/section"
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
	functions, _, err = readObject(object, budget.New(int64(len(object)), 0))
	return functions, err
}

// functionCost is what a function takes beside its name, in a list and in a map.
const functionCost = 400

// readObject also returns the file behind the functions, which draws on account.
func readObject(object []byte, account *budget.Account) (functions []jit.Code, _ *objfile.File, _ error) {
	contents, size := section.NewReader(bytes.NewReader(object), account), int64(len(object))
	file, err := objfile.OpenReader(contents, size, objfile.DebugDirs())
	if err != nil {
		return nil, nil, err
	}
	// Such an object is relocatable, but has the addresses of its sections.
	symbols, err := symtab.Static(contents, size)
	if err != nil {
		return nil, nil, err
	}
	for s, err := range symbols.From(1) {
		if err != nil {
			return functions, file, err
		}
		isAlias := len(functions) > 0 && functions[len(functions)-1].Start == s.Addr
		if s.Kind != symtab.Data && s.Size > 0 && !isAlias {
			// Many symbols can share the bytes of one long name.
			cost := int64(functionCost + len(s.Name))
			if err := account.Fits(cost); err != nil {
				return functions, file, err
			}
			account.Keep(cost)
			functions = append(functions, jit.Code{Start: s.Addr, Size: s.Size, Name: s.Name, Detail: symbolize.Shift(file, -s.Addr)})
		}
	}
	return functions, file, nil
}
