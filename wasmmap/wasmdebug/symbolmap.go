package wasmdebug

import (
	"context"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/internal/symbolmaps"
)

// A symbolMapSource is a symbol map on the module's account.
type symbolMapSource struct {
	symbols *wasmmap.SymbolMap
	account *budget.Account
	charged once.Cell[struct{}]
}

// A symbolMapLink resolves function indexes through a symbol map.
type symbolMapLink struct {
	*symbolMapSource
	ctx context.Context
}

func (s *symbolMapLink) load() error {
	_, err := s.charged.GetContext(s.ctx, func(*struct{}) error { return symbolmaps.Load(s.ctx, s.symbols, s.account) })
	return err
}

func (s *symbolMapLink) Resolve(dst []symbolize.Frame, index uint64) ([]symbolize.Frame, error) {
	if err := s.load(); err != nil {
		return dst, err
	}
	return s.symbols.Resolve(dst, index)
}

func (s *symbolMapLink) problems() []error {
	if err := s.load(); err != nil {
		return []error{err}
	}
	return s.symbols.Problems()
}
