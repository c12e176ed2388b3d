package wasmdebug

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/wasmmap"
)

// buildGo compiles gowasm.go with the go command in $SYMKIT_GO, or else ours.
func buildGo(t testing.TB, goos string, flags ...string) []byte {
	fixture.NeedGo(t)
	dir := t.TempDir()
	cmd := exec.Command(cmp.Or(os.Getenv("SYMKIT_GO"), "go"), slices.Concat([]string{"build", "-o", "go.wasm"}, flags, []string{fixture.Path(t, "src/gowasm.go")})...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS="+goos, "GOARCH=wasm", "GOFLAGS=-trimpath")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	module, err := os.ReadFile(filepath.Join(dir, "go.wasm"))
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// runGo returns what the program prints, and the engine's view of the callers
// of main.report and runtime.sigpanic.
func runGo(t *testing.T, module []byte) (printed string, callers map[string][]wasmmap.Location) {
	callers = map[string][]wasmmap.Location{}
	listener := experimental.FunctionListenerFunc(func(_ context.Context, _ api.Module, def api.FunctionDefinition, _ []uint64, stack experimental.StackIterator) {
		for stack.Next(); stack.Next(); {
			f := stack.Function()
			at := index(wasmmap.FuncIndex(f.Definition().Index()))
			at.CodeOffset = wasmmap.CodeOffset(f.SourceOffsetForPC(stack.ProgramCounter()))
			callers[def.Name()] = append(callers[def.Name()], at)
		}
	})
	ctx := experimental.WithFunctionListenerFactory(t.Context(), experimental.FunctionListenerFactoryFunc(func(def api.FunctionDefinition) experimental.FunctionListener {
		if def.Name() == "main.report" || def.Name() == "runtime.sigpanic" {
			return listener
		}
		return nil
	}))
	engine := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	defer engine.Close(ctx)
	wasi_snapshot_preview1.MustInstantiate(ctx, engine)
	var out strings.Builder
	if _, err := engine.InstantiateWithConfig(ctx, slices.Concat(module, emptyUnit), wazero.NewModuleConfig().WithStderr(&out)); err != nil {
		t.Fatal(err, out.String())
	}
	return out.String(), callers
}

func goStack(t testing.TB) []position {
	return []position{
		marked(t, "main.(*box).leaf", "go-leaf"), marked(t, "main.inlined", "go-inlined"),
		marked(t, "main.middle", "go-middle"), marked(t, "main.main", "go-main"),
	}
}

// checkGoPCs compares the lines that gowasm.go printed with those of their PCs.
func checkGoPCs(t *testing.T, m *Module, printed string) {
	var pcs []uint64
	var got []symbolize.Frame
	for line := range strings.Lines(printed) {
		var pc uint64
		var want symbolize.Frame
		if _, err := fmt.Sscan(line, &pc, &want.Function, &want.File, &want.Line); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		pcs, got = append(pcs, pc), append(got, resolve(t, m.GoPCs(), pc)[0])
		equal(t, positions(got[len(got)-1:]), positions([]symbolize.Frame{want}))
	}
	equal(t, positions(got[:min(4, len(got))]), goStack(t))
	resolvertest.Check(t, m.GoPCs(), pcs, []uint64{0, entryPC(0) - 1, entryPC(1 << 20)})
	resolvertest.CheckNoAllocs(t, m.GoPCs(), pcs)
}

func TestGo(t *testing.T) {
	plain := buildGo(t, "wasip1")
	printed, callers := runGo(t, plain)
	for name, module := range map[string][]byte{"plain": plain, "-s": buildGo(t, "wasip1", "-ldflags=-s -w")} {
		t.Run(name, func(t *testing.T) {
			m := open(t, module)
			var offsets []uint64
			for _, at := range callers["main.report"][:3] {
				offset, _ := m.wasm.ModuleOffset(at.CodeOffset)
				offsets = append(offsets, uint64(offset), uint64(offset)+1)
			}
			resolvertest.Check(t, m, offsets, []uint64{0, uint64(len(module)) - 1})
			resolvertest.CheckNoAllocs(t, m, offsets)

			var stack []symbolize.Frame
			for _, at := range callers["main.report"][:3] {
				stack = append(stack, locate(t, m, at)...)
			}
			equal(t, positions(stack), goStack(t))
			equal(t, positions(locate(t, m, callers["runtime.sigpanic"][0])), []position{marked(t, "main.fault", "go-fault")})
			checkGoPCs(t, m, printed)

			// Away from a call, and by index, only the physical function is known.
			middle, _ := m.wasm.Func(callers["main.report"][1].Index)
			for _, frames := range [][]symbolize.Frame{resolve(t, m, offsets[3]), locate(t, m, index(middle.Index))} {
				equal(t, positions(frames), []position{{"main.middle", "gowasm.go", 0}})
				equal(t, frames[0].Entry, uint64(middle.Start))
			}
			equal(t, stack[2].Entry, uint64(middle.Start))
			equal(t, locate(t, m, index(0))[0].Source, "export") // an import
			wantProblems(t, m)
		})
	}

	t.Run("moved functions", func(t *testing.T) {
		bodies := functionsOf(open(t, plain).wasm)
		code := binary.AppendUvarint(nil, uint64(bodies.count-1))
		for place := 1; place < bodies.count; place++ {
			code = append(code, sized(bodies.at(place).Body)...)
		}
		// Of two code sections, the first counts.
		m := open(t, slices.Concat([]byte(header), wasmSection(10, code), plain[len(header):]))
		equal(t, locate(t, m, index(callers["main.report"][0].Index))[0].Source, "name")
		wantProblems(t, m, ErrMovedGoFunctions)
		checkGoPCs(t, m, printed)
	})

	t.Run("damaged table", func(t *testing.T) {
		damaged := bytes.Clone(plain)
		for segment := range open(t, damaged).wasm.Segments() {
			if at := bytes.Index(segment.Data, []byte(goMagic)); at >= 0 {
				copy(segment.Data[at+len(goMagic):], "\xff\xff\xff\xff") // the number of functions
			}
		}
		m := open(t, damaged)
		equal(t, locate(t, m, callers["main.report"][1])[0].Function, "main.middle")
		if len(m.Problems()) == 0 {
			t.Error("no problem is reported")
		}
	})
}

const goMagic = "\xf1\xff\xff\xff\x00\x00\x01\x08"

// withData adds a segment that looks like Go's table at each address.
func withData(module []byte, addrs ...uint64) []byte {
	data := binary.AppendUvarint(nil, uint64(len(addrs)))
	for _, addr := range addrs {
		data = append(data, 0, opI64Const)
		for range 9 {
			data, addr = append(data, byte(addr)|0x80), addr>>7
		}
		data = append(append(data, byte(addr), 0x0b), sized([]byte(goMagic))...)
	}
	return slices.Concat(module, wasmSection(11, data))
}

func TestHugeDataAddresses(t *testing.T) {
	var spread []uint64
	for i := range uint64(2000) {
		spread = append(spread, i*maxZeros)
	}
	for cause, addrs := range map[string][]uint64{"": {0, 1<<32 - 100}, "beyond the 4 GiB": {0, 1 << 40, 1<<64 - 4}, "more work than": spread} {
		m := open(t, withData(read(t, "names.wasm"), addrs...))
		if size := allocated(func() { equal(t, resolve(t, m, middleCall)[0].Function, middleName) }); size > 2<<20 {
			t.Errorf("%s: allocated %d bytes", cause, size)
		}
		if problems := errors.Join(m.Problems()...); (problems == nil) != (cause == "") || !strings.Contains(fmt.Sprint(problems), cause) {
			t.Errorf("problems %v, want %q", problems, cause)
		}
	}
}

func TestGoPCsOfAnotherLanguage(t *testing.T) {
	resolvertest.Check(t, open(t, read(t, "dwarf4.wasm")).GoPCs(), nil, []uint64{trapAt, entryPC(0)})
}
