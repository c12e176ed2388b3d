package wazerotrace

import (
	"context"
	"sync"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// WatchExits returns a context with which to instantiate host modules, such as
// WASI, so that [Tracer.Call] and [Tracer.Instantiate] can tell where a module
// exited. wazero's exit errors have no stack of their own.
//
// It listens to the functions named proc_exit, exit and abort, unless a
// factory in ctx has its own listener for them.
func WatchExits(ctx context.Context) context.Context {
	return addFactory(ctx, func(function api.FunctionDefinition) experimental.FunctionListener {
		switch function.Name() {
		case "proc_exit", "exit", "abort":
			if function.GoFunction() != nil {
				return exitListener{}
			}
		}
		return nil
	})
}

// A callContext brings the stack of an exit from the listener to the one call
// that it ended, whatever other calls run beside or within that.
type callContext struct {
	context.Context
	tracer *Tracer

	mu    sync.Mutex // a host function may hand its context to other goroutines
	stack Stack
	exit  error // what stack ended in
}

type callKey struct{}

func (c *callContext) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// stackOf returns where the module exited with err, or nil.
func (c *callContext) stackOf(err error) Stack {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.exit != err {
		return nil
	}
	return c.stack
}

type exitListener struct{}

func (exitListener) Before(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, frames experimental.StackIterator) {
	if c, ok := ctx.Value(callKey{}).(*callContext); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.stack, c.exit = c.tracer.Stack(nil, frames), nil
	}
}

func (exitListener) After(context.Context, api.Module, api.FunctionDefinition, []uint64) {}

func (exitListener) Abort(ctx context.Context, _ api.Module, _ api.FunctionDefinition, err error) {
	if c, ok := ctx.Value(callKey{}).(*callContext); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.exit = err
	}
}
