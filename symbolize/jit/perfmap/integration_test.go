//go:build integration

package perfmap_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
)

// start runs a program until the test ends, which it learns from its input.
func start(t *testing.T, program string, args ...string) (pid int, in io.Writer, out *bufio.Scanner) {
	cmd := exec.Command(program, args...)
	cmd.Dir = t.TempDir()
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		cmd.Wait()
		os.Remove(perfmap.Path(cmd.Process.Pid))
	})
	return cmd.Process.Pid, stdin, bufio.NewScanner(stdout)
}

func refresh(t *testing.T, file *perfmap.File) {
	if err := file.Refresh(); err != nil || len(file.Problems()) > 0 {
		t.Fatal(err, file.Problems())
	}
}

func TestNode(t *testing.T) {
	const script = `require('readline').createInterface({input: process.stdin}).on('line', name => {
		const f = Object.values(eval('({' + name + '(x) { return x + 1; }})'))[0];
		%PrepareFunctionForOptimization(f); f(1); %OptimizeFunctionOnNextCall(f); f(2);
		(globalThis.kept ??= []).push(f);
		console.log('done');
	})`
	pid, in, out := start(t, "node", "--perf-basic-prof", "--allow-natives-syntax", "-e", script)
	file := perfmap.Follow(perfmap.Path(pid))
	for _, name := range []string{"first", "with spaces é漢", "two\nlines"} {
		fmt.Fprintf(in, "%q\n", name)
		if !out.Scan() {
			t.Fatal("node ended")
		}
		refresh(t, file)
		text, _ := os.ReadFile(perfmap.Path(pid))
		before, _, found := strings.Cut(string(text), " JS:*"+name+" ")
		var addr, size uint64
		if _, err := fmt.Sscanf(before[strings.LastIndexByte(before, '\n')+1:], "%x %x", &addr, &size); err != nil || !found {
			t.Fatalf("node did not list %q: %v", name, err)
		}
		if got := nameAt(file, addr+size-1); !strings.HasPrefix(got, "JS:*"+name+" :1:") {
			t.Errorf("got %q, want %q", got, name)
		}
	}
}

// The addresses come from another of the JVM's listings.
func TestJava(t *testing.T) {
	classes := t.TempDir()
	fixture.Run(t, "javac", "-d", classes, filepath.Join("testdata", "Hot.java"))
	pid, _, out := start(t, "java", "-Xbatch", "-cp", classes, "Hot")
	if !out.Scan() {
		t.Fatal("java ended")
	}
	file := perfmap.Follow(perfmap.Path(pid))
	for range 2 { // the second time rewrites the file
		fixture.Run(t, "jcmd", strconv.Itoa(pid), "Compiler.perfmap")
		refresh(t, file)
	}
	checked := 0
	for line := range strings.Lines(fixture.Run(t, "jcmd", strconv.Itoa(pid), "Compiler.codelist")) {
		if _, ranges, ok := strings.Cut(line, " 0 Hot.mix(ILjava/lang/String;)I "); ok {
			var header, first, end uint64
			if _, err := fmt.Sscanf(ranges, "[0x%x, 0x%x - 0x%x]", &header, &first, &end); err != nil {
				t.Fatal(line, err)
			}
			const want = "int Hot.mix(int, java.lang.String)"
			expect(t, file, map[uint64]string{first: want, end - 1: want, header: ""})
			checked++
		}
	}
	if checked == 0 {
		t.Error("Hot.mix was not compiled")
	}
}
