package wasmdebug

import (
	"context"
	"errors"
	"fmt"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/internal/symbolmaps"
)

// ErrSymbolMapMismatch means that a symbol map has another number of functions
// than the module, or has its imports and exports at other indexes.
var ErrSymbolMapMismatch = errors.New("the symbol map is from another build")

// A symbolMapSource is a symbol map on the module's account.
type symbolMapSource struct {
	symbols *wasmmap.SymbolMap
	account *budget.Account
	wasm    *wasmmap.Module
	fit     once.Cell[symbolMapFit]
}

// A symbolMapLink resolves function indexes through a symbol map.
type symbolMapLink struct {
	*symbolMapSource
	ctx context.Context
}

// A symbolMapFit is the verdict on a symbol map.
type symbolMapFit struct {
	err  error
	from uint64 // the first index that err is the answer for
}

func (s *symbolMapLink) load() (*symbolMapFit, error) {
	return s.fit.GetContext(s.ctx, func(verdict *symbolMapFit) error {
		if err := symbolmaps.Load(s.ctx, s.symbols, s.account); err != nil {
			return err
		}
		fit := symbolmaps.Check(s.symbols, s.wasm)
		verdict.err, verdict.from = fit.Cut, fit.End
		if fit.Misfit != "" {
			verdict.err = fmt.Errorf("%w: %s", ErrSymbolMapMismatch, fit.Misfit)
		}
		return nil
	})
}

func (s *symbolMapLink) Resolve(dst []symbolize.Frame, index uint64) ([]symbolize.Frame, error) {
	fit, err := s.load()
	switch {
	case err != nil:
		return dst, err
	case fit.err != nil && index >= fit.from:
		return dst, fit.err
	}
	return s.symbols.Resolve(dst, index)
}

func (s *symbolMapLink) problems() []error {
	fit, err := s.load()
	switch {
	case err != nil:
		return []error{err}
	case fit.err != nil:
		return append(s.symbols.Problems(), fit.err)
	}
	return s.symbols.Problems()
}
