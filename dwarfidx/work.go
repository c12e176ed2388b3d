package dwarfidx

import (
	"context"
	"sync"

	"github.com/symkit/symkit/internal/budget"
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

	// These count from when the scratch was borrowed.
	ctx         context.Context
	spent       int64  // work
	owed        uint64 // work that the account has yet to be told of
	credit      uint64 // how much may be owed
	lent        int64  // memory
	lender      *budget.Account
	largestRead int64
	depth       int // of the entries whose children are being read
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// work borrows scratch only when a lookup has something to decode, which
// keeps the pool off warm paths.
type work struct {
	ctx      context.Context
	borrowed *scratch
	// wholeUnits says that most of a unit will be needed, so it is read at once.
	wholeUnits bool
}

func (w *work) scratch() *scratch {
	if w.borrowed == nil {
		w.borrowed = scratchPool.Get().(*scratch)
		w.borrowed.begin(w.ctx)
	}
	return w.borrowed
}

func (w *work) release() {
	s := w.borrowed
	if s == nil {
		return
	}
	w.borrowed = nil
	s.lender.Return(s.lent)
	s.setContext(nil)
	// The pool is on no file's account.
	const maxPooled = 32 << 20
	if s.lent < maxPooled {
		s.lender = nil
		scratchPool.Put(s)
	}
}

// begin forgets the last use, which may have been for another file.
func (s *scratch) begin(ctx context.Context) {
	s.setContext(ctx)
	s.spent, s.lent, s.largestRead, s.depth = 0, 0, 0, 0
	s.owed, s.credit = 0, 0 // so that nothing starts once the budget is gone
	s.table.Reset()
	s.rows, s.sequences, s.files = s.rows[:0], s.sequences[:0], s.files[:0]
	s.functions, s.calls, s.endless = s.functions[:0], s.calls[:0], s.endless[:0]
	s.compiled.abbrevs, s.compiled.steps = s.compiled.abbrevs[:0], s.compiled.steps[:0]
}

func (s *scratch) setContext(ctx context.Context) {
	s.ctx = ctx
	for _, w := range [...]*section.Window{&s.entries, &s.stray, &s.abbrevs, &s.lines, &s.ranges} {
		w.Context = ctx
	}
}

// readAhead is how much to fetch for a read of unknown length. Windows take
// more on their own when reads follow each other.
const readAhead = 1 << 10
