//go:build integration && linux

package kernel_test

import (
	"errors"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/symkit/symkit/symbolize/kernel"
)

// TestRunningKernel checks what this user is shown: zeros, or addresses.
func TestRunningKernel(t *testing.T) {
	text, err := os.ReadFile("/proc/kallsyms")
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]uint64{}
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) == 3 && words[1] == "T" && strings.HasPrefix(words[2], "vfs_") {
			want[words[2]], _ = strconv.ParseUint(words[0], 16, 64)
		}
	}
	k, err := kernel.Open(kernel.NamesOnly())
	if want["vfs_read"] == 0 {
		if !errors.Is(err, kernel.ErrHidden) || !strings.Contains(err.Error(), "kptr_restrict") {
			t.Fatalf("got %v for a list of zeros", err)
		}
		t.Log(err)
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	for name, addr := range want {
		byName, _ := k.ByName(name)
		if byAddr, _ := k.ByAddr(addr + 1); byName.Addr != addr || byAddr.Addr != addr {
			t.Errorf("%s at %#x: got %v and %v", name, addr, byName, byAddr)
		}
	}
	if _, heap, reported := footprint(t, "/proc/kallsyms"); heap >= 40 || math.Abs(heap-reported) > 2 {
		t.Errorf("a symbol takes %.1f bytes, and Memory says %.1f", heap, reported)
	}
}

func TestRunningKernelUnprivileged(t *testing.T) {
	// The link works even where the folder of the test is closed to others.
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run=^TestRunningKernel$")
	cmd.Dir = "/"
	if os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
}
