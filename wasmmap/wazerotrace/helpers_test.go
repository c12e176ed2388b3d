package wazerotrace_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
	"github.com/symkit/symkit/wasmmap/wazerotrace"
)

type engine struct {
	name   string
	config wazero.RuntimeConfig
}

func (e engine) compiles() bool { return e.name == "compiler" }

// engines leaves out the compiler where wazero has none.
func engines() []engine {
	all := []engine{{"interpreter", wazero.NewRuntimeConfigInterpreter()}}
	if hasCompiler() {
		all = append(all, engine{"compiler", wazero.NewRuntimeConfigCompiler()})
	}
	return all
}

func hasCompiler() bool { return runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64" }

func onEachEngine(t *testing.T, test func(*testing.T, engine)) {
	for _, e := range engines() {
		t.Run(e.name, func(t *testing.T) { test(t, e) })
	}
}

// A rig is a runtime with WASI, and the Tracer for it.
type rig struct {
	*wazerotrace.Tracer
	t       testing.TB
	runtime wazero.Runtime
	host    func(ctx context.Context, caller api.Module) // what the guest's import "host" does
}

var errHost = errors.New("the host gave up")

func newRig(t testing.TB, config wazero.RuntimeConfig) *rig {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), config)
	t.Cleanup(func() { runtime.Close(context.Background()) })
	r := &rig{Tracer: wazerotrace.New(runtime), t: t, runtime: runtime}
	r.host = func(context.Context, api.Module) { panic(errHost) }
	wasi_snapshot_preview1.MustInstantiate(wazerotrace.WatchExits(t.Context()), runtime)
	_, err := runtime.NewHostModuleBuilder("env").NewFunctionBuilder().
		WithFunc(func(ctx context.Context, caller api.Module, v uint32) uint32 { r.host(ctx, caller); return v }).
		Export("host").Instantiate(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) load(ctx context.Context, name string, module []byte, opts ...wasmdebug.Option) api.Module {
	r.t.Helper()
	compiled, err := r.Compile(ctx, module, opts...)
	if err != nil {
		r.t.Fatal(err)
	}
	instance, err := r.Instantiate(ctx, compiled, wazero.NewModuleConfig().WithName(name).WithStartFunctions())
	if err != nil {
		r.t.Fatal(err)
	}
	return instance
}

// guest gives a new instance of wazero-guest.c, linked to trap.cpp.
func (r *rig) guest(ctx context.Context) api.Module {
	if r.runtime.Module("lib") == nil {
		r.load(ctx, "lib", fixture.Read(r.t, "wasm/dwarf5.wasm"))
	}
	return r.load(ctx, "", fixture.Read(r.t, "wazero-guest.wasm"))
}

func (r *rig) trap(instance api.Module, function string, params ...uint64) *wazerotrace.Trap {
	r.t.Helper()
	_, err := r.Call(r.t.Context(), instance.ExportedFunction(function), params...)
	return asTrap(r.t, err)
}

func asTrap(t testing.TB, err error) *wazerotrace.Trap {
	t.Helper()
	trap, ok := errors.AsType[*wazerotrace.Trap](err)
	if !ok {
		t.Fatalf("got %v, want a Trap", err)
	}
	return trap
}

const gap = "gap"

// brief gives each frame as "function file:line", or as "function" alone.
func brief(stack wazerotrace.Stack) (lines []string) {
	names := demangle.New(demangle.NoTemplates)
	for _, f := range stack.Frames() {
		name := names.Name(f.Function)
		name, _, _ = strings.Cut(name, "(") // the name section is demangled already
		if i := strings.LastIndex(name, "::"); i >= 0 {
			name = name[i+2:]
		}
		switch {
		case f.Gap:
			name = gap
		case f.Line != 0:
			name += fmt.Sprintf(" %s:%d", path.Base(f.File), f.Line)
		}
		lines = append(lines, name)
	}
	return lines
}

// at is brief's form for the source line that is marked @guest-mark.
func at(t testing.TB, function, mark string) string {
	file, line := fixture.Line(t, "guest-"+mark)
	return fmt.Sprintf("%s %s:%d", function, file, line)
}

// The stack of run(3), from trap.cpp.
var trapStack = []string{"check trap.cpp:5", "leaf trap.cpp:9", "middle trap.cpp:15", "run trap.cpp:22"}

// descent is the stack of descend(depth) within the host function.
func descent(t testing.TB, depth int) []string {
	return append([]string{"env.host", at(t, "descend", "host")}, slices.Repeat([]string{at(t, "descend", "descend")}, depth)...)
}

func checkStack(t testing.TB, stack wazerotrace.Stack, want ...string) {
	t.Helper()
	if got := brief(stack); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if stack.HasGap() != slices.Contains(want, gap) {
		t.Errorf("HasGap is %t for %q", stack.HasGap(), want)
	}
}
