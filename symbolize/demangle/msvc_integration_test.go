//go:build integration

package demangle

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// This test needs Debian's clang-19 and llvm-19.
func TestClangForWindowsMatchesLLVM(t *testing.T) {
	run := func(input string, command ...string) string {
		cmd := exec.Command(command[0], command[1:]...)
		var stderr strings.Builder
		cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command[0], err, &stderr)
		}
		return string(out)
	}
	d, object := New(Full), filepath.Join(t.TempDir(), "msvc.obj")
	for _, arch := range []string{"x86_64", "i686", "aarch64"} {
		run("", "clang++-19", "--target="+arch+"-pc-windows-msvc", "-std=c++20", "-w", "-c", "testdata/msvc.cc", "-o", object)
		var names []string
		for name := range strings.FieldsSeq(run("", "llvm-nm-19", "-j", object)) {
			if name[0] == '?' {
				names = append(names, name)
			}
		}
		// llvm-undname answers with the name, its reading and a blank line.
		lines := strings.Split(run(strings.Join(names, "\n")+"\n", "llvm-undname-19"), "\n")
		if len(names) < 150 || len(lines) != 3*len(names)+1 {
			t.Fatalf("%s: %d lines for %d names", arch, len(lines), len(names))
		}
		for i, name := range names {
			if got, want := d.Name(name), lines[3*i+1]; got != want {
				t.Errorf("%s: %s\n got %s\nwant %s", arch, name, got, want)
			}
		}
		t.Logf("%s: compared %d names", arch, len(names))
	}
}
