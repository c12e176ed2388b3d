package wazerotrace

import (
	"reflect"
	"runtime"
	"sync"
	"weak"

	"github.com/tetratelabs/wazero/api"
)

// origins tells which module a function is in, which a stack iterator does not.
// It spans all Tracers, because wazero answers a second compilation of the same
// bytes with the functions of the first. It keeps none of them alive.
var origins = struct {
	sync.RWMutex
	byAddress map[uintptr]*origin
}{byAddress: make(map[uintptr]*origin)}

type origin struct {
	tag   string
	array weak.Pointer[byte] // holds the module's definitions; once gone, others may take their addresses
}

// noteOrigin records that functions are those of the module with that tag.
func noteOrigin(functions []api.FunctionDefinition, tag string) {
	if len(functions) == 0 {
		return
	}
	array := (*byte)(reflect.ValueOf(functions[0]).UnsafePointer())
	from := &origin{tag: tag, array: weak.Make(array)}
	addresses := make([]uintptr, len(functions))

	origins.Lock()
	defer origins.Unlock()
	for i, function := range functions {
		addresses[i] = reflect.ValueOf(function).Pointer()
		origins.byAddress[addresses[i]] = from
	}
	runtime.AddCleanup(array, from.forget, addresses)
}

func (o *origin) forget(addresses []uintptr) {
	origins.Lock()
	defer origins.Unlock()
	for _, address := range addresses {
		if origins.byAddress[address] == o {
			delete(origins.byAddress, address)
		}
	}
}

// originOf returns the tag of the module that function is in, or "".
func originOf(function api.FunctionDefinition) string {
	value := reflect.ValueOf(function)
	if value.Kind() != reflect.Pointer { // a test double
		return ""
	}
	origins.RLock()
	defer origins.RUnlock()
	if from := origins.byAddress[value.Pointer()]; from != nil && from.array.Value() != nil {
		return from.tag
	}
	return ""
}
