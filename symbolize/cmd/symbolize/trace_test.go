package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// What Node 20 prints for the fixture stripped.wasm.
const nodeTrace = `RuntimeError: unreachable
    at wasm://wasm/2ffe8b52:wasm-function[1]:0x67
    at wasm://wasm/2ffe8b52:wasm-function[0]:0x47
    at wasm://wasm/2ffe8b52:wasm-function[2]:0x7d
`

func wasmPath(t *testing.T, name string) string { return fixture.Path(t, "wasm/"+name) }

// trapFrames returns a pattern for consecutive frames of trap.cpp in V8's style.
func trapFrames(t *testing.T, named bool, functions ...string) (pattern string) {
	for _, function := range functions {
		file, line := fixture.Line(t, "wasm-"+function)
		if !named {
			function = ""
		}
		pattern += fmt.Sprintf(`    at .*%s.*%s:%d(:\d+)?\)? \[(inlined|from .*)\]\n`, function, filepath.Base(file), line)
	}
	return pattern
}

func wholeTrap(t *testing.T) string { return trapFrames(t, true, "check", "leaf", "middle", "run") }

func expectTrace(t *testing.T, got outcome, pattern string) {
	t.Helper()
	if got.status != exitOK || got.messages != "" || !regexp.MustCompile(pattern).MatchString(got.out) {
		t.Errorf("status %d, messages %q; want a match for %s in:\n%s", got.status, got.messages, pattern, got.out)
	}
}

func TestTraceFromEachSource(t *testing.T) {
	stripped := wasmPath(t, "stripped.wasm")
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"--module", wasmPath(t, "dwarf4.wasm")}, `^RuntimeError: unreachable\n` + wholeTrap(t) + `$`},
		{[]string{"--module", stripped, "--debug", wasmPath(t, "debug-only.wasm")}, wholeTrap(t)},
		{[]string{"--debug", wasmPath(t, "dwarf4.wasm"), "--module", stripped}, `at demo::middle\(int\) `},
		{[]string{"--module", wasmPath(t, "dwarf5.wasm"), "--no-demangle"}, `at _ZN4demo6middleEi `},
		{[]string{"--module", stripped, "--source-map", wasmPath(t, "dwarf4.wasm.map")}, trapFrames(t, false, "check", "middle", "run")},
		{[]string{"--map", wasmPath(t, "dwarf4.symbols")}, `at demo::middle\(int\) \[from wasm://wasm/2ffe8b52:wasm-function\[0\]:0x47\]\n`},
		{[]string{"--map", write(t, "a=b", "0:_ZN4demo6middleEi\n")}, `\[1\]:0x67\n    at demo::middle\(int\) `},
	} {
		args := append([]string{"trace"}, c.args...)
		got := call(nodeTrace, args...)
		expectTrace(t, got, c.want)
		if again := call("", append(args, write(t, "trace", got.out))...); again != got {
			t.Errorf("%s: a second run gives %+v", args, again)
		}
	}
}

func TestTraceWithSeveralModules(t *testing.T) {
	const trace = "at http://h/dwarf4.wasm:wasm-function[2]:0x7d\nat http://h/ui.wasm:wasm-function[2]:0x10\nat wasm://wasm/2ffe8b52:wasm-function[2]:0x7d\n"
	args := []string{"trace", "--module", wasmPath(t, "dwarf4.wasm"), "--map", wasmPath(t, "dwarf4.symbols"), "--map", write(t, "ui.js.symbols", "2:draw\n")}
	got := call(trace, args...)
	checkFailure(t, got, exitOK, "2ffe8b52")
	got.messages = ""
	expectTrace(t, got, `^at run \(.*\nat draw \[.*\nat wasm:`)
	expectTrace(t, call(trace, append(args, "--map", "2ffe8b52="+write(t, "m", "2:third\n"))...), `\nat draw .*\nat third `)

	// Two files of one name could each be meant.
	got = call(trace, "trace", "--map", write(t, "ui.symbols", "2:a\n"), "--map", write(t, "ui.symbols", "2:b\n"))
	if checkFailure(t, got, exitOK, "NAME=FILE"); got.out != trace {
		t.Errorf("got %s", got.out)
	}
}

// withURL returns stripped.wasm with a custom section that holds a short URL.
func withURL(t *testing.T, section, url string) string {
	sized := func(s string) string { return string([]byte{byte(len(s))}) + s }
	return read(t, wasmPath(t, "stripped.wasm")) + "\x00" + sized(sized(section)+sized(url))
}

func TestTraceFindsFilesBesideTheModule(t *testing.T) {
	for _, c := range []struct{ module, name, fixture, want string }{
		{withURL(t, "external_debug_info", "https://x.invalid/d/my%20app.dbg?v=1"), "my app.dbg", "debug-only.wasm", wholeTrap(t)},
		{withURL(t, "sourceMappingURL", "./m.map"), "m.map", "dwarf4.wasm.map", trapFrames(t, false, "middle", "run")},
		{read(t, wasmPath(t, "stripped.wasm")), "app.debug.wasm", "debug-only.wasm", wholeTrap(t)},
		{read(t, wasmPath(t, "stripped.wasm")), "app.js.symbols", "dwarf4.symbols", `at demo::middle`},
	} {
		module := write(t, "app.wasm", c.module)
		if err := os.WriteFile(filepath.Join(filepath.Dir(module), c.name), fixture.Read(t, "wasm/"+c.fixture), 0o666); err != nil {
			t.Fatal(err)
		}
		expectTrace(t, call(nodeTrace, "trace", "--module", module), c.want)
	}
}

func TestTraceStaysInTheModulesFolder(t *testing.T) {
	outside := write(t, "d.wasm", read(t, wasmPath(t, "debug-only.wasm")))
	folder := filepath.Join(filepath.Dir(outside), "site")
	if err := os.Mkdir(folder, 0o777); err != nil {
		t.Fatal(err)
	}
	os.Symlink(outside, filepath.Join(folder, "link.wasm")) // where there are no links, it is just missing
	for _, url := range []string{"../d.wasm", `..\d.wasm`, "..%2fd.wasm", "..", "link.wasm"} {
		module := filepath.Join(folder, "app.wasm")
		if err := os.WriteFile(module, []byte(withURL(t, "external_debug_info", url)), 0o666); err != nil {
			t.Fatal(err)
		}
		got := call(nodeTrace, "trace", "--module", module)
		if checkFailure(t, got, exitOK, "give --debug"); strings.Contains(got.out, "trap.cpp") {
			t.Errorf("%s: got\n%s", url, got.out)
		}
	}
}

func TestTraceReportsBadFiles(t *testing.T) {
	stripped := wasmPath(t, "stripped.wasm")
	for _, c := range []struct {
		args         []string
		trace, cause string
	}{
		{[]string{"--module", stripped, "--debug", wasmPath(t, "other-build-debug-only.wasm")}, nodeTrace, "another build"},
		{[]string{"--module", wasmPath(t, "dwarf-ruined-by-wasm-opt.wasm")}, "run@m:wasm-function[2]\n", "wasm-opt"},
		{[]string{"--module", wasmPath(t, "other-build.wasm")}, nodeTrace, "does not fit the module"},
		{[]string{"--map", write(t, "m", "0:a\nnonsense\n2:run\n")}, nodeTrace, "line 2"},
		{[]string{"--module", stripped, "--map", write(t, "m", "0:a\n1:b\n2:c\n3:d\n")}, nodeTrace, "symbol map is from another build"},
	} {
		args := append([]string{"trace"}, c.args...)
		got := call(c.trace, args...)
		if checkFailure(t, got, exitBadInput, c.cause); strings.Count(got.out, "wasm-function") != strings.Count(c.trace, "wasm-function") {
			t.Errorf("%s: got\n%s", args, got.out)
		}
		if got := call("no frames\n", args...); got != (outcome{out: "no frames\n", messages: "symbolize: no frame was recognised in the text\n"}) {
			t.Errorf("%s: without frames, got %+v", args, got)
		}
	}
	text := write(t, "text", "text")
	checkFailure(t, call("", "trace", "--module", text), exitBadInput, text+": not a WebAssembly module")
	checkFailure(t, call("", "trace", "--module", t.TempDir()), exitBadInput, "directory")
	checkFailure(t, call("", "trace", "--map", "missing"), exitBadInput, "missing")
	checkFailure(t, call("", "trace", "--module", stripped, "missing"), exitBadInput, "missing")
	checkFailure(t, call("", "trace", "--obj", text), exitBadInput, text)
	checkFailure(t, call("", "trace", "--debug", stripped), exitBadUsage, "--module")
	checkFailure(t, call("", "trace", "--map", "name="), exitBadUsage, "--map")
}

func TestTraceOfPastedFrames(t *testing.T) {
	_, line := fixture.Line(t, "wasm-middle")
	for _, frame := range []string{
		"    at app.wasm:0x47", "    at 1a2b3c4d:0x47", "    at old (app.wasm:0x47)", "$func0 @ app.wasm:0x47",
		"    at <unnamed> (<module>[0]:0x47)", "#01: 0x004d - $f0", "#01: 0x004d - demo::middle(int)",
	} {
		expectTrace(t, call(frame, "trace", "--module", wasmPath(t, "dwarf4.wasm")), fmt.Sprintf(`demo::middle.*trap.cpp:%d:13`, line))
	}
	expectTrace(t, call("main;JS:wasm-function[0]-0-turbofan 5", "trace", "--module", wasmPath(t, "dwarf4.wasm")), `^main;demo::middle.* 5$`)
	checkFailure(t, call("at app.wasm:0x47", "trace", "--map", wasmPath(t, "dwarf4.symbols")), exitOK, "give --module")
}

func TestTraceWithScripts(t *testing.T) {
	module, sourceMap := wasmPath(t, "dwarf4.wasm"), fixture.Path(t, "script/app.js.map")
	trace := nodeTrace + read(t, fixture.Path(t, "script/minified.txt"))
	const thrown = `(?s:.*)\(cart\.ts:3:11\) \[from /src/app\.js:`
	expectTrace(t, call(trace, "trace", "--module", module, "--source-map", sourceMap), wholeTrap(t)+thrown)
	renamed := write(t, "renamed", read(t, sourceMap))
	expectTrace(t, call(trace, "trace", "--source-map", "app.js="+renamed, "--module", module), wholeTrap(t)+thrown)
	expectTrace(t, call(trace[len(nodeTrace):], "trace", "--source-map", write(t, "app.map", read(t, sourceMap))), thrown)
	checkFailure(t, call(trace[len(nodeTrace):], "trace", "--source-map", renamed), exitOK, "SCRIPT=FILE")
	checkFailure(t, call(trace, "trace", "--source-map", wasmPath(t, "dwarf4.wasm.map")), exitBadUsage, "--module")
}
