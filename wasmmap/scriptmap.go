package wasmmap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap/internal/sourcemap"
)

// A ScriptLocator gives the source of a position in one script. Lines and
// columns count from 1, as in a stack trace.
type ScriptLocator interface {
	LocateScript(dst []symbolize.Frame, line, column int) ([]symbolize.Frame, error)
}

// A ScriptMap is the source map of one JavaScript file, and a [ScriptLocator].
// It may be an index map, gzipped, or in UTF-16.
//
// Making one reads nothing. The first lookup parses it, once even under
// concurrency, and later ones take no lock and allocate nothing. If it cannot
// be read, each lookup tries again. It has a budget, as a [SymbolMap] has.
type ScriptMap struct {
	source mapSource
	table  once.Cell[scriptTable]
}

type scriptTable struct {
	sourcemap.Map
	memory int64
}

// ScriptMapFromBytes returns the map in data, which must not change afterwards.
func ScriptMapFromBytes(data []byte) *ScriptMap {
	return &ScriptMap{source: mapSource{data: data}}
}

// ScriptMapFromPath returns the map in the file at path.
func ScriptMapFromPath(path string) *ScriptMap {
	return &ScriptMap{source: mapSource{name: path, onDisk: true}}
}

// ScriptMapFromFS returns the map in a file of fsys, such as an embedded one.
func ScriptMapFromFS(fsys fs.FS, name string) *ScriptMap {
	return &ScriptMap{source: mapSource{name: name, fsys: fsys}}
}

// ScriptMapFromFunc is like [SymbolMapFromFunc].
func ScriptMapFromFunc(open func() (io.ReadCloser, error)) *ScriptMap {
	return &ScriptMap{source: mapSource{open: open}}
}

func (s *ScriptMap) load() (*scriptTable, error) {
	if t := s.table.Peek(); t != nil {
		return t, nil
	}
	return s.table.Get(s.build)
}

func (s *ScriptMap) build(t *scriptTable) error {
	account := budget.New(0, 0)
	saved, err := s.source.read(context.Background(), account)
	_, tooLarge := errors.AsType[textio.LimitError](err)
	switch {
	case tooLarge:
		return &symbolize.DamageError{Section: sourcemap.Title, Cause: err.Error()}
	case errors.Is(err, budget.ErrExceeded):
		return section.Exceeded(sourcemap.Title, 0, err)
	case err != nil:
		return fmt.Errorf("reading a source map: %w", err)
	}
	account.Grant(saved.stored)
	task := textio.NewTask(context.Background(), account)
	defer task.End()
	t.Map = sourcemap.Parse(task, saved.data, sourcemap.JavaScript)
	if err := task.Err(); err != nil {
		t.Map = sourcemap.Failed(section.Exceeded(sourcemap.Title, 0, err))
	} else if saved.damage != nil {
		t.Damage = &symbolize.DamageError{Section: sourcemap.Title, Offset: uint64(len(saved.data)), Cause: saved.damage.Cause}
	}
	t.memory = t.Memory()
	return nil
}

// LocateScript implements [ScriptLocator]. It appends one frame, with the file
// as the map spells it. The frame has no function, since a map names tokens.
//
// The answer is that of the nearest mapping at or before the column, and of the
// last if there are several. A mapping never reaches into the next line. A miss
// matches [symbolize.ErrNotFound].
func (s *ScriptMap) LocateScript(dst []symbolize.Frame, line, column int) ([]symbolize.Frame, error) {
	if min(line, column) < 1 || int64(max(line, column)) > math.MaxInt32 {
		return dst, symbolize.ErrNotFound
	}
	t, err := s.load()
	if err != nil {
		return dst, err
	}
	frame, err := t.Find(sourcemap.At(uint32(line-1), 0), sourcemap.At(uint32(line-1), uint32(column-1)))
	switch {
	case err != nil:
		return dst, err
	case frame.File == "": // the map lists the source as null
		return dst, symbolize.ErrNotFound
	}
	return append(dst, frame), nil
}

// Problems reads the map, and returns why that failed or the first damage in it.
func (s *ScriptMap) Problems() []error {
	t, err := s.load()
	switch {
	case err != nil:
		return []error{err}
	case t.Damage != nil:
		return []error{t.Damage}
	}
	return nil
}

// Memory implements [symbolize.MemoryReporter].
func (s *ScriptMap) Memory() int64 {
	if t := s.table.Peek(); t != nil {
		return t.memory
	}
	return 0
}
