package wazerotrace

import (
	"runtime"
	"testing"
	"weak"

	"github.com/tetratelabs/wazero"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestOriginsKeepNoModuleAlive(t *testing.T) {
	tracer := New(wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter()))
	module := fixture.Read(t, "wasm/names.wasm")
	compiled, err := tracer.Compile(t.Context(), module)
	if err != nil {
		t.Fatal(err)
	}
	arrays := map[weak.Pointer[byte]]bool{}
	origins.RLock()
	for _, from := range origins.byAddress {
		if from.tag == tagOf(module) {
			arrays[from.array] = true
		}
	}
	origins.RUnlock()
	if len(arrays) == 0 {
		t.Fatal("the module's functions were not noted")
	}
	compiled.Close(t.Context())
	runtime.GC()
	for array := range arrays {
		if array.Value() != nil {
			t.Error("the closed module's functions are still held")
		}
	}
	runtime.KeepAlive(tracer)
}
