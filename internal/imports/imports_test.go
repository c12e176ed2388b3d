// Package imports has the test that an importer compiles only what it uses.
package imports

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/symkit/symkit/"

// allowed lists, for each public package, the other public packages and the
// outside modules that it may depend on.
var allowed = map[string][]string{
	"symbolize":           {},
	"dwarfidx":            {},
	"elfnote":             {},
	"elfnote/luajit":      {"elfnote", "symbolize/symtab", "golang.org/x/arch"},
	"wasmmap":             {},
	"wasmmap/wasmdebug":   {"wasmmap", "dwarfidx", "symbolize/pclntab", "symbolize/symtab"},
	"symbolize/symtab":    {},
	"symbolize/jit":       {},
	"symbolize/jit/mlpd":  {"symbolize/jit"},
	"symbolize/jit/v8log": {"symbolize/jit"},
	"symbolize/jit/etw":   {"symbolize/jit"},
	"symbolize/jit/gdbjit": {
		"symbolize/jit", "symbolize/objfile", "dwarfidx", "elfnote", "symbolize/symtab", "symbolize/pclntab",
		"github.com/klauspost/compress", "github.com/ulikunitz/xz", "golang.org/x/arch",
	},
	"symbolize/debuginfod":   {"elfnote", "net", "runtime/cgo", "vendor/golang.org/x"},
	"symbolize/jit/perfmap":  {"symbolize/jit"},
	"symbolize/jit/jitdump":  {"symbolize/jit"},
	"symbolize/pclntab":      {"symbolize/symtab"},
	"symbolize/demangle":     {"github.com/ianlancetaylor/demangle"},
	"symbolize/resolvertest": {"github.com/google/go-cmp"},
	"wasmmap/wazerotrace": {
		"wasmmap", "wasmmap/wasmdebug", "dwarfidx", "symbolize/pclntab", "symbolize/symtab", "symbolize/demangle",
		"github.com/ianlancetaylor/demangle", "github.com/tetratelabs/wazero",
		"golang.org/x/sys", "net", "runtime/cgo", "debug/dwarf", // through wazero
	},
	"symbolize/pprof": {"symbolize/objfile", "dwarfidx", "elfnote", "symbolize/symtab", "symbolize/pclntab", "github.com/klauspost/compress", "github.com/ulikunitz/xz", "golang.org/x/arch", "github.com/ianlancetaylor/demangle", "symbolize/store", "symbolize/demangle", "github.com/google/pprof/profile"}, "symbolize/pprof/objtool": {"symbolize/objfile", "dwarfidx", "elfnote", "symbolize/symtab", "symbolize/pclntab", "github.com/klauspost/compress", "github.com/ulikunitz/xz", "golang.org/x/arch", "github.com/ianlancetaylor/demangle", "github.com/google/pprof", "net", "os/exec", "runtime/cgo", "debug/"}, // the last four through pprof's driver
	"symbolize/proc": {
		"symbolize/store", "symbolize/jit", "symbolize/jit/perfmap", "symbolize/jit/jitdump",
		"symbolize/objfile", "dwarfidx", "elfnote", "symbolize/symtab", "symbolize/pclntab",
		"github.com/klauspost/compress", "github.com/ulikunitz/xz", "golang.org/x/arch",
	},
	"symbolize/store": {
		"symbolize/objfile", "dwarfidx", "elfnote", "symbolize/symtab", "symbolize/pclntab",
		"github.com/klauspost/compress", "github.com/ulikunitz/xz", "golang.org/x/arch",
	},
	"symbolize/kernel": {"symbolize/objfile", "dwarfidx", "elfnote", "symbolize/symtab", "symbolize/pclntab", "github.com/klauspost/compress", "github.com/ulikunitz/xz", "golang.org/x/arch"},
	"symbolize/objfile": {
		"dwarfidx", "elfnote", "symbolize/symtab", "symbolize/pclntab",
		"github.com/klauspost/compress", "github.com/ulikunitz/xz", "golang.org/x/arch",
	},
}

// No library package needs these parts of the standard library.
var banned = []string{"net", "os/exec", "runtime/cgo", "debug/dwarf", "debug/elf", "debug/gosym"}

func TestDependencies(t *testing.T) {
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
		may, listed := allowed[name]
		if !listed {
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
