// Package symbolmaps lets package wasmdebug put a symbol map on the account of a
// module, which package wasmmap has no public way to do.
package symbolmaps

import (
	"context"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/symbolize"
)

// Load parses a *wasmmap.SymbolMap unless that has been done. On success the
// account has been granted its stored size and charged for its table. The map
// does not remember a refusal, since other modules may share it.
//
// Package wasmmap sets it.
var Load func(ctx context.Context, symbolMap symbolize.Resolver, account *budget.Account) error
