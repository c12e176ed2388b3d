//go:build integration && linux

package objfile_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
)

// These tests need Debian's clang-19, lld-19, llvm-19 and gcc-mingw-w64-x86-64-win32.

// askLLVM returns llvm-symbolizer's answers for up to most instructions of
// path, less those without a line, such as padding.
func askLLVM(t *testing.T, path string, most int) []llvmAnswer {
	var addrs []uint64
	for line := range strings.Lines(run(t, nil, "llvm-objdump-19", "-d", "--no-show-raw-insn", path)) {
		field, _, _ := strings.Cut(strings.TrimSpace(line), ":")
		if addr, err := strconv.ParseUint(field, 16, 64); err == nil {
			addrs = append(addrs, addr)
		}
	}
	var input bytes.Buffer
	for i := 0; i < len(addrs); i += len(addrs)/most + 1 {
		fmt.Fprintf(&input, "%#x\n", addrs[i])
	}
	llvm := exec.Command("llvm-symbolizer-19", "--no-demangle", "--no-debuginfod", "--output-style=JSON", "--obj", path)
	llvm.Stdin = &input
	out, err := llvm.Output()
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(parseLLVM(t, out), func(a llvmAnswer) bool { return a.Symbol[0].Line == 0 })
}

// expectMostAnswers allows one address in a thousand to differ.
func expectMostAnswers(t *testing.T, f *objfile.File, answers []llvmAnswer) {
	t.Helper()
	compared, differing := len(answers), 0
	for _, want := range answers {
		got, err := f.Resolve(nil, want.addr)
		// LLVM names the outermost frame after any symbol at its entry.
		if alias, _ := f.ByName(want.outermost()); err == nil && alias.Addr == got[len(got)-1].Entry {
			got[len(got)-1].Function = want.outermost()
		}
		if !want.equals(got) {
			if differing++; differing <= 3 {
				t.Logf("at %#x:\nours %+v, %v\nLLVM %+v", want.addr, got, err, want.Symbol)
			}
		}
	}
	t.Logf("%d of %d addresses differ", differing, compared)
	if problems := f.Info().Problems; compared == 0 || differing > compared/1000 || len(problems) > 0 {
		t.Errorf("too many differ, or there are problems: %v", problems)
	}
}

func TestFreshMachOAndPEAgreeWithLLVM(t *testing.T) {
	const (
		clang = "clang-19 -O2 -g -fno-exceptions -fuse-ld=lld -nostdlib -shared -o OUT C CC --target="
		apple = " -Wl,-undefined,dynamic_lookup" // clang runs dsymutil itself
	)
	for name, command := range map[string]string{
		"macos-x86_64":  clang + "x86_64-apple-macos13" + apple,
		"macos-arm64":   clang + "arm64-apple-macos13 -gdwarf-5" + apple,
		"windows-arm64": clang + "aarch64-w64-windows-gnu -Wl,--entry,start",
		"mingw":         "x86_64-w64-mingw32-gcc -O2 -g -shared -o OUT C GLUE",
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			out := filepath.Join(dir, "portable.dll")
			paths := map[string]string{
				"OUT": out, "C": fixture.Path(t, "src/portable.c"), "CC": fixture.Path(t, "src/portable.cc"),
				"GLUE": put(t, dir, "glue.c", []byte("int from_cxx(int n) { return n; }\n")),
			}
			args := strings.Fields(command)
			for i, arg := range args {
				if path, ok := paths[arg]; ok {
					args[i] = path
				}
			}
			run(t, nil, args[0], args[1:]...)
			expectMostAnswers(t, openPath(t, out), askLLVM(t, out, 10_000))
		})
	}
}

// expectSameFrames wants got to give what want does, from Go's table.
func expectSameFrames(t *testing.T, got, want *objfile.File, addrs []uint64) {
	t.Helper()
	compared, inlined := 0, 0
	for _, addr := range addrs {
		wanted, _ := want.Resolve(nil, addr)
		if len(wanted) == 0 || wanted[0].Source != "pclntab" {
			continue
		}
		if frames, err := got.Resolve(nil, addr); !slices.Equal(frames, wanted) {
			t.Fatalf("at %#x: got %+v and %v, want %+v", addr, frames, err, wanted)
		}
		compared, inlined = compared+1, inlined+len(wanted)-1
	}
	if compared < len(addrs)*99/100 || inlined == 0 {
		t.Errorf("Go's table answered %d of %d addresses, with %d inlined frames", compared, len(addrs), inlined)
	}
}

func addrsOfOuter(t *testing.T, f *objfile.File) (addrs []uint64) {
	outer, err := f.ByName("main.outer")
	if err != nil {
		t.Fatal(err)
	}
	for i := range outer.Size {
		if frames, _ := f.Resolve(nil, outer.Addr+i); len(frames) > 0 && frames[0].Line > 0 { // the rest is padding
			addrs = append(addrs, outer.Addr+i)
		}
	}
	return addrs
}

func TestGoForOtherSystems(t *testing.T) {
	source := put(t, t.TempDir(), "main.go", []byte(goProgram))
	for _, target := range []string{"darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			system, arch, _ := strings.Cut(target, "/")
			env, dir := []string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0"}, t.TempDir()
			build := func(name, flags string) string {
				path := filepath.Join(dir, name)
				run(t, env, "go", "build", "-ldflags="+flags, "-o", path, source)
				return path
			}
			// LLVM inflates no section of these formats.
			answers := askLLVM(t, build("plain", "-compressdwarf=false"), 10_000)
			usual, stripped := build("usual", ""), openPath(t, build("stripped", "-s -w"))
			expectMostAnswers(t, openPath(t, usual, withoutGoTable), answers)
			expectSameFrames(t, stripped, openPath(t, usual), addrsOf(answers))
			expectLeaf(t, stripped, addrsOfOuter(t, stripped), "pclntab")
			if got, want := openPath(t, usual).Info().GoBuildID, strings.TrimSpace(run(t, nil, "go", "tool", "buildid", usual)); got != want {
				t.Errorf("the Go build ID is %q, want %q", got, want)
			}
		})
	}
}

// A C linker packs pointers into chains, those of the module record among them.
func TestGoLinkedWithChainedFixups(t *testing.T) {
	dir, env := t.TempDir(), []string{"GOOS=darwin", "GOARCH=amd64", "CGO_ENABLED=0"}
	source := put(t, dir, "main.go", []byte(goProgram))
	imports := put(t, dir, "imports", []byte(run(t, env, "go", "list", "-export", "-deps", "-f", "{{with .Export}}packagefile {{$.ImportPath}}={{.}}{{end}}", source)))
	archive := strings.TrimSpace(run(t, env, "go", "list", "-export", "-f", "{{.Export}}", source))
	// This leaves go.o for us to link, with no need of Apple's libraries.
	run(t, env, "go", "tool", "link", "-importcfg", imports, "-buildmode=pie", "-linkmode=external", "-extld=true", "-w", "-tmpdir", dir, "-o", filepath.Join(dir, "unused"), archive)
	link := func(flag string) string {
		path := filepath.Join(dir, flag[1:])
		run(t, nil, "ld64.lld-19", "-arch", "x86_64", "-platform_version", "macos", "13.0", "13.0", "-undefined", "dynamic_lookup", flag, filepath.Join(dir, "go.o"), "-o", path)
		return path
	}
	for flag, chained := range map[string]bool{"-fixup_chains": true, "-no_fixup_chains": false} {
		path := link(flag)
		if got := strings.Contains(run(t, nil, "llvm-objdump-19", "--macho", "--private-headers", path), "LC_DYLD_CHAINED_FIXUPS"); got != chained {
			t.Fatalf("%s had no effect", flag)
		}
		addrs := addrsOfOuter(t, openPath(t, path))
		run(t, nil, "llvm-strip-19", path)
		expectLeaf(t, openPath(t, path), addrs, "pclntab")
	}
}
