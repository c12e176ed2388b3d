//go:build integration && linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/proc"
)

// These tests need julia, node, node24 and node26 in PATH.

// A julia runs testdata/sampled.jl.
type julia struct {
	pid    int
	input  io.Writer
	output *bufio.Scanner
}

func startJulia(t *testing.T, listener string) *julia {
	cmd := exec.Command("julia", "--startup-file=no", "testdata/sampled.jl")
	cmd.Env = append(os.Environ(), "ENABLE_GDBLISTENER="+listener, "JULIA_DEPOT_PATH="+t.TempDir()+":")
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cmd.Process.Kill()
		cmd.Wait()
	})
	return &julia{cmd.Process.Pid, input, bufio.NewScanner(output)}
}

// samples returns the next addresses, with Julia's own frames for each.
func (j *julia) samples(t *testing.T) map[uint64][]string {
	samples := map[uint64][]string{}
	for j.output.Scan() && j.output.Text() != "" {
		var addr uint64
		if _, err := fmt.Sscan(j.output.Text(), &addr); err != nil {
			t.Fatal(err)
		}
		samples[addr] = strings.Fields(j.output.Text())[1:]
	}
	if len(samples) == 0 {
		t.Fatal("Julia has no samples")
	}
	return samples
}

// juliaSymbol matches the symbol of a function, which has its name in the middle.
var juliaSymbol = regexp.MustCompile(`julia_(\w+)_\d+`)

func TestLiveJulia(t *testing.T) {
	j := startJulia(t, "1")
	samples := j.samples(t)
	inlined := 0
	for addr, frames := range samples {
		var want string
		for _, frame := range frames {
			want += strings.Replace(frame, "@", "\n", 1) + ":0\n"
		}
		got := call("", "--pid", fmt.Sprint(j.pid), "--basenames", fmt.Sprint(addr))
		if got.out = juliaSymbol.ReplaceAllString(got.out, "$1"); got != (outcome{out: want + "\n"}) {
			t.Errorf("%#x: got %+v, want %q", addr, got, want)
		}
		if strings.Contains(want, "leaf\nsampled.jl:5:") {
			inlined++
		}
	}
	t.Logf("%d addresses, %d of them in an inlined leaf", len(samples), inlined)
	if inlined == 0 {
		t.Error("no sample is in leaf")
	}

	space, err := proc.Open(j.pid, proc.Interval(0))
	if err != nil {
		t.Fatal(err)
	}
	defer space.Close()
	compare := func(samples map[uint64][]string) {
		for addr, want := range samples {
			frames, err := space.Resolve(nil, addr)
			var got []string
			for _, f := range frames {
				got = append(got, fmt.Sprintf("%s@%s:%d", juliaSymbol.ReplaceAllString(f.Function, "$1"), path.Base(f.File), f.Line))
			}
			if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%#x: got %v and %v, want %v", addr, got, err, want)
			}
		}
	}
	compare(samples)
	fmt.Fprintln(j.input)
	compare(j.samples(t))
	if problems := space.Problems(); problems != nil {
		t.Error(problems)
	}
}

func TestLiveJuliaThatListsNothing(t *testing.T) {
	j := startJulia(t, "0")
	for addr := range j.samples(t) {
		got := call("", "--pid", fmt.Sprint(j.pid), fmt.Sprint(addr))
		if got.out != "??\n??:0:0\n\n" || got.status != exitOK || !strings.Contains(got.messages, "ENABLE_GDBLISTENER=1") {
			t.Errorf("got %+v", got)
		}
		break
	}
}

func TestFoldNativeTicksOfNode(t *testing.T) {
	for _, node := range []string{"node", "node24", "node26"} {
		t.Run(node, func(t *testing.T) {
			log := filepath.Join(t.TempDir(), "v8.log")
			fixture.Run(t, node, "--prof", "--no-short-builtin-calls", "--no-logfile-per-isolate", "--logfile="+log, "testdata/parse.js")
			got := call("", "fold", log)
			all, parser := foldedWeight(t, got.out, `parseOften `), foldedWeight(t, got.out, `parseOften .*;v8::internal::JsonParser<[^;]*$`)
			unnamed := foldedWeight(t, got.out, `parseOften .*;\[(lib)?node[^;]*$`)
			t.Logf("of %d ticks, %d are in the parser and %d in unnamed code of Node", all, parser, unnamed)
			if got.messages != "" || parser <= all/10 || unnamed > all/10 {
				t.Errorf("got %+v", got)
			}
		})
	}
}
