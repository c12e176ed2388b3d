package wasmmap

import (
	"io"
	"io/fs"
	"slices"

	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
)

// A SymbolMap holds the function names that were stripped from one module. It
// is a [symbolize.Resolver] over function indexes, and a [Locator].
//
// It reads "index:name" lines, from Emscripten, .NET and Binaryen, and Unity's
// JSON and JavaScript. Any of them may be gzipped, or in UTF-16. Of two names
// for one index, the later wins.
//
// Making one reads nothing. The first lookup parses it, once even under
// concurrency, and later ones take no lock and allocate nothing. If it cannot
// be read, each lookup tries again.
type SymbolMap struct {
	source mapSource
	table  once.Cell[symbolTable]
}

// SymbolMapFromBytes returns the map in data, which must not change afterwards.
func SymbolMapFromBytes(data []byte) *SymbolMap {
	return &SymbolMap{source: mapSource{data: data}}
}

// SymbolMapFromPath returns the map in the file at path.
func SymbolMapFromPath(path string) *SymbolMap {
	return &SymbolMap{source: mapSource{name: path, onDisk: true}}
}

// SymbolMapFromFS returns the map in a file of fsys, such as an embedded one.
func SymbolMapFromFS(fsys fs.FS, name string) *SymbolMap {
	return &SymbolMap{source: mapSource{name: name, fsys: fsys}}
}

// SymbolMapFromFunc returns the map in the stream that open gives, which it
// closes. For a map compressed with Brotli, decompress it there.
func SymbolMapFromFunc(open func() (io.ReadCloser, error)) *SymbolMap {
	return &SymbolMap{source: mapSource{open: open}}
}

func (s *SymbolMap) load() (*symbolTable, error) {
	if t := s.table.Peek(); t != nil {
		return t, nil
	}
	return s.table.Get(func(t *symbolTable) error { return t.load(&s.source) })
}

// Resolve implements [symbolize.Resolver] over function indexes.
func (s *SymbolMap) Resolve(dst []symbolize.Frame, index uint64) ([]symbolize.Frame, error) {
	t, err := s.load()
	if err != nil {
		return dst, err
	}
	return t.resolve(dst, index, SymbolMapSource)
}

// Locate implements [Locator]. A location without an index is a miss, and does
// not make the map be read.
func (s *SymbolMap) Locate(dst []symbolize.Frame, at Location) ([]symbolize.Frame, error) {
	if !at.HasIndex {
		return dst, symbolize.ErrNotFound
	}
	return s.Resolve(dst, uint64(at.Index))
}

// Problems reads the map, and returns why that failed or which lines it
// skipped: the first hundred, each as a [*symbolize.DamageError].
func (s *SymbolMap) Problems() []error {
	t, err := s.load()
	if err != nil {
		return []error{err}
	}
	return slices.Clone(t.problems)
}
