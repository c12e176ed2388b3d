//go:build integration

package pclntab_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
)

var release = flag.String("go", "", "the go command that TestRelease builds with, if not today's")

const (
	withC    = "CGO_ENABLED=1 CC=gcc"
	withLLD  = "CGO_ENABLED=1 CC=clang-19"
	external = "-linkmode=external"
	lld      = external + " -extldflags=-fuse-ld=lld"
)

var (
	externalBFD = recipe{env: withC, flags: "-tags=withc", ldflags: external}
	pieBFD      = recipe{env: withC, flags: "-tags=withc -buildmode=pie", ldflags: external}
	pieLLD      = recipe{env: withLLD, flags: "-tags=withc -buildmode=pie", ldflags: lld}
)

// rewrite returns a copy of the file at path, made by an objcopy with flag.
func rewrite(t *testing.T, tool, flag, path string) string {
	t.Helper()
	copied := filepath.Join(t.TempDir(), "oracle")
	output(t, exec.Command(tool, flag, path, copied))
	return copied
}

func checkCMisses(t *testing.T, table *pclntab.Table, withSymbols string) {
	t.Helper()
	s := symbolNamed(t, withSymbols, "written_in_c")
	for pc := s.Value; pc <= s.Value+max(s.Size, 1)-1; pc++ {
		if frames, err := table.Resolve(nil, pc); !errors.Is(err, symbolize.ErrNotFound) {
			t.Fatalf("C code at %#x: got %+v, %v", pc, frames, err)
		}
	}
	if got, err := table.ByName(s.Name); !errors.Is(err, symbolize.ErrNotFound) {
		t.Errorf("C code by name: got %+v, %v", got, err)
	}
}

// checkStripped checks a cgo program after strip, and without section headers.
func checkStripped(t *testing.T, path string) {
	t.Helper()
	bare := rewrite(t, "objcopy", "--strip-all", path)
	text, stacks := askRuntime(t, bare)
	for _, path := range []string{bare, rewrite(t, "llvm-objcopy-19", "--strip-sections", path)} {
		table := open(t, path)
		checkEveryPC(t, table, text, stacks)
		if problems := table.Problems(); len(problems) > 0 {
			t.Errorf("problems: %v", problems)
		}
	}
	checkCMisses(t, open(t, bare), path)
}

func TestCStartupCodeComesFirst(t *testing.T) {
	path := externalBFD.build(t)
	if symbolNamed(t, path, "runtime.text").Value == parseELF(path).Section(".text").Addr {
		t.Fatal("the Go code starts .text, so this build shows nothing")
	}
	checkStripped(t, path)
}

func TestPIE(t *testing.T) {
	t.Run("Go's linker", func(t *testing.T) { checkProgram(t, recipe{flags: "-buildmode=pie", ldflags: "-s -w"}.build(t)) })
	t.Run("bfd", func(t *testing.T) { checkStripped(t, pieBFD.build(t)) })
	t.Run("lld leaves the module record zero", func(t *testing.T) {
		path := pieLLD.build(t)
		if module := must(parseELF(path).Section(".go.module").Data()); !bytes.Equal(module[:8], make([]byte, 8)) {
			t.Fatal("the record is filled in, so this build shows nothing")
		}
		checkStripped(t, path)
	})
}

// The Go linker lists C functions in the table, without lines.
func TestCodeLinkedInByGo(t *testing.T) {
	path := recipe{env: withC, flags: "-tags=withc", ldflags: "-linkmode=internal"}.build(t)
	checkProgram(t, path)
	checkCMisses(t, open(t, path), path)
}

func TestInliningOffIsNoProblem(t *testing.T) {
	path := recipe{flags: "-gcflags=all=-l", ldflags: "-s -w"}.build(t)
	table := open(t, path)
	text, stacks := askRuntime(t, path)
	checkEveryPC(t, table, text, stacks)
	if problems := table.Problems(); len(problems) > 0 {
		t.Errorf("problems: %v", problems)
	}
}

func TestLibraries(t *testing.T) {
	for name, r := range map[string]recipe{
		"c-shared": {env: withLLD, flags: "-tags=withc -buildmode=c-shared", ldflags: lld},
		"plugin":   {env: withC, flags: "-tags=withc -buildmode=plugin"},
	} {
		t.Run(name, func(t *testing.T) {
			path := r.build(t)
			checkDWARF(t, open(t, rewrite(t, "objcopy", "--strip-all", path)), path)
		})
	}
}

func TestFilesWithoutATable(t *testing.T) {
	c := filepath.Join(t.TempDir(), "c")
	compile := exec.Command("gcc", "-xc", "-o", c, "-")
	compile.Stdin = strings.NewReader("int main(void) { return 0; }")
	output(t, compile)
	for name, path := range map[string]string{
		"GNU debug file":     rewrite(t, "objcopy", "--only-keep-debug", pieBFD.build(t)),
		"LLVM debug file":    rewrite(t, "llvm-objcopy-19", "--only-keep-debug", unstripped.build(t)),
		"C":                  c,
		"C without sections": rewrite(t, "llvm-objcopy-19", "--strip-sections", c),
	} {
		if _, err := fromBytes(must(os.ReadFile(path))); err != symbolize.ErrStripped {
			t.Errorf("%s: got %v, want ErrStripped", name, err)
		}
	}
}

func TestCrossBuilds(t *testing.T) {
	for _, arch := range []string{"386", "arm", "arm64", "s390x"} {
		t.Run(arch, func(t *testing.T) {
			path := recipe{env: "GOARCH=" + arch}.build(t)
			checkDWARF(t, must(fromBytes(withoutSections(must(os.ReadFile(path))))), path)
		})
	}
}

// TestRelease is what testdata/releases.sh runs for each older Go.
func TestRelease(t *testing.T) {
	with := func(r recipe) string {
		r.tool = *release
		return r.build(t)
	}
	path := with(stripped)
	table := must(parseELF(path).Section(".gopclntab").Data())
	t.Logf("table format % x", table[:4])
	if table[0] == 0xfb {
		checkOldRelease(t, path)
		return
	}
	t.Run("stripped", func(t *testing.T) { checkProgram(t, path) })
	t.Run("DWARF", func(t *testing.T) { checkDWARF(t, open(t, with(unstripped)), with(unstripped)) })
	t.Run("lld PIE", func(t *testing.T) { checkStripped(t, with(pieLLD)) })
}

func checkOldRelease(t *testing.T, path string) {
	checkGosym(t, path, 1)
	data := must(os.ReadFile(path))
	want, got := must(fromBytes(data)), must(fromBytes(withoutSections(data)))
	text := parseELF(path).SectionByType(elf.SHT_PROGBITS)
	for pc := text.Addr; pc < text.Addr+text.Size; pc++ {
		with, _ := want.Resolve(nil, pc)
		if without, _ := got.Resolve(nil, pc); !slices.Equal(with, without) {
			t.Fatalf("%#x: %+v with section headers, %+v without", pc, with, without)
		}
	}
	if problems := got.Problems(); len(problems) != 1 || !errors.Is(problems[0], pclntab.ErrNoInlining) {
		t.Errorf("got problems %v, want ErrNoInlining", problems)
	}
}
