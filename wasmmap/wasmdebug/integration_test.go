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

	"github.com/symkit/symkit/internal/dev/fixture"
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

// trap runs a script under Node, and returns its innermost locations.
func (w workDir) trap(script string, depth int) (stack []wasmmap.Location) {
	w.t.Helper()
	out, _ := w.command("node", "--no-experimental-fetch", script).CombinedOutput()
	for _, match := range regexp.MustCompile(`wasm-function\[(\d+)\]:0x([0-9a-f]+)`).FindAllStringSubmatch(string(out), depth) {
		i, _ := strconv.ParseUint(match[1], 10, 32)
		offset, _ := strconv.ParseUint(match[2], 16, 64)
		stack = append(stack, wasmmap.Location{Index: wasmmap.FuncIndex(i), HasIndex: true, ModuleOffset: wasmmap.ModuleOffset(offset)})
	}
	if len(stack) != depth {
		w.t.Fatalf("no trap: %s", out)
	}
	return stack
}

func TestEmscripten(t *testing.T) {
	dir := t.TempDir()
	workDir{t, dir}.run("em++", "-O1", "-g", "-c", fixture.Path(t, "src/trap.cpp"), fixture.Path(t, "src/emscripten-main.cpp"))
	// With a source map, wasm-opt at -O2 inlines all but the trap's line away.
	for level, marks := range map[string][]string{"-O1": {"wasm-check", "wasm-middle", "wasm-run"}, "-O2": {"wasm-check"}} {
		t.Run("source map "+level, func(t *testing.T) {
			w := workDir{t, dir}
			w.run("em++", level, "-gsource-map", "--source-map-base", "./", "trap.o", "emscripten-main.o", "-o", "map"+level+".js")
			m := open(t, w.read("map"+level+".wasm"), SourceMap(given(w.read("map"+level+".wasm.map"))))
			for i, at := range w.trap("map"+level+".js", len(marks)) {
				frames := locate(t, m, at)
				equal(t, frames[0].Source, "sourcemap")
				frames[0].Function = ""
				equal(t, positions(frames), []position{marked(t, "", marks[i])})
			}
			checkAgainstNode(w, m, "map"+level+".wasm.map")
			wantProblems(t, m)
		})
		t.Run("separate DWARF "+level, func(t *testing.T) {
			w := workDir{t, dir}
			w.run("em++", level, "-gseparate-dwarf", "trap.o", "emscripten-main.o", "-o", "dwarf"+level+".js")
			w.run("llvm-objcopy-19", "--only-keep-debug", "dwarf"+level+".wasm.debug.wasm", "no-code"+level+".wasm")
			for _, debug := range []string{"dwarf" + level + ".wasm.debug.wasm", "no-code" + level + ".wasm"} {
				m := open(t, w.read("dwarf"+level+".wasm"), DebugFile(given(w.read(debug))))
				var stack []symbolize.Frame
				for _, at := range w.trap("dwarf"+level+".js", 3) {
					stack = append(stack, locate(t, m, at)...)
				}
				equal(t, positions(stack), []position{
					marked(t, checkSymbol, "wasm-check"), marked(t, leafSymbol, "wasm-leaf"), marked(t, middleSymbol, "wasm-middle"),
					marked(t, "run", "wasm-run"),
				})
				checkAgainstLLVM(w, m, debug)
				wantProblems(t, m)
			}
		})
	}
	w := workDir{t, dir}
	wantProblems(t, open(t, w.read("map-O2.wasm"), SourceMap(given(w.read("map-O1.wasm.map")))), ErrSourceMapMismatch)
	wantProblems(t, open(t, w.read("map-O2.wasm"), DebugFile(given(w.read("no-code-O1.wasm")))), ErrDebugFileMismatch)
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
			differ++
			w.t.Logf("at %#x: %v, %v; want %v", offsets[i], got, err, want)
		}
	}
	// Binaryen leaves a few ranges that overlap, among which readers choose differently.
	if w.t.Logf("%d of %d calls differ", differ, compared); compared < 1000 || differ > compared/1000 {
		w.t.Fail()
	}
}

// checkAgainstNode compares every call with Node's own reader of source maps.
func checkAgainstNode(w workDir, m *Module, name string) {
	const script = `const fs = require("fs"), map = new (require("module").SourceMap)(JSON.parse(fs.readFileSync(process.argv[1])));
		console.log(JSON.stringify(JSON.parse(fs.readFileSync(0)).map(offset => map.findEntry(0, offset))))`
	offsets := callsOf(w.t, m.wasm)
	input, _ := json.Marshal(offsets)
	cmd := w.command("node", "-e", script, name)
	cmd.Stdin = bytes.NewReader(input)
	out, err := cmd.Output()
	var entries []struct {
		OriginalSource               string
		OriginalLine, OriginalColumn int
		GeneratedColumn              wasmmap.ModuleOffset
	}
	if err != nil || json.Unmarshal(out, &entries) != nil || len(entries) < 1000 {
		w.t.Fatalf("%v: %.200s", err, out)
	}
	for i, e := range entries {
		f, _ := m.wasm.FuncAt(wasmmap.ModuleOffset(offsets[i]))
		want := symbolize.Frame{File: e.OriginalSource, Line: e.OriginalLine + 1, Column: e.OriginalColumn + 1}
		if e.GeneratedColumn < f.Start { // Node knows nothing of functions
			want = symbolize.Frame{}
		}
		if got := resolve(w.t, m, offsets[i])[0]; got.File != want.File || got.Line != want.Line || got.Column != want.Column {
			w.t.Fatalf("at %#x: %v, want %v", offsets[i], got, want)
		}
	}
	w.t.Logf("%d calls agree", len(entries))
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
