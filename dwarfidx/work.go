package dwarfidx

import (
	"sync"

	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
)

// scratch is the memory that one goroutine decodes in. Tables are built here
// and copied out at their exact size, since fresh memory costs more than
// decoding does.
type scratch struct {
	// One window for each kind of read that another can interrupt.
	entries, stray, abbrevs, lines, ranges section.Window

	table      rangetab.Builder
	tiler      tiler
	compiled   abbrevTable
	forms      formSizes
	abbrevSize uint64 // of the last table, which the next probably resembles
	specials   specialOpcodes
	rows       []row
	sequences  []sequence
	files      []fileEntry
	functions  []functionHead
	endless    []endlessCall
	calls      []call
	callees    []value
	scopes     []uint32
	text       []byte
	spent      int64 // of the budget, since the scratch was borrowed
	owed       int64 // what is yet to be taken from it
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// work borrows scratch only when a lookup has something to decode, which
// keeps the pool off warm paths.
type work struct {
	borrowed *scratch
	// wholeUnits says that most of a unit will be needed, so it is read at once.
	wholeUnits bool
}

func (w *work) scratch() *scratch {
	if w.borrowed == nil {
		w.borrowed = scratchPool.Get().(*scratch)
		w.borrowed.spent, w.borrowed.owed = 0, 0
	}
	return w.borrowed
}

func (w *work) release() {
	if w.borrowed != nil {
		scratchPool.Put(w.borrowed)
		w.borrowed = nil
	}
}

// readAhead is how much to fetch for a read of unknown length. Windows take
// more on their own when reads follow each other.
const readAhead = 1 << 10
