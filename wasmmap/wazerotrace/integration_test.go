//go:build integration

package wazerotrace_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/sys"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
)

func build(t *testing.T, command ...string) {
	t.Helper()
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", command, err, out)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func reader(path string) func() ([]byte, error) {
	return func() ([]byte, error) { return os.ReadFile(path) }
}

// marked gives brief's form for the line of source that ends in "// @mark".
func marked(t *testing.T, source, function, mark string) string {
	lines := strings.Split(string(read(t, source)), "\n")
	i := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, "// @"+mark) })
	return fmt.Sprintf("%s %s:%d", function, filepath.Base(source), i+1)
}

// A program is a WASI command that traps, or exits with 7 if given an argument.
type program struct {
	*rig
	compiled wazero.CompiledModule
}

func newProgram(t *testing.T, e engine, path string, opts ...wasmdebug.Option) program {
	r := newRig(t, e.config)
	compiled, err := r.Compile(t.Context(), read(t, path), opts...)
	if err != nil {
		t.Fatal(err)
	}
	return program{r, compiled}
}

// check runs the program, and expects want in its stack. Between them may be
// frames of the producer's own library, but none above the first of a trap.
func (p program) check(args []string, want ...string) {
	p.t.Helper()
	_, err := p.Instantiate(p.t.Context(), p.compiled, wazero.NewModuleConfig().WithName("").WithArgs(append([]string{"crash"}, args...)...))
	exit, exited := errors.AsType[*sys.ExitError](err)
	if exited != (len(args) > 0) || exited && exit.ExitCode() != 7 {
		p.t.Fatalf("with arguments %q: %v", args, err)
	}
	all := brief(asTrap(p.t, err).Stack)
	ours := slices.DeleteFunc(slices.Clone(all), func(frame string) bool { return !slices.Contains(want, frame) })
	if !slices.Equal(ours, want) || !exited && all[0] != want[0] {
		p.t.Errorf("got  %q\nwant %q", all, want)
	}
}

func TestClang(t *testing.T) {
	for _, flags := range [][]string{{"-O0", "-gdwarf-4"}, {"-O0", "-gdwarf-5"}, {"-O2", "-gdwarf-4"}, {"-O2", "-gdwarf-5"}} {
		t.Run(strings.Join(flags, ""), func(t *testing.T) {
			out := filepath.Join(t.TempDir(), "trap")
			build(t, append([]string{"clang-19", "--target=wasm32", "-c", fixture.Path(t, "src/trap.cpp"), "-o", out + ".o"}, flags...)...)
			build(t, "wasm-ld-19", "--no-entry", out+".o", "-o", out+".wasm")
			build(t, "wasm-ld-19", "--no-entry", "--strip-all", out+".o", "-o", out+".stripped")
			onEachEngine(t, func(t *testing.T, e engine) {
				r := newRig(t, e.config)
				whole := r.load(t.Context(), "", read(t, out+".wasm"))
				stripped := r.load(t.Context(), "", read(t, out+".stripped"), wasmdebug.DebugFile(reader(out+".wasm")))
				checkStack(t, r.trap(whole, "run", 3).Stack, trapStack...)
				checkStack(t, r.trap(stripped, "run", 3).Stack, trapStack...)
			})
		})
	}
}

func TestEmscripten(t *testing.T) {
	const source = "testdata/crash.cpp"
	t.Setenv("NODE_PATH", os.Getenv("NODE_PATH")+":/usr/share/nodejs") // Debian's Emscripten, with any Node
	at := func(function, mark string) string { return marked(t, source, function, mark) }
	exit := []string{at("leave", "leave"), at("main", "main-leave")}
	trap := []string{at("check", "check"), at("compare", "compare"), at("search", "search"), at("main", "main-search")}
	for _, c := range []struct {
		level, flag string
		option      func(out string) wasmdebug.Option
		trap, exit  []string
	}{
		{"-O1", "-g", nil, trap, exit},
		{"-O1", "-gseparate-dwarf", func(out string) wasmdebug.Option { return wasmdebug.DebugFile(reader(out + ".debug.wasm")) }, trap, exit},
		{
			// At -O1, the map of Emscripten 3.1.6 puts calls on the row before theirs.
			"-O0", "-gsource-map", func(out string) wasmdebug.Option { return wasmdebug.SourceMap(reader(out + ".map")) },
			append([]string{at("compare", "check")}, trap[2:]...), exit, // a source map has no inlined frames
		},
		{
			"-O1", "--emit-symbol-map", func(out string) wasmdebug.Option {
				return wasmdebug.SymbolMap(wasmmap.SymbolMapFromPath(out + ".symbols"))
			},
			[]string{"compare", "search", "main"}, []string{"leave", "main"},
		},
	} {
		t.Run(c.flag, func(t *testing.T) {
			out := filepath.Join(t.TempDir(), "crash.wasm")
			build(t, "em++", c.level, c.flag, "-sSTANDALONE_WASM", source, "-o", out)
			var opts []wasmdebug.Option
			if c.option != nil {
				opts = append(opts, c.option(out))
			}
			onEachEngine(t, func(t *testing.T, e engine) {
				p := newProgram(t, e, out, opts...)
				p.check(nil, c.trap...)
				p.check([]string{"exit"}, c.exit...)
			})
		})
	}
}

func TestGo(t *testing.T) {
	const source = "testdata/crash/main.go"
	t.Setenv("GOOS", "wasip1")
	t.Setenv("GOARCH", "wasm")
	at := func(function, mark string) string { return marked(t, source, "main."+function, mark) }
	for _, flag := range []string{"-ldflags=", "-ldflags=-s"} {
		t.Run(flag, func(t *testing.T) {
			out := filepath.Join(t.TempDir(), "crash.wasm")
			build(t, "go", "build", flag, "-o", out, source)
			onEachEngine(t, func(t *testing.T, e engine) {
				p := newProgram(t, e, out)
				p.check(nil, "main.peek", at("inlined", "inlined"), at("outer", "outer"), at("main", "main"))
				p.check([]string{"exit"}, at("outer", "exit"), at("main", "main"))
			})
		})
	}
}
