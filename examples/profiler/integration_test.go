//go:build integration && linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// These tests need clang-19, and permission for perf_event_open.

// traces removes the program before pprof runs, so all names are the profiler's.
func traces(t *testing.T, program string, args ...string) string {
	out := filepath.Join(t.TempDir(), "cpu.pprof")
	if err := run(exec.Command(program, args...), 2*time.Millisecond, out); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(program); err != nil {
		t.Fatal(err)
	}
	return fixture.Run(t, "go", "tool", "pprof", "-symbolize=none", "-traces", "-lines", out)
}

func TestCProgram(t *testing.T) {
	program := filepath.Join(t.TempDir(), "spin")
	fixture.Run(t, "clang-19", "-g", "-O0", "-o", program, "../../symbolize/cmd/symbolize/testdata/spin.c")
	const want = `churn \S*spin.c:5\b.*\(inline\)\n +spin \S*spin.c:9\b.*\n +main \S*spin.c:13\b`
	if got := traces(t, program); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("want a match for %s in:\n%s", want, got)
	}
}

func TestStrippedGoProgram(t *testing.T) {
	program := filepath.Join(t.TempDir(), "busy")
	fixture.Run(t, "go", "build", "-ldflags=-s -w", "-o", program, "../../symbolize/pprof/testdata/busy")
	const want = `main.work .*\n +main.finish .*\n +main.started `
	if got := traces(t, program, program+".cpu", program+".heap"); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("want a match for %s in:\n%s", want, got)
	}
}

func TestChildThatExecs(t *testing.T) {
	program := filepath.Join(t.TempDir(), "spin")
	fixture.Run(t, "clang-19", "-g", "-O0", "-o", program, "../../symbolize/cmd/symbolize/testdata/spin.c")
	script := program + ".sh"
	if err := os.WriteFile(script, []byte("#!/bin/sh\n\"$1\"\ntrue\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	const want = `churn \S*spin.c:5\b`
	if got := traces(t, script, program); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("want a match for %s in:\n%s", want, got)
	}
}
