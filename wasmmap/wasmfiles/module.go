package wasmfiles

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
)

// Files are the paths of what describes one module. It needs a Module or a SymbolMap.
type Files struct {
	// Name is what traces call the module. If it is empty, they may use the name
	// of its file or the one in its name section. A map x.js.symbols stands for x.wasm.
	Name string

	Module    string // the module that ran, stripped or not
	Debug     string // its separate DWARF
	SourceMap string
	SymbolMap string
}

// ErrNoModule means that [Files] has offsets to look up, and no module for them.
var ErrNoModule = errors.New("a debug file or a source map needs the module that ran, to which offsets refer")

// A module is a Locator that tells what is wrong with its files.
type module struct {
	source
	locator wasmmap.Locator
	debug   *wasmdebug.Module // nil if there is only a symbol map
	named   bool              // by the caller
}

func (s *Set) openModule(f Files) (*module, error) {
	if f.Module == "" && (f.Debug != "" || f.SourceMap != "" || f.SymbolMap == "") {
		return nil, ErrNoModule
	}
	// A mistyped path should not wait for the first crash to show.
	for _, path := range []string{f.Module, f.Debug, f.SourceMap, f.SymbolMap} {
		if _, err := storedSize(regular.Path{Name: path}); err != nil && path != "" {
			return nil, err
		}
	}
	m := &module{source: source{set: s, path: cmp.Or(f.Module, f.SymbolMap)}, named: f.Name != ""}
	if f.Module == "" {
		symbols := wasmmap.SymbolMapFromFunc(openMap(regular.Path{Name: f.SymbolMap}))
		stem, _, _ := strings.Cut(filepath.Base(f.SymbolMap), ".symbols")
		stem, _, _ = strings.Cut(stem+".", ".js.")
		m.locator, m.problems = symbols, symbols.Problems
		m.names = moduleNames(strings.TrimSuffix(strings.TrimSuffix(stem, "."), ".wasm") + ".wasm")
	} else if err := m.open(f); err != nil {
		return nil, fmt.Errorf("%s: %w", m.path, err)
	}
	if m.named {
		m.names = []string{f.Name}
	}
	return m, nil
}

func (m *module) open(f Files) error {
	file, err := readFile(regular.Path{Name: f.Module}, maxFile)
	if err != nil {
		return err
	}
	wasm, err := wasmmap.NewModule(file.data)
	if err != nil {
		return err
	}
	folder, base := filepath.Dir(f.Module), trimPacked(filepath.Base(f.Module))
	m.names = append(moduleNames(base), wasm.Name())

	// Each file is checked against the code, so a guess at it does no harm.
	var debugNames []string
	hasDWARF := wasm.CustomSection(".debug_line") != nil
	if !hasDWARF {
		debugNames = []string{fileOfURL(wasm.DebugURL()), base + ".debug.wasm", strings.TrimSuffix(base, ".wasm") + ".debug.wasm"}
	}
	debug := find(f.Debug, folder, debugNames...)
	sourceMap := find(f.SourceMap, folder, fileOfURL(wasm.SourceMapURL()))
	symbolMap := find(f.SymbolMap, folder, symbolMapNames(folder, base)...)
	switch {
	case hasDWARF || debug.Name != "" || sourceMap.Name != "":
	case wasm.DebugURL() != "":
		m.missing = &Note{Kind: NoDebugFile, Path: m.path, Name: wasm.DebugURL()}
	case wasm.SourceMapURL() != "":
		m.missing = &Note{Kind: NoSourceMap, Path: m.path, Name: wasm.SourceMapURL()}
	}

	// The budget follows from the files as stored, which wasmdebug does not see.
	stored := file.stored
	var options []wasmdebug.Option
	use := func(path regular.Path, option wasmdebug.Option) {
		if size, err := storedSize(path); err == nil && path.Name != "" {
			stored += size
			options = append(options, option)
		}
	}
	use(debug, wasmdebug.DebugFile(m.reader(debug, maxFile)))
	use(sourceMap, wasmdebug.SourceMap(m.reader(sourceMap, textio.MaxText)))
	use(symbolMap, wasmdebug.SymbolMap(wasmmap.SymbolMapFromFunc(openMap(symbolMap))))
	m.debug, err = wasmdebug.New(file.data, append(options, wasmdebug.Budget(budget.New(stored, 0).MemoryLimit()))...)
	if err != nil {
		return err
	}
	m.locator, m.problems, m.cut = m.debug, m.debug.Problems, file.cut
	return nil
}

// reader returns a function that reads a file of the module. It remembers damage,
// or each frame would decompress the file again.
func (m *module) reader(path regular.Path, limit int64) func() ([]byte, error) {
	var failed atomic.Pointer[error]
	return func() ([]byte, error) {
		if err := failed.Load(); err != nil {
			return nil, *err
		}
		file, err := readFile(path, limit)
		if symbolize.IsPermanent(err) {
			failed.Store(&err)
		}
		if file.cut != nil {
			m.report(fmt.Errorf("%s: %w", path, file.cut))
		}
		return file.data, err
	}
}

func (m *module) Locate(dst []symbolize.Frame, at wasmmap.Location) ([]symbolize.Frame, error) {
	m.use()
	var err error
	switch {
	case at.HasIndex || at.ModuleOffset == 0 || at.Inexact:
	case m.debug == nil:
		m.set.note(Note{Kind: NeedsModule, Path: m.path})
	default:
		err = m.debug.CheckOffset(at.ModuleOffset)
	}
	if err == nil {
		dst, err = m.locator.Locate(dst, at)
	}
	m.report(err)
	return dst, err
}
