//go:build integration

package jitdump_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/jit/jitdump"
	"github.com/symkit/symkit/symbolize/jit/v8log"
)

func TestNode(t *testing.T) {
	source, err := os.ReadFile("testdata/main.js")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range []struct{ name, scheme, file string }{
		{"CommonJS", "", "my app é.cjs"}, {"ES module", "file://", "main.mjs"},
	} {
		t.Run(kind.name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, kind.file)
			if err := os.WriteFile(path, source, 0o666); err != nil {
				t.Fatal(err)
			}
			node := exec.Command("node", "--perf-prof", "--always-sparkplug", "--no-concurrent-recompilation", path)
			node.Dir = dir
			if out, err := node.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			dumps, _ := filepath.Glob(filepath.Join(dir, "jit-*.dump"))
			if len(dumps) != 1 {
				t.Fatalf("node wrote %v", dumps)
			}
			checkTotal(t, jitdump.Follow(dumps[0]), kind.scheme+path, strings.Split(string(source), "\n"))
		})
	}
}

// checkTotal reads the source at the line and column of every byte of the
// function total.
func checkTotal(t *testing.T, file *jitdump.File, path string, source []string) {
	if err := file.Refresh(); err != nil || len(file.Problems()) > 0 {
		t.Fatal(err, file.Problems())
	}
	seen := map[string]bool{}
	for code := range file.Map().All() {
		if !strings.HasPrefix(code.Name, "JS:*total ") && !strings.HasPrefix(code.Name, "JS:^total ") {
			continue
		}
		tier := code.Name[3:4]
		for addr := code.Start; addr < code.Start+code.Size; addr++ {
			frames, err := file.Resolve(nil, addr)
			if err != nil {
				t.Fatal(err)
			}
			f := frames[0]
			if tier == "^" && (f.Line != 0 || f.File != path || f.StartLine != 5) {
				t.Fatalf("baseline code has %+v", f)
			}
			seen[tier] = true
			if f.Line == 0 {
				continue
			}
			if f.File != path || f.Line < 2 || f.Line > 11 || f.StartLine != 5 {
				t.Fatalf("%+v is not in total or scale", f)
			}
			seen[tier+source[f.Line-1][f.Column-1:]] = true
			if addr == code.Start {
				seen[tier+"entry"] = true
			}
		}
	}
	// Only without V8's 0x40 does the optimized code have a line at its first byte.
	for _, want := range []string{"^", "*entry", "*< n; i++) {", "*% 1009; }"} {
		if !seen[want] {
			t.Errorf("no code at %q, only at %v", want, seen)
		}
	}
}

// V8's log has the positions of the same code, in another form.
func TestLinesEqualThoseOfTheLog(t *testing.T) {
	script, err := filepath.Abs("testdata/main.js")
	if err != nil {
		t.Fatal(err)
	}
	for node, marks := range map[string][]string{"node": {"^", "*"}, "node24": {"^", "*'"}, "node26": {"^", "o+", "+'", "*'"}} {
		t.Run(node, func(t *testing.T) {
			t.Chdir(t.TempDir())
			fixture.Run(t, node, "--perf-prof", "--log-code", "--log-source-position", "--prof", "--no-logfile-per-isolate", "--logfile=v8.log",
				"--always-sparkplug", "--no-concurrent-recompilation", "--no-concurrent-osr", script)
			text, _ := os.ReadFile("v8.log")
			log, err := v8log.Read(bytes.NewReader(text))
			dumps, _ := filepath.Glob("jit-*.dump")
			if err != nil || log.Problems() != nil || len(dumps) != 1 {
				t.Fatal(err, log.Problems(), dumps)
			}
			dump := jitdump.Follow(dumps[0])
			if err := dump.Refresh(); err != nil || dump.Problems() != nil {
				t.Fatal(err, dump.Problems())
			}
			seen, withLine := map[string]bool{}, 0
			for code := range dump.Map().All() {
				before, _, ok := strings.Cut(code.Name, "total "+script)
				if !ok {
					continue
				}
				seen[strings.TrimPrefix(before, "JS:")] = true
				for addr := code.Start; addr < code.Start+code.Size; addr++ {
					got, _ := dump.Resolve(nil, addr)
					want, err := log.Resolve(nil, addr)
					if err != nil || want[len(want)-1].Function != "total" || got[0].Line != 0 && got[0].Line != want[0].Line {
						t.Fatalf("got %+v, and from the log %+v and %v", got, want, err)
					}
					withLine += min(got[0].Line, 1)
				}
			}
			t.Logf("%d bytes have a line, in the tiers %v", withLine, seen)
			if withLine == 0 || slices.ContainsFunc(marks, func(mark string) bool { return !seen[mark] }) {
				t.Errorf("want lines, and the tiers %q", marks)
			}
		})
	}
}
