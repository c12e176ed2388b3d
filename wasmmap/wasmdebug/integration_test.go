//go:build integration

package wasmdebug

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/symkit/symkit/internal/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// A workDir runs tools in a directory of its own.
type workDir struct {
	t   *testing.T
	dir string
}

func (w workDir) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	// Debian's Emscripten does not find its own Node modules otherwise.
	cmd.Dir, cmd.Env = w.dir, append(os.Environ(), "NODE_PATH=/usr/share/nodejs")
	return cmd
}

func (w workDir) run(args ...string) {
	w.t.Helper()
	if out, err := w.command(args...).CombinedOutput(); err != nil {
		w.t.Fatalf("%s: %v: %s", args[0], err, out)
	}
}

func (w workDir) read(name string) []byte {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.dir, name))
	if err != nil {
		w.t.Fatal(err)
	}
	return data
}

// trap runs a script under Node, and returns the four innermost locations.
func (w workDir) trap(script string) (stack []wasmmap.Location) {
	w.t.Helper()
	out, _ := w.command("node", "--no-experimental-fetch", script).CombinedOutput()
	for _, match := range regexp.MustCompile(`wasm-function\[(\d+)\]:0x([0-9a-f]+)`).FindAllStringSubmatch(string(out), 4) {
		i, _ := strconv.ParseUint(match[1], 10, 32)
		offset, _ := strconv.ParseUint(match[2], 16, 64)
		stack = append(stack, wasmmap.Location{Index: wasmmap.FuncIndex(i), HasIndex: true, ModuleOffset: wasmmap.ModuleOffset(offset)})
	}
	if len(stack) != 4 {
		w.t.Fatalf("no trap: %s", out)
	}
	return stack
}

func TestEmscripten(t *testing.T) {
	dir := t.TempDir()
	workDir{t, dir}.run("em++", "-O1", "-g", "-c", fixture.Path(t, "src/trap.cpp"), fixture.Path(t, "src/emscripten-main.cpp"))
	for _, level := range []string{"-O1", "-O2"} {
		t.Run("source map "+level, func(t *testing.T) {
			w := workDir{t, dir}
			w.run("em++", level, "-gsource-map", "--source-map-base", "./", "trap.o", "emscripten-main.o", "-o", "map"+level+".js")
			m := open(t, w.read("map"+level+".wasm"), SourceMap(given(w.read("map"+level+".wasm.map"))))
			for i, at := range w.trap("map" + level + ".js") {
				frames := locate(t, m, at)
				equal(t, frames[0].Source, "sourcemap")
				frames[0].Function = ""
				equal(t, positions(frames), []position{marked(t, "", []string{"wasm-check", "wasm-middle", "wasm-run", "emscripten-main"}[i])})
			}
			wantProblems(t, m)
		})
		t.Run("separate DWARF "+level, func(t *testing.T) {
			w := workDir{t, dir}
			w.run("em++", level, "-gseparate-dwarf", "trap.o", "emscripten-main.o", "-o", "dwarf"+level+".js")
			w.run("llvm-objcopy-19", "--only-keep-debug", "dwarf"+level+".wasm.debug.wasm", "no-code.wasm")
			for _, debug := range []string{"dwarf" + level + ".wasm.debug.wasm", "no-code.wasm"} {
				m := open(t, w.read("dwarf"+level+".wasm"), DebugFile(given(w.read(debug))))
				var stack []symbolize.Frame
				for _, at := range w.trap("dwarf" + level + ".js") {
					stack = append(stack, locate(t, m, at)...)
				}
				equal(t, positions(stack), []position{
					marked(t, checkSymbol, "wasm-check"), marked(t, leafSymbol, "wasm-leaf"), marked(t, middleSymbol, "wasm-middle"),
					marked(t, "run", "wasm-run"), marked(t, "main", "emscripten-main"),
				})
				checkAgainstLLVM(w, m, debug)
				wantProblems(t, m)
			}
		})
	}
	w := workDir{t, dir}
	wantProblems(t, open(t, w.read("map-O2.wasm"), SourceMap(given(w.read("map-O1.wasm.map")))), ErrWrongSourceMap)
	wantProblems(t, open(t, w.read("map-O2.wasm"), DebugFile(given(w.read("no-code.wasm")))), ErrWrongDebugFile)
}

// checkAgainstLLVM compares the innermost line at every call in the module.
func checkAgainstLLVM(w workDir, m *Module, debug string) {
	offsets := callsOf(w.t, m.wasm)
	var input bytes.Buffer
	for _, offset := range offsets {
		code, _ := m.wasm.CodeOffset(wasmmap.ModuleOffset(offset))
		fmt.Fprintf(&input, "%#x\n", code)
	}
	cmd := w.command("llvm-symbolizer-19", "--output-style=JSON", "--obj="+debug)
	cmd.Stdin = &input
	out, err := cmd.Output()
	if err != nil {
		w.t.Fatal(err)
	}
	var compared, differ int
	for d, i := json.NewDecoder(bytes.NewReader(out)), 0; d.More(); i++ {
		var want struct{ Symbol []struct{ Line, Column int } }
		if err := d.Decode(&want); err != nil {
			w.t.Fatal(err)
		}
		if want.Symbol[0].Line == 0 {
			continue
		}
		compared++
		if got, err := m.Resolve(nil, offsets[i]); err != nil || got[0].Line != want.Symbol[0].Line || got[0].Column != want.Symbol[0].Column {
			if differ++; differ < 5 {
				w.t.Errorf("at %#x: %v, %v; want %v", offsets[i], got, err, want)
			}
		}
	}
	w.t.Logf("%d of %d calls differ", differ, compared)
	if compared < 1000 {
		w.t.Error("too few calls have lines")
	}
}

// Without a run, this also suits the releases that have no wasip1.
func TestGoForBrowsers(t *testing.T) {
	m := open(t, buildGo(t, "js"))
	found := map[position]bool{}
	for _, offset := range callsOf(t, m.wasm) {
		for _, p := range positions(resolve(t, m, offset)) {
			found[p] = true
		}
	}
	for _, p := range append(goStack(t), marked(t, "main.fault", "go-fault")) {
		if !found[p] {
			t.Errorf("no call is at %v", p)
		}
	}
	wantProblems(t, m)
}

func TestGoAfterWasmOpt(t *testing.T) {
	w := workDir{t, t.TempDir()}
	plain := buildGo(t, "wasip1")
	if err := os.WriteFile(filepath.Join(w.dir, "go.wasm"), plain, 0o644); err != nil {
		t.Fatal(err)
	}
	w.run("wasm-opt", "--all-features", "--duplicate-function-elimination", "--reorder-functions", "--memory-packing", "go.wasm", "-o", "small.wasm")
	m := open(t, w.read("small.wasm"))
	wantProblems(t, m, ErrMovedGoFunctions)
	printed, _ := runGo(t, plain)
	checkGoPCs(t, m, printed)
}
