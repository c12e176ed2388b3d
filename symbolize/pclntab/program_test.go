package pclntab_test

import (
	"bytes"
	"cmp"
	"debug/elf"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/pclntab"
)

var scratchDir string

func TestMain(m *testing.M) {
	flag.Parse()
	// The example builds a program, and cannot skip itself.
	if testing.Short() && flag.Lookup("test.skip").Value.String() == "" {
		flag.Set("test.skip", "^Example$")
	}
	var err error
	if scratchDir, err = os.MkdirTemp("", "pclntab"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratchDir)
	m.Run()
}

// A recipe says how to build testdata/oracle.
type recipe struct {
	tool    string // the go command, if not today's
	env     string
	flags   string
	ldflags string
}

var (
	stripped   = recipe{ldflags: "-s -w"}
	unstripped = recipe{}
	built      sync.Map // from recipe to path
)

func (r recipe) build(t testing.TB) string {
	t.Helper()
	fixture.NeedGo(t)
	if path, ok := built.Load(r); ok {
		return path.(string)
	}
	dir, err := os.MkdirTemp(scratchDir, "")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "oracle")
	args := append([]string{"build", "-o", path, "-ldflags=" + r.ldflags}, strings.Fields(r.flags)...)
	cmd := exec.Command(cmp.Or(r.tool, "go"), args...)
	cmd.Dir = "testdata/oracle"
	cmd.Env = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0", "GOROOT=", "GOTOOLCHAIN=local", "GOFLAGS=-buildvcs=false")
	if r.tool != "" { // today's settings may mean nothing to it
		cmd.Env = append(cmd.Env, "GOFLAGS=", "GOENV=off", "GO111MODULE=on")
	}
	cmd.Env = append(cmd.Env, strings.Fields(r.env)...)
	output(t, cmd)
	built.Store(r, path)
	return path
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var messages bytes.Buffer
	cmd.Stderr = &messages
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &messages)
	}
	return string(text)
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the program is an ELF file, which does not run here")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parseELF(path string) *elf.File {
	return must(elf.NewFile(bytes.NewReader(must(os.ReadFile(path)))))
}

func fromBytes(data []byte) (*pclntab.Table, error) {
	return pclntab.FromELF(bytes.NewReader(data), int64(len(data)))
}

func open(t testing.TB, path string) *pclntab.Table {
	t.Helper()
	table, err := fromBytes(must(os.ReadFile(path)))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func symbolNamed(t testing.TB, path, name string) elf.Symbol {
	t.Helper()
	for _, s := range must(parseELF(path).Symbols()) {
		if s.Name == name {
			return s
		}
	}
	t.Fatalf("no symbol %s", name)
	return elf.Symbol{}
}

// withoutSections returns an ELF file with its section headers disowned.
func withoutSections(data []byte) []byte {
	data = bytes.Clone(data)
	if data[elf.EI_CLASS] == byte(elf.ELFCLASS64) {
		clear(data[0x28:0x30])
		clear(data[0x3c:0x40])
	} else {
		clear(data[0x20:0x24])
		clear(data[0x30:0x34])
	}
	return data
}
