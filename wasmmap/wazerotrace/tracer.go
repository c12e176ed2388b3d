package wazerotrace

import (
	"context"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/symkit/symkit/wasmmap/wasmdebug"
)

// A Tracer compiles modules, and then knows their frames in any stack. Modules
// that call each other should share one. It is safe for concurrent use.
//
// It holds on to each module for as long as it lives, so a program that loads
// and drops many makes a Tracer for each.
type Tracer struct {
	runtime wazero.Runtime

	mu      sync.RWMutex
	modules map[string]*wasmdebug.Module // by tag
}

// New returns a Tracer for modules that run in runtime.
func New(runtime wazero.Runtime) *Tracer {
	return &Tracer{runtime: runtime, modules: make(map[string]*wasmdebug.Module)}
}

// Compile is like [wazero.Runtime.CompileModule], and honours a listener
// factory in ctx. The options say where a stripped module's debug information
// is. The bytes must not change afterwards, and if the same ones are compiled
// again, the later options hold for both.
//
// The compiled module ends in three more custom sections. Because of them,
// wazero's own error text has a code offset in place of each source line.
func (t *Tracer) Compile(ctx context.Context, module []byte, opts ...wasmdebug.Option) (wazero.CompiledModule, error) {
	debug, err := wasmdebug.New(module, opts...)
	if err != nil {
		return nil, err
	}
	tag := tagOf(module)

	// Only a listener factory is shown all of a module's functions.
	var functions []api.FunctionDefinition
	ctx = addFactory(ctx, func(function api.FunctionDefinition) experimental.FunctionListener {
		functions = append(functions, function)
		return nil
	})
	compiled, err := t.runtime.CompileModule(ctx, withTag(module, tag))
	if err != nil {
		return nil, err
	}
	noteOrigin(functions, tag)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.modules[tag] = debug
	return compiled, nil
}

// Instantiate is like [wazero.Runtime.InstantiateModule], and fails as
// [Tracer.Call] does if a start function does. A nil config is the default one.
func (t *Tracer) Instantiate(ctx context.Context, compiled wazero.CompiledModule, config wazero.ModuleConfig) (api.Module, error) {
	if config == nil {
		config = wazero.NewModuleConfig()
	}
	call := &callContext{Context: ctx, tracer: t}
	instance, err := t.runtime.InstantiateModule(call, compiled, config)
	return instance, t.wrap(err, call)
}

// Call calls function, and passes its error through [Tracer.Wrap]. With
// [WatchExits], an exit with a code other than 0 becomes a [*Trap] too.
//
// A host function that calls back into a module should also use Call. If it
// panics with the error, the outer call's Trap has the frames of both.
func (t *Tracer) Call(ctx context.Context, function api.Function, params ...uint64) ([]uint64, error) {
	call := &callContext{Context: ctx, tracer: t}
	results, err := function.Call(call, params...)
	return results, t.wrap(err, call)
}

func (t *Tracer) moduleByTag(tag string) *wasmdebug.Module {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.modules[tag]
}
