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

// A Fit says how a symbol map suits a module.
type Fit struct {
	Misfit string // why the map is from another build, or ""
	Cut    error  // set if it lacks the names from End on
	End    uint64
}

// Check compares a *wasmmap.SymbolMap that has been loaded with a *wasmmap.Module.
//
// Package wasmmap sets it.
var Check func(symbolMap symbolize.Resolver, module any) Fit

// An Unpacked is the stream of a map that has been decompressed on the way.
type Unpacked interface {
	// Sizes returns how much is left to read, and the size of the file, from which
	// the map's budget follows.
	Sizes() (unpacked, stored int64)
}
