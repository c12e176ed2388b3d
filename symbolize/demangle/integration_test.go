//go:build integration

package demangle

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These tests need rustc and Debian's llvm-19.

// rustcNames returns the v0 names in the Rust compiler's own code.
func rustcNames(t testing.TB) (names []string) {
	sysroot, err := exec.Command("rustc", "--print", "sysroot").Output()
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(strings.TrimSpace(string(sysroot)), "lib")
	fromRustup, _ := filepath.Glob(filepath.Join(dir, "librustc_driver-*.so"))
	fromDebian, _ := filepath.Glob(filepath.Join(dir, "*", "librustc_driver-*.so"))
	for _, path := range slices.Concat(fromRustup, fromDebian) {
		file, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		static, _ := file.Symbols() // a distribution strips them
		dynamic, _ := file.DynamicSymbols()
		file.Close()
		for _, symbol := range slices.Concat(static, dynamic) {
			if strings.HasPrefix(symbol.Name, "_R") {
				names = append(names, symbol.Name)
			}
		}
	}
	if len(names) < 5000 {
		t.Fatalf("only %d v0 names in librustc_driver under %s", len(names), dir)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestRustcDriverMatchesLLVM(t *testing.T) {
	names := rustcNames(t)
	llvm := exec.Command("llvm-cxxfilt-19")
	llvm.Stdin = strings.NewReader(strings.Join(names, "\n") + "\n")
	out, err := llvm.Output()
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	if len(want) != len(names) {
		t.Fatalf("%d answers for %d names", len(want), len(names))
	}
	full, short, wrong := New(Full), New(NoTemplates), 0
	for i, name := range names {
		if got := full.Name(name); got != want[i] || got == name || short.Name(name) == name {
			t.Errorf("%s\n  got %s\n want %s\nshort %s", name, got, want[i], short.Name(name))
			wrong++
		}
		if wrong == 10 {
			t.FailNow()
		}
	}
	t.Logf("compared %d names", len(names))
}

func BenchmarkRustcDriver(b *testing.B) { besideLibrary(b, rustcNames(b)) }
