package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/tetratelabs/wazero"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/wasmmap/wazerotrace"
)

// samples reads a profile back: calls, objects and bytes by stack. In a stack,
// "<" leads to a caller and "in" to the function that a frame was inlined into.
func samples(t *testing.T, file string) map[string][3]int64 {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	p, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	all := make(map[string][3]int64)
	for _, sample := range p.Sample {
		var stack []string
		for _, location := range sample.Location {
			var frames []string
			for _, line := range location.Line {
				frame := line.Function.Name
				if line.Line != 0 {
					frame += fmt.Sprintf(" %s:%d", path.Base(line.Function.Filename), line.Line)
				}
				frames = append(frames, frame)
			}
			stack = append(stack, strings.Join(frames, " in "))
		}
		all[strings.Join(stack, " < ")] = [3]int64(sample.Value)
	}
	return all
}

func at(t *testing.T, function, mark string) string {
	file, line := fixture.Line(t, "heap-"+mark)
	return fmt.Sprintf("%s %s:%d", function, file, line)
}

func mallocInList(t *testing.T) string {
	return "malloc < " + at(t, "new_node", "node") + " in " + at(t, "build_list", "list") + " < "
}

func TestProfileMatchesTheSource(t *testing.T) {
	ten, three, table := at(t, "start", "ten"), at(t, "start", "three"), at(t, "start", "table")
	want := map[string][3]int64{
		"start":                 {1, 0, 0},
		"build_list < " + ten:   {1, 0, 0},
		"build_list < " + three: {1, 0, 0},
		mallocInList(t) + ten:   {10, 10, 10 * 24},
		mallocInList(t) + three: {3, 3, 3 * 24},
		"calloc < " + table:     {1, 1, 5 * 40},
		"malloc < " + at(t, "calloc", "calloc") + " < " + table: {1, 0, 0},
	}
	whole := fixture.Path(t, "wazero-heap.wasm")
	for _, engine := range []wazero.RuntimeConfig{wazero.NewRuntimeConfig(), wazero.NewRuntimeConfigInterpreter()} {
		for _, j := range []job{
			{args: []string{whole}},
			{args: []string{fixture.Path(t, "wazero-heap-stripped.wasm")}, debug: whole},
		} {
			j.call, j.out = "_start", filepath.Join(t.TempDir(), "out.pprof")
			if err := j.run(t.Context(), engine); err != nil {
				t.Fatal(err)
			}
			if got := samples(t, j.out); !maps.Equal(got, want) {
				t.Errorf("%s:\ngot  %v\nwant %v", j.args[0], got, want)
			}
		}
	}
}

func TestTrapStillLeavesAProfile(t *testing.T) {
	j := job{call: "crash", out: filepath.Join(t.TempDir(), "out.pprof"), args: []string{fixture.Path(t, "wazero-heap.wasm")}}
	if _, ok := errors.AsType[*wazerotrace.Trap](j.run(t.Context(), wazero.NewRuntimeConfig())); !ok {
		t.Error("the trap was not reported")
	}
	got := samples(t, j.out)
	if values := got[mallocInList(t)+at(t, "crash", "two")]; values != [3]int64{2, 2, 2 * 24} {
		t.Errorf("the allocations before the trap are %v", values)
	}
	var nests int64
	for stack, values := range got {
		if strings.HasPrefix(stack, "nest") {
			nests += values[0]
			if !strings.Contains(stack, "< crash") && !strings.HasSuffix(stack, cutName) {
				t.Errorf("neither whole nor marked as cut: %s", stack)
			}
		}
	}
	if nests != 41 {
		t.Errorf("%d calls of nest, want 41", nests)
	}
}

func TestFailureLeavesTheOldProfile(t *testing.T) {
	dir, module := t.TempDir(), fixture.Path(t, "wazero-heap.wasm")
	out := filepath.Join(dir, "out.pprof")
	if err := os.WriteFile(out, []byte("old"), 0o666); err != nil {
		t.Fatal(err)
	}
	for cause, j := range map[string]job{
		"not a WebAssembly module": {out: out, call: "_start", args: []string{out}},
		`no function "malloc"`:     {out: out, call: "malloc", args: []string{module}},
		"absent.wasm":              {out: out, call: "_start", debug: filepath.Join(dir, "absent.wasm"), args: []string{module}},
		"is a directory":           {out: dir, call: "_start", args: []string{module}},
	} {
		if err := j.run(t.Context(), wazero.NewRuntimeConfig()); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
	entries, _ := os.ReadDir(dir)
	if data, _ := os.ReadFile(out); string(data) != "old" || len(entries) != 1 {
		t.Errorf("the directory has %v, and the profile is %q", entries, data)
	}
}
