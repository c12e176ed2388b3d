//go:build integration && linux

package objfile_test

import (
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// These tests need Debian's gcc, g++, clang-19, lld-19, llvm-19, rustc, dwz,
// g++-aarch64-linux-gnu and libc6-dbg.

type llvmFrame struct {
	FunctionName, FileName string
	Line, Column           int
}

// agreeWithLLVM resolves a sample of the code of path, and compares that with
// llvm-symbolizer's answers for reference, which has the same code.
func agreeWithLLVM(t *testing.T, path, reference string) {
	symbols := functionSymbols(t, reference)
	addrs := sample(symbols, 20_000)
	var input strings.Builder
	for _, addr := range addrs {
		fmt.Fprintf(&input, "%#x\n", addr)
	}
	llvm := exec.Command("llvm-symbolizer-19", "--no-demangle", "--no-debuginfod", "--output-style=JSON", "--obj", reference)
	llvm.Stdin = strings.NewReader(input.String())
	out, err := llvm.Output()
	if err != nil {
		t.Fatal(err)
	}
	// LLVM names the outermost frame after any symbol there, clones included.
	stem := func(name string) string { return name[:strings.IndexAny(name+".", ".@")] }
	startsOf := map[string][]uint64{}
	for _, s := range symbols {
		startsOf[stem(s.Name)] = append(startsOf[stem(s.Name)], s.Value)
	}
	sameFunction := func(a, b string) bool {
		return stem(a) == stem(b) || slices.ContainsFunc(startsOf[stem(a)], func(start uint64) bool { return slices.Contains(startsOf[stem(b)], start) })
	}
	f, answers, differing, inlined := openPath(t, path), json.NewDecoder(strings.NewReader(string(out))), 0, 0
	for _, addr := range addrs {
		var want struct{ Symbol []llvmFrame }
		if err := answers.Decode(&want); err != nil {
			t.Fatal(err)
		}
		got, _ := f.Resolve(nil, addr)
		inlined += max(len(got)-1, 0)
		if !slices.EqualFunc(got, want.Symbol, func(g symbolize.Frame, w llvmFrame) bool {
			samePlace := g.Line == w.Line && (g.Line == 0 || g.Column == w.Column && filepath.Clean(g.File) == filepath.Clean(w.FileName))
			return samePlace && (g.Function == w.FunctionName || !g.Inlined && sameFunction(g.Function, w.FunctionName))
		}) {
			if differing++; differing <= 3 {
				t.Logf("at %#x:\nours %+v\nLLVM %+v", addr, got, want.Symbol)
			}
		}
	}
	t.Logf("%d of %d addresses differ; %d inlined frames", differing, len(addrs), inlined)
	if differing > len(addrs)/1000 || inlined == 0 || len(f.Info().Problems) > 0 {
		t.Errorf("too many differ, nothing is inlined, or there are problems: %v", f.Info().Problems)
	}
}

const (
	wordsCC = "testdata/words.cc"
	mainCC  = "testdata/main.cc"
)

func TestRealProducersAgreeWithLLVM(t *testing.T) {
	cxx := " -O2 -g -w " + wordsCC + " " + mainCC
	for name, command := range map[string]string{
		"gcc":         "g++" + cxx,
		"gcc-lto":     "g++ -flto" + cxx,
		"gcc-split":   "g++ -gsplit-dwarf" + cxx,
		"clang":       "clang++-19 -fuse-ld=lld" + cxx,
		"clang-lto":   "clang++-19 -fuse-ld=lld -flto" + cxx,
		"arm64":       "aarch64-linux-gnu-g++ -shared -fPIC" + cxx,
		"rust":        "rustc -g -O testdata/words.rs",
		"rust-lto-v0": "rustc -g -O -C lto=fat -C symbol-mangling-version=v0 testdata/words.rs",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program, args := filepath.Join(t.TempDir(), "program"), strings.Fields(command)
			run(t, nil, args[0], append(args[1:], "-o", program)...)
			reference := program
			if name == "gcc-split" { // splitting must change no answer
				reference += "-whole"
				run(t, nil, args[0], append(args[2:], "-o", reference)...)
			}
			agreeWithLLVM(t, program, reference)
			if name == "gcc" { // as distributions ship it, which LLVM cannot read
				shipped, twin := program+"-shipped", program+"-twin"
				run(t, nil, "objcopy", "--only-keep-debug", program, shipped+".debug")
				run(t, nil, "cp", shipped+".debug", twin)
				run(t, nil, "dwz", "-m", program+".shared", shipped+".debug", twin)
				run(t, nil, "objcopy", "--compress-debug-sections", shipped+".debug")
				run(t, nil, "objcopy", "--strip-all", "--add-gnu-debuglink", shipped+".debug", program, shipped)
				agreeWithLLVM(t, shipped, program)
			}
		})
	}
}

func TestSystemLibc(t *testing.T) {
	libc := strings.TrimSpace(run(t, nil, "gcc", "-print-file-name=libc.so.6"))
	info := openPath(t, libc).Info()
	if info.Sources[0].Name != "dwarf" {
		t.Fatalf("no debug file for %s; is libc6-dbg installed? %v", libc, info.Searches)
	}
	debug := info.Sources[0].Path
	agreeWithLLVM(t, libc, debug)

	raw, err := elf.Open(libc)
	if err != nil {
		t.Fatal(err)
	}
	defer raw.Close()
	text := raw.Section(".text")
	if addr, err := openPath(t, debug).AddrOfOffset(text.Offset); err != nil || addr != text.Addr {
		t.Errorf("the debug file puts .text at %#x (%v), want %#x", addr, err, text.Addr)
	}

	// Without the debug file, exactly the exported functions have names.
	exports, _ := raw.DynamicSymbols()
	bare, named, addrs := openPath(t, libc, objfile.DebugDirs()), 0, sample(functionSymbols(t, debug), 10_000)
	for _, addr := range addrs {
		var want []string
		for _, s := range exports {
			if s.Section != elf.SHN_UNDEF && addr-s.Value < s.Size && elf.ST_TYPE(s.Info) != elf.STT_TLS {
				want = append(want, s.Name)
			}
		}
		frames, err := bare.Resolve(nil, addr)
		if err == nil && slices.Contains(want, frames[0].Function) {
			named++
		} else if len(want) > 0 || !errors.Is(err, symbolize.ErrNoDebugFile) {
			t.Fatalf("at %#x: got %+v and %v, want one of %q", addr, frames, err, want)
		}
	}
	if t.Logf("%d of %d addresses are in exported functions", named, len(addrs)); named == 0 {
		t.Fail()
	}
}

func TestGoDWARF4(t *testing.T) {
	program, addrs := buildGo(t, "GOEXPERIMENT=nodwarf5")
	expectLeaf(t, openPath(t, program, withoutGoTable), addrs, "dwarf")
}

func TestCCodeInAGoProgramFallsThrough(t *testing.T) {
	dir := t.TempDir()
	source := put(t, dir, "main.go", []byte("package main\n\n// int twice(int n) { return 2 * n; }\nimport \"C\"\n\nfunc main() { C.twice(1) }\n"))
	program := filepath.Join(dir, "program")
	run(t, []string{"CGO_ENABLED=1"}, "go", "build", "-o", program, source)
	f, checked := openPath(t, program), 0
	for _, s := range functionSymbols(t, program) {
		if want, ok := map[string]symbolize.Frame{"twice": {Source: "dwarf", Line: 3}, "main.main": {Source: "pclntab", Line: 6}}[s.Name]; ok {
			checked++
			if got, err := f.Resolve(nil, s.Value); err != nil || got[0].Function != s.Name || got[0].Source != want.Source || got[0].Line != want.Line {
				t.Errorf("%s: got %+v and %v, want %+v", s.Name, got, err, want)
			}
		}
	}
	if checked != 2 {
		t.Errorf("found %d of the two functions", checked)
	}
}

func TestSelfInAStrippedPIE(t *testing.T) {
	program := filepath.Join(t.TempDir(), "chain")
	run(t, nil, "go", "build", "-buildmode=pie", "-ldflags=-s -w", "-o", program, "../../examples/chain")
	source, _ := os.ReadFile("../../examples/chain/main.go")
	before, _, _ := strings.Cut(string(source), "func callSite")
	want := fmt.Sprintf("main.go:%d (pclntab)", strings.Count(before, "\n")+1)
	if out := run(t, nil, program); !strings.Contains(out, " main.callSite ") || !strings.Contains(out, want) || !strings.Contains(out, " main.main ") {
		t.Errorf("want callSite at %s, inlined into main, in:\n%s", want, out)
	}
}

func TestFoldedNamesakesKeepTheirLines(t *testing.T) {
	const body = "(int x) { return x*7 + 1; }\n"
	for name, c := range map[string]struct {
		debug, text string
		lines       map[string][]int
	}{
		"digits.c": {"-g", "__attribute__((weak)) int vec4" + body + "int vec2" + body, map[string][]int{"vec4": {1}, "vec2": {2}}},
		"scopes.cc": {
			"-g1", // which records a function only if it inlines another
			"static int times(int x) { return x*7; } namespace longer { int get(int x) { return times(x) + 1; } }\n" +
				"namespace b { int get(int x) { return times(x) + 1; } }\n",
			map[string][]int{"_ZN6longer3getEi": {1}, "_ZN1b3getEi": {2}, "get": {1, 2}},
		},
	} {
		dir := t.TempDir()
		source, program := put(t, dir, name, []byte(c.text+"int main() {}\n")), filepath.Join(dir, "program")
		run(t, nil, "clang-19", c.debug, "-O1", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all", source, "-o", program)
		f, addrs := openPath(t, program), map[uint64]bool{}
		for _, s := range functionSymbols(t, program) {
			if c.lines[s.Name] != nil {
				addrs[s.Value] = true
				if got, err := f.Resolve(nil, s.Value); err != nil || !slices.Contains(c.lines[got[len(got)-1].Function], got[len(got)-1].Line) {
					t.Errorf("%s: got %+v and %v, want one of %v", name, got, err, c.lines)
				}
			}
		}
		if len(addrs) != 1 {
			t.Errorf("%s: the functions are at %v, not folded", name, addrs)
		}
	}
}

func TestSplitDWARFOfAReproducibleBuild(t *testing.T) {
	build, elsewhere := tempDir(t), tempDir(t)
	put(t, build, "src/main.c", []byte("int main(void) { return 0; }\n"))
	put(t, build, "bin/app", nil)
	t.Chdir(build)
	run(t, nil, "gcc", "-g", "-gsplit-dwarf", "-fdebug-prefix-map="+build+"=.", "-c", "src/main.c", "-o", "src/main.o")
	run(t, nil, "gcc", "src/main.o", "-o", "bin/app")
	run(t, nil, "cp", "bin/app", elsewhere)
	for program, from := range map[string]string{filepath.Join(build, "bin/app"): elsewhere, filepath.Join(elsewhere, "app"): build} {
		t.Chdir(from)
		if err := searched(t, openPath(t, program), filepath.Join(build, "src/main.dwo")); err != nil {
			t.Errorf("%s from %s: %v", program, from, err)
		}
	}
}
