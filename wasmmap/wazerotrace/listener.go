package wazerotrace

import (
	"context"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/symkit/symkit/wasmmap"
)

// compilerReach is how many frames wazero's compiler unwinds. It gives no sign
// of whether there were more.
const compilerReach = 29

// Stack appends to dst the stack that a listener's Before method was given,
// and uses up the iterator. It symbolizes nothing, and allocates nothing if dst
// has room.
//
// The first site is the function being entered, so it has no position. The last
// is the function that Go called, even if Go was itself called by a module.
//
// On the compiler, [experimental.MultiFunctionListenerFactory] loses the
// functions of a stack that two listeners share. The result is then one gap.
func (t *Tracer) Stack(dst Stack, frames experimental.StackIterator) Stack {
	depth, onCompiler := 0, false
	for ; frames.Next(); depth++ {
		function := frames.Function()
		definition := function.Definition()
		site := Site{
			Module:   t.moduleByTag(originOf(definition)),
			Location: wasmmap.Location{Index: wasmmap.FuncIndex(definition.Index()), HasIndex: true},
			Name:     definition.DebugName(),
		}
		if depth == 0 {
			// The compiler's function is its iterator. A wrapper that has run
			// ahead of us thus gives the outermost function for every frame.
			_, onCompiler = function.(experimental.StackIterator)
			if onCompiler && any(function) != any(frames) {
				break
			}
		} else {
			site.Location.CodeOffset = wasmmap.CodeOffset(function.SourceOffsetForPC(frames.ProgramCounter()))
		}
		dst = append(dst, site)
	}
	// The compiler gives no frames once the CompiledModule is closed.
	if depth == 0 || onCompiler && depth >= compilerReach {
		dst = append(dst, Site{Gap: true})
	}
	return dst
}

// addFactory returns a context that shows each function to factory as well as
// to the factory of ctx. Where both give a listener, that of ctx is used.
func addFactory(ctx context.Context, factory experimental.FunctionListenerFactoryFunc) context.Context {
	// wazero has no getter for a context's factory, but shows the key in asking.
	return &factoryContext{
		Context: experimental.WithFunctionListenerFactory(ctx, &factory),
		parent:  ctx,
		added:   &factory,
	}
}

type factoryContext struct {
	context.Context
	parent context.Context
	added  *experimental.FunctionListenerFactoryFunc
}

func (c *factoryContext) Value(key any) any {
	value := c.Context.Value(key)
	if value == any(c.added) {
		if earlier, ok := c.parent.Value(key).(experimental.FunctionListenerFactory); ok {
			return experimental.FunctionListenerFactoryFunc(func(function api.FunctionDefinition) experimental.FunctionListener {
				added := c.added.NewFunctionListener(function)
				if listener := earlier.NewFunctionListener(function); listener != nil {
					return listener
				}
				return added
			})
		}
	}
	return value
}
