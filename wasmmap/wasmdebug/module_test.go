package wasmdebug

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/wasmmap"
)

func TestOrderOfSources(t *testing.T) {
	debug, lines := DebugFile(given(read(t, "debug-only.wasm"))), SourceMap(given(read(t, "dwarf4.wasm.map")))
	symbols := SymbolMap(wasmmap.SymbolMapFromBytes(read(t, "dwarf4.symbols")))
	for _, c := range []struct {
		module            string
		opts              []Option
		byOffset, byIndex string
	}{
		{"dwarf4.wasm", []Option{lines, symbols}, "dwarf", "name"},
		{"stripped.wasm", []Option{symbols, lines, debug}, "dwarf", "symbolmap"},
		{"stripped.wasm", []Option{debug}, "dwarf", "dwarf"},
		{"stripped.wasm", []Option{DebugFile(given(read(t, "names.wasm")))}, "name", "name"},
		{"names.wasm", []Option{symbols, lines}, "sourcemap", "name"},
		{"names.wasm", []Option{symbols}, "name", "name"},
		{"stripped.wasm", []Option{symbols}, "symbolmap", "symbolmap"},
		{"stripped.wasm", []Option{lines}, "sourcemap", "export"},
		{"stripped.wasm", nil, "export", "export"},
	} {
		t.Run(c.byOffset+"+"+c.byIndex, func(t *testing.T) {
			m := open(t, read(t, c.module), c.opts...)
			hits := []uint64{runStart, runCall, runCall + 6}
			resolvertest.Check(t, m, hits, []uint64{0, codeStart, runStart - 1, 0x8f, 1<<32 + runCall, 1<<64 - 1})
			resolvertest.CheckNoAllocs(t, m, append(hits, trapAt, codeStart))
			for source, frames := range [][]symbolize.Frame{resolve(t, m, runCall), locate(t, m, index(runIndex))} {
				equal(t, len(frames), 1)
				equal(t, frames[0].Source, []string{c.byOffset, c.byIndex}[source])
				equal(t, frames[0].Function, "run")
				equal(t, frames[0].Entry, runStart)
			}
			dst := make([]symbolize.Frame, 0, 8)
			equal(t, testing.AllocsPerRun(10, func() {
				m.Locate(dst, index(leafIndex))
				m.Locate(dst, wasmmap.Location{Index: leafIndex, HasIndex: true, CodeOffset: trapAt - codeStart})
				m.Locate(dst, wasmmap.Location{Index: runIndex, HasIndex: true, ModuleOffset: trapAt})
			}), 0)
			wantProblems(t, m)
		})
	}
}

func TestLocate(t *testing.T) {
	m := open(t, read(t, "dwarf4.wasm"))
	const code = trapAt - codeStart
	for _, at := range []wasmmap.Location{
		{ModuleOffset: trapAt},
		{CodeOffset: code},
		{Index: leafIndex, HasIndex: true, ModuleOffset: trapAt},
		{Index: leafIndex, HasIndex: true, ModuleOffset: trapAt, CodeOffset: code},
	} {
		equal(t, locate(t, m, at), trapFrames(t, leafStart))
	}
	for at, want := range map[wasmmap.Location]error{
		{}:                   symbolize.ErrNotFound,
		index(3):             symbolize.ErrUnmapped,
		{ModuleOffset: 9}:    symbolize.ErrUnmapped,
		{CodeOffset: 0x1000}: symbolize.ErrUnmapped,

		{Index: runIndex, HasIndex: true, ModuleOffset: trapAt}:  ErrModuleMismatch,
		{Index: runIndex, HasIndex: true, CodeOffset: code}:      ErrModuleMismatch,
		{Index: leafIndex, HasIndex: true, ModuleOffset: 0x1000}: ErrModuleMismatch,
		{Index: 3, HasIndex: true, ModuleOffset: 0x1000}:         ErrModuleMismatch,
		{ModuleOffset: trapAt, CodeOffset: code + 1}:             ErrModuleMismatch,
		{ModuleOffset: trapAt, CodeOffset: 0x1000}:               ErrModuleMismatch,
	} {
		if frames, err := m.Locate(nil, at); !errors.Is(err, want) || frames != nil {
			t.Errorf("at %+v: %v, %v; want %v", at, frames, err, want)
		}
	}
}

func TestCutModuleAnswersByIndex(t *testing.T) {
	m := open(t, read(t, "stripped.wasm")[:trapAt], SymbolMap(wasmmap.SymbolMapFromBytes(read(t, "dwarf4.symbols"))), DebugFile(given(read(t, "dwarf4.wasm"))))
	equal(t, positions(resolve(t, m, middleCall)), []position{marked(t, middleSymbol, "wasm-middle")})
	equal(t, locate(t, m, wasmmap.Location{Index: runIndex, HasIndex: true, ModuleOffset: runCall})[0].Function, "run")
	if !slices.ContainsFunc(m.Problems(), isDamage) {
		t.Error("no damage is reported")
	}
}

func TestSourcesAreReadOnNeed(t *testing.T) {
	var reads []string
	missing := true
	reader := func(name string) func() ([]byte, error) {
		return func() ([]byte, error) {
			if reads = append(reads, name); missing {
				return nil, fs.ErrNotExist
			}
			return read(t, name), nil
		}
	}
	symbols := wasmmap.SymbolMapFromFunc(func() (io.ReadCloser, error) {
		data, err := reader("dwarf4.symbols")()
		return io.NopCloser(bytes.NewReader(data)), err
	})
	m := open(t, read(t, "names.wasm"), DebugFile(reader("debug-only.wasm")), SourceMap(reader("dwarf4.wasm.map")), SymbolMap(symbols))
	locate(t, m, index(leafIndex))
	m.Resolve(nil, 1)
	equal(t, reads, nil)

	equal(t, resolve(t, m, middleCall)[0].Function, middleName)
	wantProblems(t, m, fs.ErrNotExist, fs.ErrNotExist, fs.ErrNotExist)

	reads, missing = nil, false
	for range 2 {
		equal(t, resolve(t, m, trapAt), trapFrames(t, leafStart))
	}
	equal(t, reads, []string{"debug-only.wasm"})
}

func TestMissSaysWhyAndFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a URL was fetched") }))
	defer server.Close()
	for name, want := range map[string]error{
		"other":               symbolize.ErrStripped,
		"external_debug_info": symbolize.ErrNoDebugFile,
		"sourceMappingURL":    symbolize.ErrNoDebugFile,
	} {
		m := open(t, slices.Concat(read(t, "stripped.wasm"), emptyUnit, custom(name, sized([]byte(server.URL)))))
		if _, err := m.Resolve(nil, trapAt); err != want {
			t.Errorf("with %s: %v, want %v", name, err, want)
		}
		wantProblems(t, m)
	}
}

func TestNotAModule(t *testing.T) {
	if _, err := New(read(t, "dwarf4.symbols")); !errors.Is(err, wasmmap.ErrFormat) {
		t.Error(err)
	}
}
