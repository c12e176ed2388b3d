//go:build integration && linux

package gdbjit_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/gdbjit"
	"github.com/symkit/symkit/symbolize/objfile"
)

// These tests need Debian's clang-19 and llvm-19, and julia.

// descriptors returns where each library of a process has the descriptor.
func descriptors(t *testing.T, pid int) (addrs []uint64) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for line := range strings.Lines(string(maps)) {
		var start, end, offset uint64
		var modes, device, inode, path string
		if n, _ := fmt.Sscanf(line, "%x-%x %s %x %s %s %s", &start, &end, &modes, &offset, &device, &inode, &path); n != 7 || seen[path] {
			continue
		}
		seen[path] = true
		if file, err := objfile.Open(path); err == nil {
			symbol, err := file.ByName(gdbjit.DescriptorSymbol)
			if first, offsetErr := file.AddrOfOffset(offset); err == nil && offsetErr == nil {
				addrs = append(addrs, symbol.Addr+start-first)
			}
			file.Close()
		}
	}
	return addrs
}

// callerOfReport runs a program that prints a return address and then waits.
func callerOfReport(t *testing.T, cmd *exec.Cmd) []symbolize.Frame {
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer cmd.Wait()
	defer input.Close()
	var addr uint64
	if _, err := fmt.Fscan(output, &addr); err != nil {
		t.Fatal(err)
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", cmd.Process.Pid))
	if err != nil {
		t.Fatal(err)
	}
	defer memory.Close()
	var lists []symbolize.Resolver
	for _, descriptor := range descriptors(t, cmd.Process.Pid) {
		r := gdbjit.NewReader(gdbjit.Process{Memory: memory, Descriptor: descriptor})
		if refresh(t, r); r.Problems() != nil {
			t.Error(r.Problems())
		}
		t.Logf("%d functions", r.Map().Len())
		lists = append(lists, r.Map())
	}
	frames, err := symbolize.Chain(lists...).Resolve(nil, addr-1)
	if err != nil {
		t.Fatal(err)
	}
	return frames
}

func expectInlined(t *testing.T, frames []symbolize.Frame, file string, inner, outer int) {
	t.Logf("%+v", frames)
	if len(frames) != 2 || !strings.Contains(frames[0].Function, "leaf") || frames[0].Line != inner ||
		!strings.Contains(frames[1].Function, "hot") || frames[1].Line != outer || filepath.Base(frames[1].File) != file {
		t.Errorf("want leaf at line %d, inlined into hot at line %d of %s", inner, outer, file)
	}
}

func TestLLI(t *testing.T) {
	code := filepath.Join(t.TempDir(), "hot.bc")
	fixture.Run(t, "clang-19", "-O2", "-g", "-fPIC", "-c", "-emit-llvm", "testdata/hot.c", "-o", code)
	for _, flags := range []string{"-jit-kind=mcjit", "-jit-kind=orc", "-jit-kind=orc -jit-linker=rtdyld"} {
		t.Run(flags, func(t *testing.T) {
			expectInlined(t, callerOfReport(t, exec.Command("lli-19", append(strings.Fields(flags), code)...)), "hot.c", 10, 15)
		})
	}
}

func TestJulia(t *testing.T) {
	cmd := exec.Command("julia", "--startup-file=no", "testdata/hot.jl")
	cmd.Env = append(os.Environ(), "ENABLE_GDBLISTENER=1")
	expectInlined(t, callerOfReport(t, cmd), "hot.jl", 9, 13)
}
