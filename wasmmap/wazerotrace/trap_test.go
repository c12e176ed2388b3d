package wazerotrace_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/sys"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
	"github.com/symkit/symkit/wasmmap/wazerotrace"
)

func TestTrapHasTheExactPosition(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		for _, name := range []string{"dwarf4", "dwarf5", "stripped"} {
			r, reads := newRig(t, e.config), 0
			var opts []wasmdebug.Option
			if name == "stripped" {
				opts = append(opts, wasmdebug.DebugFile(func() ([]byte, error) {
					reads++
					return fixture.Read(t, "wasm/debug-only.wasm"), nil
				}))
			}
			trap := r.trap(r.load(t.Context(), "", fixture.Read(t, "wasm/"+name+".wasm"), opts...), "run", 3)
			if reads != 0 {
				t.Error("the debug file was read before anyone asked for frames")
			}
			r.runtime.Close(t.Context())
			checkStack(t, trap.Stack, trapStack...)
			var columns []int
			for _, f := range trap.Stack.Frames() {
				columns = append(columns, f.Column)
			}
			if want := []int{5, 5, 13, 11}; !slices.Equal(columns, want) {
				t.Errorf("%s: columns %v, want %v", name, columns, want)
			}
			if trap.Reason != "wasm error: unreachable" {
				t.Errorf("%s: reason %q", name, trap.Reason)
			}
		}
	})
}

func TestEachKindOfTrap(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		guest := r.guest(t.Context())
		for _, c := range []struct {
			function string
			param    int32
			reason   string
		}{
			{"unreachable", 1, "unreachable"},
			{"load", 1 << 30, "out of bounds memory access"},
			{"store", 1 << 30, "out of bounds memory access"},
			{"fill", 1 << 30, "out of bounds memory access"},
			{"divide", 0, "integer divide by zero"},
			{"divide", -1, "integer overflow"},
			{"convert", 1, "integer overflow"},
			{"indirect", 0, "invalid table access"},
			{"indirect", 99, "invalid table access"},
		} {
			trap := r.trap(guest, c.function, api.EncodeI32(c.param))
			checkStack(t, trap.Stack, at(t, c.function, c.function))
			if trap.Reason != "wasm error: "+c.reason {
				t.Errorf("%s: reason %q, want %q", c.function, trap.Reason, c.reason)
			}
		}
	})
}

func TestStrippedModuleWithASymbolMap(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		symbols := wasmdebug.SymbolMap(wasmmap.SymbolMapFromBytes([]byte("0:middle\n1:le\x1baf\n")))
		trap := r.trap(r.load(t.Context(), "", fixture.Read(t, "wasm/stripped.wasm"), symbols), "run", 3)
		// The offsets are those of llvm-objdump -d, less the code section's 0x40.
		want := "le\\x1baf at code offset 0x27\nmiddle at code offset 0x7\nrun at code offset 0x3d"
		if got := trap.Stack.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestRuntimeWithoutDebugInfoGivesFunctionsOnly(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config.WithDebugInfoEnabled(false))
		trap := r.trap(r.guest(t.Context()), "load", 1<<30)
		if got, want := trap.Stack.String(), "wazero-guest.wasm.load (function only)"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestDeepTrapIsWholeOrCut(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		guest := r.guest(t.Context())
		for _, depth := range []int{0, 26, 27, 28, 29, 100} {
			want := descent(t, depth)
			if len(want) >= 29 {
				want = append(want[:min(len(want), 30)], gap)
			}
			checkStack(t, r.trap(guest, "descend", uint64(depth)).Stack, want...)
		}
	})
}

func TestStackOverflow(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		want := []string{gap}
		if !e.compiles() {
			want = append(slices.Repeat([]string{at(t, "descend", "descend")}, 30), gap)
		}
		checkStack(t, r.trap(r.guest(t.Context()), "descend", 1<<30).Stack, want...)
	})
}

func TestTrapAcrossModules(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		checkStack(t, r.trap(r.guest(t.Context()), "across", 3).Stack, append(trapStack, at(t, "across", "across"))...)

		// A module that the Tracer did not compile must not get another's names.
		r = newRig(t, e.config)
		_, err := r.runtime.InstantiateWithConfig(t.Context(), fixture.Read(t, "wasm/stripped.wasm"), wazero.NewModuleConfig().WithName("lib"))
		if err != nil {
			t.Fatal(err)
		}
		checkStack(t, r.trap(r.guest(t.Context()), "across", 3).Stack, "$1", "$0", "$2", at(t, "across", "across"))
	})
}

func TestHostPanic(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		guest := r.guest(t.Context())
		if trap := r.trap(guest, "descend", 1); !errors.Is(trap, errHost) {
			t.Errorf("%v hides the host's error", trap)
		}

		const message = "said\nwasm stack trace:\n\tnothing()"
		r.host = func(context.Context, api.Module) { panic(message) }
		trap := r.trap(guest, "descend", 1)
		checkStack(t, trap.Stack, descent(t, 1)...)
		if !strings.HasPrefix(trap.Reason, message) {
			t.Errorf("reason %q lost the message", trap.Reason)
		}

		r.host = func(context.Context, api.Module) { _ = slices.Clip([]int{})[len(t.Name())] }
		trap = r.trap(guest, "descend", 1)
		checkStack(t, trap.Stack, descent(t, 1)...)
		if _, ok := errors.AsType[runtime.Error](trap); !ok || !strings.Contains(trap.Reason, "trap_test.go") {
			t.Errorf("%v lost Go's error or its stack", trap)
		}
	})
}

func TestReentrantCalls(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		guest := r.guest(t.Context())
		inner := append(trapStack, at(t, "across", "across"))
		for name, call := range map[string]func(context.Context, api.Function) error{
			"traced": func(ctx context.Context, f api.Function) error { _, err := r.Call(ctx, f, 3); return err },
			"plain":  func(ctx context.Context, f api.Function) error { _, err := f.Call(ctx, 3); return err },
		} {
			r.host = func(ctx context.Context, caller api.Module) {
				panic(fmt.Errorf("callback: %w, twice", call(ctx, caller.ExportedFunction("across"))))
			}
			trap := r.trap(guest, "descend", 2)
			checkStack(t, trap.Stack, slices.Concat(inner, descent(t, 2))...)
			if want := "callback: wasm error: unreachable, twice (recovered by wazero)"; trap.Reason != want {
				t.Errorf("%s: reason %q, want %q", name, trap.Reason, want)
			}

			// An inner trap that the host deals with leaves no mark.
			r.host = func(ctx context.Context, caller api.Module) {
				checkStack(t, asTrap(t, r.Wrap(call(ctx, caller.ExportedFunction("across")))).Stack, inner...)
				panic(errHost)
			}
			checkStack(t, r.trap(guest, "descend", 2).Stack, descent(t, 2)...)
		}
	})
}

func exitStack(t testing.TB) []string {
	return []string{"wasi_snapshot_preview1.proc_exit", at(t, "quit", "quit"), at(t, "leave", "leave")}
}

func TestExit(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		trap := r.trap(r.guest(t.Context()), "leave", 7)
		checkStack(t, trap.Stack, exitStack(t)...)
		if exit, ok := errors.AsType[*sys.ExitError](trap); !ok || exit.ExitCode() != 7 {
			t.Errorf("%v hides the exit code", trap)
		}

		_, err := r.Call(t.Context(), r.guest(t.Context()).ExportedFunction("leave"), 0)
		if exit, ok := err.(*sys.ExitError); !ok || exit.ExitCode() != 0 {
			t.Errorf("a clean exit gave %v", err)
		}

		r.host = func(ctx context.Context, caller api.Module) {
			_, err := r.Call(ctx, caller.ExportedFunction("leave"), 7)
			panic(err)
		}
		checkStack(t, r.trap(r.guest(t.Context()), "descend", 1).Stack, append(exitStack(t), descent(t, 1)...)...)

		// The exit of another instance does not lend its stack to this one.
		other := r.guest(t.Context())
		r.host = func(ctx context.Context, _ api.Module) {
			other.ExportedFunction("leave").Call(ctx, 7)
			panic(sys.NewExitError(7))
		}
		_, err = r.Call(t.Context(), r.guest(t.Context()).ExportedFunction("descend"), 1)
		if _, ok := err.(*sys.ExitError); !ok {
			t.Errorf("got %v, want a plain exit", err)
		}
	})
}

func TestTrapInAStartFunction(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		compiled, err := r.Compile(t.Context(), fixture.Read(t, "wazero-heap.wasm"))
		if err != nil {
			t.Fatal(err)
		}
		_, err = r.Instantiate(t.Context(), compiled, wazero.NewModuleConfig().WithStartFunctions("crash"))
		_, line := fixture.Line(t, "heap-trap")
		if top := asTrap(t, err).Stack.Frames()[0]; top.Function != "nest" || top.Line != line {
			t.Errorf("got %v, want nest at line %d", err, line)
		}
	})
}

func TestConcurrentInstances(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		r := newRig(t, e.config)
		r.guest(t.Context())
		var group sync.WaitGroup
		for depth := range 8 {
			group.Go(func() {
				guest, want := r.guest(t.Context()), descent(t, depth)
				for range 20 {
					checkStack(t, r.trap(guest, "descend", uint64(depth)).Stack, want...)
				}
				checkStack(t, r.trap(guest, "leave", 1).Stack, exitStack(t)...)
			})
		}
		group.Wait()
	})
}

func TestCompilationCache(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		dir := t.TempDir()
		for range 2 { // the second reads the first's files
			cache, err := wazero.NewCompilationCacheWithDir(dir)
			if err != nil {
				t.Fatal(err)
			}
			for range 2 { // the second shares the first's memory
				r := newRig(t, e.config.WithCompilationCache(cache))
				checkStack(t, r.trap(r.guest(t.Context()), "across", 3).Stack, append(trapStack, at(t, "across", "across"))...)
				checkStack(t, r.trap(r.guest(t.Context()), "leave", 1).Stack, exitStack(t)...)
			}
		}
	})
}

func TestOtherErrorsPassUnchanged(t *testing.T) {
	r := newRig(t, wazero.NewRuntimeConfig())
	for _, err := range []error{nil, errHost, errors.New("stack overflow"), sys.NewExitError(1), r.trap(r.guest(t.Context()), "divide", 0)} {
		if got := r.Wrap(err); got != err {
			t.Errorf("%v became %v", err, got)
		}
	}
}

// The sections that Compile adds must not complete a module that is cut short.
func TestCompileAgreesWithWazeroOnCutModules(t *testing.T) {
	r := newRig(t, wazero.NewRuntimeConfigInterpreter())
	module := fixture.Read(t, "wasm/dwarf4.wasm")
	for size := range module {
		_, want := r.runtime.CompileModule(t.Context(), module[:size])
		_, got := r.Compile(t.Context(), module[:size])
		if size >= 8 && fmt.Sprint(got) != fmt.Sprint(want) || size < 8 && !errors.Is(got, wasmmap.ErrFormat) {
			t.Errorf("%d bytes: got %v, and wazero says %v", size, got, want)
		}
	}
	roomy := append(slices.Clone(module), make([]byte, 500)...)
	if _, err := r.Compile(t.Context(), roomy[:len(module)]); err != nil || !bytes.Equal(roomy[len(module):], make([]byte, 500)) {
		t.Errorf("Compile wrote past the end of its input, or failed: %v", err)
	}
}

func FuzzWrap(f *testing.F) {
	f.Add("wasm error: unreachable\nwasm stack trace:\n\t.$1(i32) i32\n\t\t0x27: tag:1\n\t.f()", "")
	f.Add("stack overflow", " (recovered by wazero)\nwasm stack trace:\n\t\t0x1: \n\nGo runtime stack trace:\n")
	tracer := wazerotrace.New(nil)
	f.Fuzz(func(t *testing.T, inner, outer string) {
		cause := errors.New(inner)
		err := tracer.Wrap(fmt.Errorf("%w%s", cause, outer))
		if !errors.Is(err, cause) {
			t.Fatal("the cause is lost")
		}
		if trap, ok := err.(*wazerotrace.Trap); ok && strings.Count(trap.Stack.String(), "\n") != len(trap.Stack)-1 {
			t.Fatalf("%q is not a line for each of %d sites", trap.Stack, len(trap.Stack))
		}
	})
}

// Whatever its name looks like, a frame gives it back without its signature.
func TestQuickNamesSurvive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"f", "(", ")", "(i32)", " i32", " ", ",", "0x1: ", "::", "é", "\n"}
	signatures := []string{"()", "(i32) i32", "(i32,f64)", "() (i64,externref)"}
	for range 2000 {
		name := "m."
		for range random.IntN(6) {
			name += pieces[random.IntN(len(pieces))]
		}
		name = strings.TrimRight(name, " ") // "f() (i32,f64)" has two readings
		text := "wasm error: x\nwasm stack trace:\n\t" + name + signatures[random.IntN(len(signatures))] + "\n\t\t0x2a: a.c:1"
		want := wazerotrace.Stack{{Name: name, Location: wasmmap.Location{CodeOffset: 42}}}
		if got := asTrap(t, wazerotrace.New(nil).Wrap(errors.New(text))).Stack; !slices.Equal(got, want) {
			t.Fatalf("%q gave %#v", text, got)
		}
	}
}
