package wasmmap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap/internal/symbolmaps"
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
//
// A map that would take memory or work out of all proportion to its stored size
// gives [symbolize.ErrBudget].
type SymbolMap struct {
	source mapSource
	table  once.Cell[symbolTable]
	// unparsed spares a second read, if parsing was cut short.
	unparsed atomic.Pointer[savedMap]

	// A copy from WithContext has only these.
	original *SymbolMap
	ctx      context.Context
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
// closes. If the stream fails with a [*symbolize.DamageError], the map answers
// from what came before. Package wasmfiles reads maps that are in Brotli.
func SymbolMapFromFunc(open func() (io.ReadCloser, error)) *SymbolMap {
	return &SymbolMap{source: mapSource{open: open}}
}

// WithContext implements [symbolize.ContextResolver]. If ctx ends while the map
// is being read, a later lookup opens it again.
func (s *SymbolMap) WithContext(ctx context.Context) symbolize.Resolver {
	return &SymbolMap{original: s.shared(), ctx: ctx}
}

func (s *SymbolMap) shared() *SymbolMap {
	if s.original != nil {
		return s.original
	}
	return s
}

func (s *SymbolMap) load() (*symbolTable, error) {
	shared, ctx := s.shared(), s.ctx
	if t := shared.table.Peek(); t != nil {
		return t, nil
	}
	if ctx == nil {
		ctx = context.Background()
	}
	return shared.table.GetContext(ctx, func(t *symbolTable) error {
		err := shared.build(ctx, t, budget.New(0, 0))
		if errors.Is(err, budget.ErrExceeded) {
			shared.unparsed.Store(nil)
			return section.Exceeded(t.title, 0, err)
		}
		return err
	})
}

func init() {
	symbolmaps.Load = func(ctx context.Context, s symbolize.Resolver, account *budget.Account) error {
		return s.(*SymbolMap).shared().loadFor(ctx, account)
	}
	symbolmaps.Check = func(s symbolize.Resolver, module any) symbolmaps.Fit {
		return s.(*SymbolMap).shared().table.Peek().fit(module.(*Module))
	}
}

// loadFor is [symbolmaps.Load].
func (s *SymbolMap) loadFor(ctx context.Context, account *budget.Account) error {
	built := false
	t, err := s.table.GetContext(ctx, func(t *symbolTable) error {
		built = true
		return s.build(ctx, t, account)
	})
	switch {
	case built && errors.Is(err, budget.ErrExceeded):
		return section.Exceeded(s.title(), 0, err)
	case !built && err == nil:
		account.Grant(t.stored)
		account.Keep(s.Memory())
	}
	return err
}

func (s *SymbolMap) title() string { return strings.TrimSpace("symbol map " + s.source.name) }

// build fills t. If it fails, t is empty and the account has been granted nothing.
func (s *SymbolMap) build(ctx context.Context, t *symbolTable, account *budget.Account) error {
	t.title = s.title()
	saved := s.unparsed.Load()
	if saved == nil {
		var err error
		saved, err = s.source.read(ctx, account)
		if _, tooLarge := errors.AsType[textio.LimitError](err); tooLarge {
			t.fail(0, err.Error())
			return nil
		}
		if errors.Is(err, budget.ErrExceeded) {
			return err
		}
		if err != nil {
			return fmt.Errorf("reading a symbol map: %w", err)
		}
		s.unparsed.Store(saved)
	}
	account.Grant(saved.stored)
	task := textio.NewTask(ctx, account)
	defer task.End()
	if task.Borrow(s.source.sizeOf(saved.data)) {
		t.parse(task, saved)
	}
	if err := task.Err(); err != nil {
		account.Grant(-saved.stored)
		*t = symbolTable{title: t.title}
		return err
	}
	t.stored = saved.stored
	// Lookups make strings of the names, and cannot be refused by then.
	account.Keep(t.memory() + s.source.sizeOf(t.text) + int64(len(t.text)))
	s.unparsed.Store(nil)
	return nil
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
