package wasmdebug

import (
	"context"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/symbolize"
)

// holder lets other packages find the account, and adds no exported name.
type holder = budget.Holder

// WithContext implements [symbolize.ContextResolver]. Once ctx has ended, every
// lookup of the copy fails. A function in an [Option] is not interrupted.
func (m *Module) WithContext(ctx context.Context) symbolize.Resolver { return m.link(ctx) }

// unlessEnded keeps a lesser answer, which a chain finds when the context stops
// an earlier link, from passing for the right one.
func (m *Module) unlessEnded(dst, frames []symbolize.Frame, err error) ([]symbolize.Frame, error) {
	if m.canEnd && m.ctx.Err() != nil {
		return dst, m.ctx.Err()
	}
	return frames, err
}

// A binding puts a link's table, which is loaded later, under a context.
type binding struct {
	ctx   context.Context
	bound atomic.Pointer[symbolize.Resolver]
}

// bind must be given the same table each time. Only the first call allocates.
func (b *binding) bind(table symbolize.Resolver) symbolize.Resolver {
	if bound := b.bound.Load(); bound != nil {
		return *bound
	}
	bound := symbolize.WithContext(b.ctx, table)
	b.bound.Store(&bound)
	return bound
}
