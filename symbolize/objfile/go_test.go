package objfile_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

func run(t testing.TB, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func inlinedCaller(pcs []uintptr) int { return capture(pcs) }

//go:noinline
func capture(pcs []uintptr) int { return runtime.Callers(2, pcs) }

func TestSelfAgreesWithTheRuntime(t *testing.T) {
	self, err := objfile.Self()
	if err != nil {
		t.Fatal(err)
	}
	pcs := make([]uintptr, 2)
	callers := runtime.CallersFrames(pcs[:inlinedCaller(pcs)])
	frames, err := self.Resolve(nil, uint64(pcs[0])-1)
	if err != nil {
		t.Fatal(err)
	}
	for _, got := range frames {
		want, _ := callers.Next()
		if got.Function != want.Function || got.File != want.File || got.Line != want.Line || got.Entry != uint64(want.Entry) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

const goProgram = `package main

var sink int

func leaf(n int) { sink = n * sink }

//go:noinline
func outer(n int) { leaf(n) }

func main() { outer(sink) }
`

// buildGo returns a Linux program and the addresses of its function outer.
func buildGo(t *testing.T, env ...string) (program string, addrs []uint64) {
	fixture.NeedGo(t)
	dir := t.TempDir()
	program = filepath.Join(dir, "program")
	run(t, append(env, "GOOS=linux", "CGO_ENABLED=0"), "go", "build", "-o", program, put(t, dir, "main.go", []byte(goProgram)))
	for _, s := range functionSymbols(t, program) {
		for i := uint64(0); s.Name == "main.outer" && i < s.Size; i++ {
			addrs = append(addrs, s.Value+i)
		}
	}
	return program, addrs
}

// expectLeaf wants goProgram's inlined call at one of addrs, all from source.
func expectLeaf(t *testing.T, r symbolize.Resolver, addrs []uint64, source string) {
	t.Helper()
	found := false
	for _, addr := range addrs {
		f, err := r.Resolve(nil, addr)
		if err != nil || f[0].Source != source {
			t.Fatalf("at %#x: got %+v and %v, want an answer from %s", addr, f, err, source)
		}
		found = found || len(f) == 2 && f[0].Function == "main.leaf" && f[0].Line == 5 && f[1].Function == "main.outer" && f[1].Line == 8
	}
	if !found {
		t.Error("no address has leaf inlined into outer")
	}
}

var withoutGoTable = objfile.EditChain(func(links []objfile.Link) []objfile.Link {
	return slices.DeleteFunc(links, func(l objfile.Link) bool { return l.Name == "pclntab" })
})

func TestGoCodeNeedsNoDWARF(t *testing.T) {
	program, addrs := buildGo(t)
	raw, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer raw.Close()
	data, _ := os.ReadFile(program)
	info := raw.Section(".debug_info")
	f, err := objfile.OpenReader(&watchedReader{data: data, before: func(offset int64) error {
		if uint64(offset)-info.Offset < info.FileSize {
			t.Error("read .debug_info")
		}
		return nil
	}}, int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	expectLeaf(t, f, addrs, "pclntab")
	expectLeaf(t, openPath(t, program, withoutGoTable), addrs, "dwarf") // version 5, compressed

	symbols := raw.Section(".symtab")
	clear(data[symbols.Offset:][:symbols.Size])
	if f, err = objfile.OpenBytes(data); err != nil {
		t.Fatal(err)
	}
	if symbol, err := f.ByName("main.outer"); err != nil || symbol.Addr != addrs[0] {
		t.Errorf("without symbols main.outer is %+v (%v), want it at %#x", symbol, err, addrs[0])
	}
}
