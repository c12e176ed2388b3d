//go:build integration && linux

package main

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// These tests need Node 20 or later, and from Debian: clang-19 lld-19 llvm-19
// emscripten chromium esbuild.

// trapIn runs a script that must trap, and returns what Node prints.
func trapIn(t *testing.T, args ...string) string {
	t.Helper()
	out, err := execute([]string{"NO_COLOR=1"}, "node", args...)
	if err == nil || !strings.Contains(out, "wasm-function[") {
		t.Fatalf("node %s: %v\n%s", args, err, out)
	}
	return out
}

// linkTrap builds trap.cpp whole, stripped, and as a debug file.
func linkTrap(t *testing.T, dwarf string) (whole, stripped, debug string) {
	folder := t.TempDir()
	whole, stripped, debug = filepath.Join(folder, "whole.wasm"), filepath.Join(folder, "app.wasm"), filepath.Join(folder, "dwarf.wasm")
	// In two steps, or clang would run wasm-opt.
	mustExecute(t, nil, "clang++-19", "--target=wasm32", "-O1", dwarf, "-c", fixture.Path(t, "src/trap.cpp"), "-o", whole+".o")
	mustExecute(t, nil, "wasm-ld-19", "--no-entry", "--build-id", whole+".o", "-o", whole)
	mustExecute(t, nil, "llvm-objcopy-19", "--strip-all", "--keep-section=build_id", whole, stripped)
	mustExecute(t, nil, "llvm-objcopy-19", "--only-keep-debug", whole, debug)
	return whole, stripped, debug
}

func TestTraceOfClangInNode(t *testing.T) {
	for _, dwarf := range []string{"-gdwarf-4", "-gdwarf-5"} {
		t.Run(dwarf, func(t *testing.T) {
			whole, stripped, debug := linkTrap(t, dwarf)
			expectTrace(t, call(trapIn(t, "testdata/wasm/run.js", whole), "trace", "--module", whole), wholeTrap(t))
			expectTrace(t, call(trapIn(t, "testdata/wasm/run.js", stripped), "trace", "--module", stripped, "--debug", debug), wholeTrap(t))
		})
	}
}

func TestTraceOfEmscriptenInNode(t *testing.T) {
	for flag, want := range map[string]string{
		"--emit-symbol-map": `at demo::Box<int>::leaf\(int, char const\*\) \[from .*\n    at demo::middle\(int\) \[from .*\n    at run \[from `,
		"-gsource-map":      trapFrames(t, false, "check") + trapFrames(t, true, "middle", "run"),
		"-gseparate-dwarf":  wholeTrap(t),
	} {
		t.Run(flag, func(t *testing.T) {
			app := filepath.Join(t.TempDir(), "app")
			args := []string{"-O1", flag, fixture.Path(t, "src/trap.cpp"), "testdata/wasm/main.cpp", "-o", app + ".js"}
			// Debian's Emscripten needs Debian's acorn, whichever Node runs it.
			mustExecute(t, []string{"NODE_PATH=/usr/share/nodejs"}, "em++", args...)
			// Old Emscripten would pass a file's path to fetch.
			trace := trapIn(t, "-e", "delete globalThis.fetch; require(process.argv.pop())", app+".js")
			expectTrace(t, call(trace, "trace", "--module", app+".wasm"), want)
			if flag == "--emit-symbol-map" {
				expectTrace(t, call(trace, "trace", "--map", app+".js.symbols"), want)
			}
		})
	}
}

func TestTraceOfGoInNode(t *testing.T) {
	const source = "testdata/wasm/trap.go"
	want := `    at main\.load .*\n`
	for _, function := range []string{"main.(*box).inlined", "main.(*box).outer", "main.main"} {
		want += stack(t, source, `    at `+regexp.QuoteMeta(function)+` \(\S*%[2]s:%[3]d\) \[.*\n`, function)
	}
	for _, flag := range []string{"-ldflags=", "-ldflags=-s"} {
		t.Run(flag, func(t *testing.T) {
			module := filepath.Join(t.TempDir(), "go.wasm")
			mustExecute(t, []string{"GOOS=wasip1", "GOARCH=wasm"}, "go", "build", flag, "-o", module, source)
			expectTrace(t, call(trapIn(t, "testdata/wasm/run.js", module), "trace", "--module", module), want)
		})
	}
}

const trapPage = `<!doctype html><link rel="icon" href="data:,"><img src="hold"><pre id="out"></pre><script>
WebAssembly.instantiateStreaming(fetch("app.wasm"))
  .then(({ instance }) => instance.exports.run(3))
  .catch((error) => { out.textContent = error.stack + "\n"; })
  .finally(() => fetch("done"));
</script>`

func TestTraceFromChromium(t *testing.T) {
	whole, stripped, debug := linkTrap(t, "-gdwarf-5")
	done, finish := context.WithCancel(t.Context())
	site := http.NewServeMux()
	site.HandleFunc("GET 127.0.0.1/{$}", func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, trapPage) })
	site.HandleFunc("GET /app.wasm", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, stripped) })
	// Chromium prints the page once it has loaded, so an image holds that up.
	site.HandleFunc("GET /hold", func(http.ResponseWriter, *http.Request) { <-done.Done() })
	site.HandleFunc("GET /done", func(http.ResponseWriter, *http.Request) { finish() })
	server := httptest.NewServer(site)
	defer server.Close()
	defer finish()

	page := dumpPage(t, server.URL)
	_, trace, _ := strings.Cut(page, `<pre id="out">`)
	trace, _, _ = strings.Cut(trace, "</pre>")
	// With two modules, only the URL in the trace can pick the right one.
	got := call(html.UnescapeString(trace), "trace", "--module", whole, "--module", stripped, "--debug", debug)
	expectTrace(t, got, wholeTrap(t))
	expectTrace(t, got, regexp.QuoteMeta(fmt.Sprintf("[from %s/app.wasm:wasm-function[", server.URL)))
}

// dumpPage returns the page at a local URL after its scripts have run. No name
// resolves, and the page's own server is the proxy for any other request.
func dumpPage(t *testing.T, url string) string {
	home := t.TempDir()
	args := []string{
		"--headless", "--disable-gpu", "--no-first-run", "--user-data-dir=" + home,
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--proxy-server=" + url, "--disable-quic",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions",
		"--disable-domain-reliability", "--disable-breakpad", "--no-pings", "--password-store=basic",
	}
	if os.Geteuid() == 0 { // as root it will not start with its sandbox
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "chromium", append(args, "--dump-dom", url)...)
	cmd.Env = append(os.Environ(), "HOME="+home, "DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:")
	var messages strings.Builder
	cmd.Stderr, cmd.WaitDelay = &messages, 5*time.Second
	page, err := cmd.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &messages)
	}
	return string(page)
}

// manyThrows returns TypeScript files whose main prints the stacks of n errors.
func manyThrows(n int) map[string]string {
	files := map[string]string{}
	var imports, calls strings.Builder
	for i := range n {
		files[fmt.Sprintf("part%d.ts", i)] = strings.Repeat("// a comment\n", i%7) + fmt.Sprintf(`export class Part%[1]d {
  get size(): number { throw new Error(`+"`größe 😀\n%[1]d`"+`); }
  constructor(depth: number) {
    if (depth > 0) [depth].map((d) => new Part%[1]d(d - 1));
    %[2]s(this as any).%[3]s;
  }
}`, i, strings.Repeat(" ", i%5), []string{"size.toFixed()", "none.field", "none()"}[i%3])
		fmt.Fprintf(&imports, "import { Part%d } from './part%[1]d';\n", i)
		fmt.Fprintf(&calls, "try { new Part%d(%d) } catch (e) { console.log(e.stack) }\n", i, i%3)
	}
	files["main.ts"] = imports.String() + calls.String()
	return files
}

func TestTraceOfMinifiedScriptEqualsNodes(t *testing.T) {
	const count = 100
	folder := t.TempDir()
	for name, text := range manyThrows(count) {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	bundle := filepath.Join(folder, "app.js")
	positions := regexp.MustCompile(`\w+\.ts:\d+:\d+`)
	compare := func() {
		t.Helper()
		want := positions.FindAllString(mustExecute(t, nil, "node", "--enable-source-maps", bundle), -1)
		got := call(mustExecute(t, nil, "node", bundle), "trace", "--source-map", bundle+".map")
		if found := positions.FindAllString(got.out, -1); len(want) < 3*count || !slices.Equal(found, want) || got.messages != "" {
			t.Errorf("%s\n got %s\nwant %s", got.messages, found, want)
		}
		t.Log(len(want), "positions")
	}
	mustExecute(t, nil, "esbuild", filepath.Join(folder, "main.ts"), "--bundle", "--minify", "--sourcemap", "--charset=utf8", "--outfile="+bundle)
	compare()

	// The bundle twice over, with an index map. Node ignores one that has no "sources".
	code, _, _ := strings.Cut(read(t, bundle), "//# sourceMappingURL")
	index := fmt.Sprintf(`{"version":3,"sources":[],"sections":[{"offset":{"line":1,"column":0},"map":%s},{"offset":{"line":%d,"column":0},"map":%[1]s}]}`,
		read(t, bundle+".map"), 1+strings.Count(code, "\n"))
	for path, text := range map[string]string{bundle: "// a banner\n" + code + read(t, bundle), bundle + ".map": index} {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	compare()
}
