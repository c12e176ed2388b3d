package wazerotrace_test

import (
	"context"
	"runtime"
	"sync"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
	"github.com/symkit/symkit/wasmmap/wazerotrace"
)

type beforeFunc func(ctx context.Context, params []uint64, frames experimental.StackIterator)

func factoryFor(before beforeFunc) experimental.FunctionListenerFactory {
	return experimental.FunctionListenerFactoryFunc(func(api.FunctionDefinition) experimental.FunctionListener {
		return experimental.FunctionListenerFunc(func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, params []uint64, frames experimental.StackIterator) {
			before(ctx, params, frames)
		})
	})
}

func listening(t testing.TB, before beforeFunc) context.Context {
	return experimental.WithFunctionListenerFactory(t.Context(), factoryFor(before))
}

type lastStackKey struct{}

// keepingLast listens so that lastStack works.
func (r *rig) keepingLast() context.Context {
	return listening(r.t, func(ctx context.Context, _ []uint64, frames experimental.StackIterator) {
		last := ctx.Value(lastStackKey{}).(*wazerotrace.Stack)
		*last = r.Stack((*last)[:0], frames)
	})
}

// lastStack gives the stack of the last function that a call entered.
func (r *rig) lastStack(instance api.Module, function string, param uint64) (last wazerotrace.Stack, err error) {
	_, err = r.Call(context.WithValue(r.t.Context(), lastStackKey{}, &last), instance.ExportedFunction(function), param)
	return last, err
}

func TestListenerStackAcrossModules(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		debug := wasmdebug.DebugFile(func() ([]byte, error) { return fixture.Read(t, "wasm/debug-only.wasm"), nil })
		r.load(r.keepingLast(), "lib", fixture.Read(t, "wasm/stripped.wasm"), debug)
		stack, err := r.lastStack(r.guest(t.Context()), "across", 3) // the guest has no listener
		checkStack(t, stack, "leaf", "middle trap.cpp:15", "run trap.cpp:22", at(t, "across", "across"))
		if top := stack.Frames()[0]; !top.FunctionOnly() || top.Inlined {
			t.Errorf("the function being entered is %+v", top)
		}
		checkStack(t, asTrap(t, err).Stack, append(trapStack, at(t, "across", "across"))...)
	})
}

func TestDeepListenerStacksAreWholeOrCut(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		var group sync.WaitGroup
		for _, depth := range []int{0, 1, 27, 28, 29, 102} {
			guest := r.guest(r.keepingLast())
			want := append([]string{"descend"}, descent(t, depth)[2:]...)
			if e.compiles() && len(want) >= 29 {
				want = append(want[:29], gap)
			}
			group.Go(func() {
				for range 5 {
					stack, _ := r.lastStack(guest, "descend", uint64(depth))
					checkStack(t, stack, want...)
				}
			})
		}
		group.Wait()
	})
}

func TestListenerStackInAReentrantCall(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		r.host = func(ctx context.Context, caller api.Module) { r.Call(ctx, caller.ExportedFunction("across"), 0) }
		stack, _ := r.lastStack(r.guest(r.keepingLast()), "descend", 2)
		checkStack(t, stack, "leaf", "middle trap.cpp:15", "run trap.cpp:22", at(t, "across", "across"))
	})
}

func TestListenerPanicInADeepStackIsCut(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		guest := r.guest(listening(t, func(_ context.Context, params []uint64, _ experimental.StackIterator) {
			if uint32(params[0]) == 0 {
				panic(errHost)
			}
		}))
		if trap := r.trap(guest, "descend", 50); !trap.Stack.HasGap() {
			t.Errorf("%d of 50 frames, and no gap", len(trap.Stack))
		}
	})
}

func TestSharedIteratorGivesNoWrongNames(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		var stack wazerotrace.Stack
		factory := factoryFor(func(_ context.Context, _ []uint64, frames experimental.StackIterator) { stack = r.Stack(nil, frames) })
		ctx := experimental.WithFunctionListenerFactory(t.Context(), experimental.MultiFunctionListenerFactory(factory, factory))
		r.trap(r.guest(ctx), "across", 3)
		if e.compiles() {
			checkStack(t, stack, gap)
		} else {
			checkStack(t, stack, "leaf", "middle trap.cpp:15", "run trap.cpp:22", at(t, "across", "across"))
		}
	})
}

func TestInstanceOfAClosedCompiledModule(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		compiled, err := r.Compile(r.keepingLast(), fixture.Read(t, "wasm/dwarf5.wasm"))
		if err != nil {
			t.Fatal(err)
		}
		instance, err := r.Instantiate(t.Context(), compiled, nil)
		if err != nil {
			t.Fatal(err)
		}
		compiled.Close(t.Context())
		runtime.GC()
		stack, err := r.lastStack(instance, "run", 3)
		checkStack(t, asTrap(t, err).Stack, trapStack...)
		if e.compiles() {
			checkStack(t, stack, gap)
		} else {
			checkStack(t, stack, "leaf", "middle trap.cpp:15", "run trap.cpp:22")
		}
	})
}

func TestStackAllocatesNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		allocs := func(collect bool) float64 {
			r := newRig(t, e.config)
			stack := make(wazerotrace.Stack, 0, 8)
			spin := r.guest(listening(t, func(_ context.Context, _ []uint64, frames experimental.StackIterator) {
				if collect {
					stack = r.Stack(stack[:0], frames)
				}
			})).ExportedFunction("spin")
			return testing.AllocsPerRun(10, func() { spin.Call(t.Context(), 100) })
		}
		if with, without := allocs(true), allocs(false); with != without {
			t.Errorf("%v allocations, and %v with an empty listener", with, without)
		}
	})
}

// plainGuest is like guest, with wazero alone.
func (r *rig) plainGuest() (instance api.Module) {
	for _, m := range [][2]string{{"lib", "wasm/dwarf5.wasm"}, {"", "wazero-guest.wasm"}} {
		var err error
		instance, err = r.runtime.InstantiateWithConfig(r.t.Context(), fixture.Read(r.t, m[1]), wazero.NewModuleConfig().WithName(m[0]))
		if err != nil {
			r.t.Fatal(err)
		}
	}
	return instance
}

// BenchmarkInnerCall times a call from one function of a module to another.
func BenchmarkInnerCall(b *testing.B) {
	for _, e := range engines() {
		run := func(name string, load func(*rig) api.Module) {
			b.Run(e.name+"/"+name, func(b *testing.B) {
				spin := load(newRig(b, e.config)).ExportedFunction("spin")
				b.ResetTimer()
				if _, err := spin.Call(b.Context(), uint64(b.N)); err != nil {
					b.Fatal(err)
				}
			})
		}
		run("wazero", (*rig).plainGuest)
		run("tracer", func(r *rig) api.Module { return r.guest(r.t.Context()) })
		run("empty-listener", func(r *rig) api.Module {
			return r.guest(listening(r.t, func(context.Context, []uint64, experimental.StackIterator) {}))
		})
		run("stack-listener", func(r *rig) api.Module {
			var stack wazerotrace.Stack
			return r.guest(listening(r.t, func(_ context.Context, _ []uint64, frames experimental.StackIterator) {
				stack = r.Stack(stack[:0], frames)
			}))
		})
	}
}

// BenchmarkOuterCall times a call from Go that returns, and one that traps.
func BenchmarkOuterCall(b *testing.B) {
	for _, e := range engines() {
		for outcome, param := range []uint64{0, 3} {
			name := e.name + []string{"/return", "/trap"}[outcome]
			b.Run(name+"/wazero", func(b *testing.B) {
				across, ctx := newRig(b, e.config).plainGuest().ExportedFunction("across"), b.Context()
				for b.Loop() {
					across.Call(ctx, param)
				}
			})
			b.Run(name+"/tracer", func(b *testing.B) {
				r, ctx := newRig(b, e.config), b.Context()
				across := r.guest(ctx).ExportedFunction("across")
				for b.Loop() {
					r.Call(ctx, across, param)
				}
			})
		}
	}
}
