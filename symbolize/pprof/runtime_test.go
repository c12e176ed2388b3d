package pprof_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/pprof"
)

func parse(t testing.TB, path string) *profile.Profile {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func withoutNames(p *profile.Profile) *profile.Profile {
	p = p.Copy()
	p.Function = nil
	for _, l := range p.Location {
		l.Line = nil
	}
	for _, m := range p.Mapping {
		m.HasFunctions = false
	}
	return p
}

func describe(l *profile.Location) (text string) {
	for _, line := range l.Line {
		f := line.Function
		text += fmt.Sprintf("\n\t%s (%s) from line %d at %s:%d:%d", f.Name, f.SystemName, f.StartLine, f.Filename, line.Line, line.Column)
	}
	return text
}

// comesBack requires the same profile to the last ID, but for the three flags
// that the runtime never sets.
func comesBack(t *testing.T, path string) *profile.Profile {
	want := parse(t, path)
	got := withoutNames(want)
	if err := pprof.Symbolize(t.Context(), got); err != nil {
		t.Fatal(err)
	}
	for i, l := range want.Location {
		if got, want := describe(got.Location[i]), describe(l); got != want {
			t.Fatalf("%s at %#x: got%s\nwant%s", filepath.Base(path), l.Address, got, want)
		}
	}
	m := want.Mapping[0]
	m.HasFilenames, m.HasLineNumbers, m.HasInlineFrames = true, true, true
	if got.String() != want.String() {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	t.Logf("%s: %d locations are equal", filepath.Base(path), len(want.Location))
	return want
}

func checkAgainstRuntime(t *testing.T, flags ...string) {
	fixture.NeedGo(t)
	dir := t.TempDir()
	program, cpu, heap := filepath.Join(dir, "busy"), filepath.Join(dir, "cpu"), filepath.Join(dir, "heap")
	if out, err := exec.Command("go", append(append([]string{"build", "-o", program}, flags...), "./testdata/busy")...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	fixture.Run(t, program, cpu, heap)
	if len(comesBack(t, cpu).Location) < 5 {
		t.Error("the CPU profile is almost empty")
	}
	all := comesBack(t, heap).String()
	for _, name := range []string{"main.engine.run", "main.generic[go.shape.int]", "main.countdown", "main.started", "main.deferred"} {
		if !strings.Contains(all, name) {
			t.Errorf("the heap profile lacks %s", name)
		}
	}
}

func TestGoProfilesComeBackAsTheRuntimeWroteThem(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the program must be an ELF file")
	}
	checkAgainstRuntime(t, "-ldflags=-s -w")
}
