package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
)

type wasmFileKind int

const (
	moduleFile wasmFileKind = iota
	debugFile
	sourceMapFile
	symbolMapFile
	wasmFileKinds
)

// Engines refuse a module larger than 1 GiB; this leaves room for its DWARF.
const maxWasmFile = 1<<31 - 1<<10

// wasmFiles are the files that describe one WebAssembly module.
type wasmFiles struct {
	name  string                      // what traces call it, if the user said
	paths [wasmFileKinds]regular.Path // one that we found has the module's folder as its root
}

// A tracedModule is a Locator that tells the user what is wrong with its files.
type tracedModule struct {
	source interface {
		wasmmap.Locator
		Problems() []error
	}
	console *console
	path    string
	names   []string
	missing string // says that a file which the module names is not there
	used    bool
}

func (w *wasmFiles) open(c *console) (*tracedModule, error) {
	m := &tracedModule{console: c, path: cmp.Or(w.paths[moduleFile], w.paths[symbolMapFile]).Name}
	if !w.has(moduleFile) && (w.has(debugFile) || w.has(sourceMapFile)) {
		return nil, usageError("each --debug and --source-map needs the --module that ran, to which offsets refer")
	}
	// A mistyped path should not wait for the first crash to show.
	for _, path := range w.paths {
		if err := tryOpen(path); err != nil && path.Name != "" {
			return nil, err
		}
	}
	if !w.has(moduleFile) {
		stem, _, _ := strings.Cut(filepath.Base(m.path), ".symbols")
		m.source, m.names = w.symbolMap(), []string{strings.TrimSuffix(strings.TrimSuffix(stem, ".js"), ".wasm") + ".wasm"}
	} else if err := w.openModule(m); err != nil {
		return nil, fmt.Errorf("%s: %w", m.path, err)
	}
	if w.name != "" {
		m.names = []string{w.name}
	}
	return m, nil
}

func (w *wasmFiles) openModule(m *tracedModule) error {
	data, err := w.read(moduleFile)
	if err != nil {
		return err
	}
	module, err := wasmmap.NewModule(data)
	if err != nil {
		return err
	}
	base := filepath.Base(m.path)
	stem := strings.TrimSuffix(base, ".wasm")
	m.names = []string{base, module.Name()}

	// DWARF is checked against the code, so a guess at its file does no harm.
	hasLines := module.CustomSection(".debug_line") != nil ||
		w.find(debugFile, fileOfURL(module.DebugURL()), base+".debug.wasm", stem+".debug.wasm")
	hasLines = w.find(sourceMapFile, fileOfURL(module.SourceMapURL())) || hasLines
	switch {
	case hasLines:
	case module.DebugURL() != "":
		m.missing = fmt.Sprintf("its debug file %.200q is not beside it: give --debug", module.DebugURL())
	case module.SourceMapURL() != "":
		m.missing = fmt.Sprintf("its source map %.200q is not beside it: give --source-map", module.SourceMapURL())
	}
	w.find(symbolMapFile, stem+".js.symbols", stem+".html.symbols", base+".symbols", stem+".symbols", stem+".symbols.json", stem+".symbols.json.gz")

	var options []wasmdebug.Option
	if w.has(debugFile) {
		options = append(options, wasmdebug.DebugFile(func() ([]byte, error) { return w.read(debugFile) }))
	}
	if w.has(sourceMapFile) {
		options = append(options, wasmdebug.SourceMap(func() ([]byte, error) { return w.read(sourceMapFile) }))
	}
	if w.has(symbolMapFile) {
		options = append(options, wasmdebug.SymbolMap(w.symbolMap()))
	}
	m.source, err = wasmdebug.New(data, options...)
	return err
}

// fileOfURL returns the last part of a URL or path, which has no way to leave
// a folder.
func fileOfURL(address string) string {
	if i := strings.IndexAny(address, "?#"); i >= 0 {
		address = address[:i]
	}
	if decoded, err := url.PathUnescape(address); err == nil {
		address = decoded
	}
	return address[strings.LastIndexAny(address, `/\`)+1:]
}

// find takes the first of names that is beside the module, unless the user gave
// that kind of file. It reports whether there is one now.
func (w *wasmFiles) find(kind wasmFileKind, names ...string) bool {
	for _, name := range names {
		path := regular.Path{Root: filepath.Dir(w.paths[moduleFile].Name), Name: name}
		if !w.has(kind) && filepath.IsLocal(name) && tryOpen(path) == nil {
			w.paths[kind] = path
		}
	}
	return w.has(kind)
}

func (w *wasmFiles) has(kind wasmFileKind) bool { return w.paths[kind].Name != "" }

func tryOpen(path regular.Path) error {
	file, _, err := path.Open()
	if err != nil {
		return err
	}
	return file.Close()
}

// openWhole opens a file that is small enough to be held in memory.
func (w *wasmFiles) openWhole(kind wasmFileKind) (file *os.File, size int64, err error) {
	file, info, err := w.paths[kind].Open()
	if err != nil {
		return nil, 0, err
	}
	if info.Size() > maxWasmFile {
		file.Close()
		return nil, 0, fmt.Errorf("%s is too large: the limit is 2 GiB less 1 KiB", w.paths[kind])
	}
	return file, info.Size(), nil
}

func (w *wasmFiles) read(kind wasmFileKind) ([]byte, error) {
	file, size, err := w.openWhole(kind)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, size)
	_, err = io.ReadFull(file, data)
	return data, err
}

func (w *wasmFiles) symbolMap() *wasmmap.SymbolMap {
	return wasmmap.SymbolMapFromFunc(func() (io.ReadCloser, error) {
		file, _, err := w.paths[symbolMapFile].Open()
		return file, err
	})
}

func (m *tracedModule) Locate(dst []symbolize.Frame, at wasmmap.Location) ([]symbolize.Frame, error) {
	frames, err := m.source.Locate(dst, at)
	if !m.used { // now, since a trace through a pipe may never end
		m.used = true
		if m.missing != "" {
			m.console.say(m.path + ": " + m.missing)
		}
		m.reportProblems()
	}
	if err != nil && !errors.Is(err, symbolize.ErrNotFound) {
		m.report(err)
	}
	return frames, err
}

// reportProblems reads every file, so it does nothing until a frame needs one.
func (m *tracedModule) reportProblems() {
	if m.used {
		for _, problem := range m.source.Problems() {
			m.report(problem)
		}
	}
}

func (m *tracedModule) report(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && strings.Contains(err.Error(), "\n") {
		for _, err := range joined.Unwrap() {
			m.report(err)
		}
		return
	}
	m.console.report(fmt.Errorf("%s: %w", m.path, err))
}
