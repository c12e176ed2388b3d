// Package imports has the test that an importer compiles only what it uses.
package imports

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

const module = "github.com/symkit/symkit/"

// uses lists, for each public package, the other public packages and the
// outside modules that it may import. What those use, it may depend on too.
var uses = map[string][]string{
	"symbolize":                {},
	"symbolize/debugfind":      {},
	"symbolize/symtab":         {},
	"symbolize/pclntab":        {"symbolize/symtab"},
	"symbolize/extract":        {"symbolize/pclntab", "github.com/klauspost/compress", "github.com/ulikunitz/xz", "golang.org/x/sys/cpu"},
	"symbolize/gsym":           {},
	"symbolize/pdb":            {"github.com/klauspost/compress"},
	"symbolize/breakpad":       {"symbolize/objfile", "golang.org/x/text"},
	"symbolize/demangle":       {"github.com/ianlancetaylor/demangle"},
	"symbolize/demangle/swift": {"symbolize/demangle"},
	"symbolize/resolvertest":   {"github.com/google/go-cmp"},
	"symbolize/objfile":        {"dwarfidx", "elfnote", "symbolize/debugfind", "symbolize/gsym", "symbolize/pdb", "wasmmap/wasmdebug", "symbolize/pclntab", "github.com/klauspost/compress", "github.com/ulikunitz/xz", "golang.org/x/sys/cpu"},
	"symbolize/store":          {"symbolize/objfile", "symbolize/gsym"},
	"symbolize/kernel":         {"symbolize/objfile", "golang.org/x/text"},
	"symbolize/report":         {"symbolize/store", "golang.org/x/text"},
	"symbolize/proc":           {"symbolize/store", "symbolize/jit/perfmap", "symbolize/jit/jitdump", "symbolize/jit/gdbjit"},
	"symbolize/debuginfod":     {"elfnote", "symbolize/debugfind", "golang.org/x/text", "net", "runtime/cgo", "vendor/golang.org/x"},
	"symbolize/pprof":          {"symbolize/proc", "symbolize/demangle", "github.com/google/pprof/profile"},
	"symbolize/symsrv":         {"symbolize/breakpad", "net", "runtime/cgo", "vendor/golang.org/x"},
	"symbolize/pprof/objtool":  {"symbolize/objfile", "symbolize/demangle", "github.com/google/pprof"},
	"symbolize/jit":            {},
	"symbolize/jit/etw":        {"symbolize/jit"},
	"symbolize/jit/gdbjit":     {"symbolize/jit", "symbolize/objfile"},
	"symbolize/jit/jitdump":    {"symbolize/jit"},
	"symbolize/jit/mlpd":       {"symbolize/jit"},
	"symbolize/jit/nettrace":   {"symbolize/jit/etw"},
	"symbolize/dotnet":         {"symbolize/symtab"},
	"symbolize/jit/perfmap":    {"symbolize/jit", "golang.org/x/text"},
	"symbolize/jit/v8log":      {"symbolize/jit", "golang.org/x/text"},
	"dwarfidx":                 {},
	"elfnote":                  {},
	"elfnote/luajit":           {"elfnote", "symbolize/symtab", "golang.org/x/arch"},
	"wasmmap":                  {"golang.org/x/text"},
	"wasmmap/wasmdebug":        {"wasmmap", "dwarfidx", "symbolize/pclntab"},
	"wasmmap/wasmfiles":        {"wasmmap/wasmdebug", "github.com/andybalholm/brotli"},
	"wasmmap/wazerotrace":      {"wasmmap/wasmdebug", "symbolize/demangle", "github.com/tetratelabs/wazero"},

	// These bring along what we would otherwise refuse.
	"github.com/andybalholm/brotli": {"net", "runtime/cgo", "vendor/golang.org/x"},
	"github.com/google/pprof":       {"net", "os/exec", "runtime/cgo", "debug/", "vendor/golang.org/x"},
	"github.com/tetratelabs/wazero": {"golang.org/x/sys", "net", "runtime/cgo", "debug/dwarf"},
}

func allowed(name string) (all []string) {
	for _, used := range uses[name] {
		all = append(append(all, used), allowed(used)...)
	}
	return all
}

// No library package needs these parts of the standard library.
var banned = []string{"net", "os/exec", "runtime/cgo", "debug/dwarf", "debug/elf", "debug/gosym"}

func TestDependencies(t *testing.T) {
	fixture.NeedGo(t)
	out, err := exec.Command("go", "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{join .Deps " "}}{{end}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		deps := strings.Fields(line)
		if len(deps) == 0 || !strings.HasPrefix(deps[0], "./") || strings.Contains(deps[0], "/internal/") {
			continue
		}
		name := deps[0][2:]
		may := allowed(name)
		if _, listed := uses[name]; !listed {
			t.Errorf("%s is not listed", name)
		}
		for _, dep := range deps[1:] {
			ours, isOurs := strings.CutPrefix(dep, "./")
			host, _, _ := strings.Cut(dep, "/")
			switch {
			case isOurs && (ours == "symbolize" || strings.Contains(dep, "/internal/") || slices.Contains(may, ours)):
			case !isOurs && slices.ContainsFunc(may, func(m string) bool { return strings.HasPrefix(dep, m) }):
			case strings.Contains(host, ".") || slices.Contains(banned, dep):
				t.Errorf("%s depends on %s", name, dep)
			}
		}
	}
}

// An example is there to be copied into another module, which Go allows no
// internal package but the example's own, and in which the other examples are of no use.
func TestExamplesImportOnlyPublicPackages(t *testing.T) {
	fixture.NeedGo(t)
	for _, system := range []string{"linux", "windows"} {
		list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"examples/...")
		list.Env = append(os.Environ(), "GOOS="+system, "GOARCH=amd64")
		out, err := list.Output()
		if err != nil || len(out) == 0 {
			t.Fatalf("listed %q, with error %v", out, err)
		}
		for line := range strings.Lines(string(out)) {
			names := strings.Fields(line)
			for _, dep := range names[1:] {
				ours, isOurs := strings.CutPrefix(dep, module)
				isItsOwn := strings.HasPrefix(dep, names[0]+"/")
				if _, public := uses[ours]; isOurs && !public && !isItsOwn {
					t.Errorf("%s imports %s on %s", names[0], ours, system)
				}
			}
		}
	}
}

// The shared parts in internal know the contract and each other, and nothing above them.
func TestSharedPartsImportNothingAbove(t *testing.T) {
	fixture.NeedGo(t)
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	isShared := func(path string) bool { return strings.Count(path, "/") == 2 && strings.HasPrefix(path, "./internal/") }
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		deps := strings.Fields(line)
		for _, dep := range deps[1:] {
			if isShared(deps[0]) && strings.HasPrefix(dep, "./") && dep != "./symbolize" && !isShared(dep) {
				t.Errorf("%s imports %s", deps[0], dep)
			}
		}
	}
}
