package dwarfidx

import (
	"cmp"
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

	table         rangetab.Builder
	tiler         tiler
	compiled      abbrevTable
	forms         formSizes
	abbrevSize    uint64 // of the last table, which the next probably resembles
	registers     [maxRun]registers
	rowSpace      [maxRun + 1]row
	rows          []row       // within rowSpace
	rowsOf        *checkpoint // that they follow
	checkpoints   []checkpoint
	sequences     []sequence
	files         []fileEntry
	functions     []functionHead
	unbounded     []unboundedCall
	calls         []call
	callees       []value
	scopes        []uint32
	text          []byte
	discardedEnds []uint64 // of the ranges that started below the code, and came near it

	// These count from when the scratch was borrowed.
	ctx         context.Context
	readsOn     bool   // as in work
	spent       int64  // work
	owed        uint64 // work that the account has yet to be told of
	credit      uint64 // how much may be owed
	lent        int64  // memory
	lender      *budget.Account
	largestRead int64
	strayReads  uint32
	depth       int // of the entries whose children are being read
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// work borrows scratch only when a lookup has something to decode, which
// keeps the pool off warm paths.
type work struct {
	ctx      context.Context
	borrowed *scratch
	// readsOn says that what follows an address will be needed too, so reads are long.
	readsOn bool
}

func (w *work) scratch() *scratch {
	if w.borrowed == nil {
		w.borrowed = scratchPool.Get().(*scratch)
		w.borrowed.begin(w.ctx)
		w.borrowed.readsOn = w.readsOn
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
	s.setContext(context.Background()) // so that the pool keeps no caller's alive
	s.rowsOf = nil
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
	s.spent, s.lent, s.largestRead, s.strayReads, s.depth = 0, 0, 0, 0, 0
	s.owed, s.credit = 0, 0 // so that nothing starts once the budget is gone
	s.table.Reset()
	s.checkpoints, s.sequences, s.files = s.checkpoints[:0], s.sequences[:0], s.files[:0]
	s.discardedEnds = s.discardedEnds[:0]
	s.functions, s.calls, s.unbounded = s.functions[:0], s.calls[:0], s.unbounded[:0]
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

// What steps cost beyond their bytes, in the budget's units of work.
const (
	unitWork     = 128
	functionWork = 32
	damageWork   = 32 // the making of a message
	recordWork   = 8  // a lone entry or name

	// Such a record costs its bytes only beyond this size, so that a sound file
	// can refer to it many times.
	freeRecord = 256

	// Small amounts add up to this first, or all cores would fight over the
	// account's cache line.
	settleWork = 2 << 10
)

// spend counts n units of work at offset. Now and then it settles with the
// account, and fails if the budget is gone or the context has ended. Work of
// unknown size first spends 0, or it would go on at full cost.
func (x *Index) spend(s *scratch, n uint64, in *section.Section, offset uint64) error {
	s.owed += n
	if s.owed < s.credit {
		return nil
	}
	return x.settle(s, in, offset)
}

// settle also borrows the memory that the scratch has grown by. After a failure
// each later spend comes here too.
func (x *Index) settle(s *scratch, in *section.Section, offset uint64) error {
	owed := int64(min(s.owed, section.MaxRead))
	s.owed, s.credit = 0, 0
	if err := s.ctx.Err(); err != nil {
		return err
	}
	s.spent += owed
	err := x.account.Spend(owed)
	if more := s.size() - s.lent; err == nil && more > 0 {
		if err = x.account.Borrow(more); err == nil {
			s.lent, s.lender = s.lent+more, x.account
		}
	}
	if err != nil {
		return section.Exceeded(in.Name, offset, err)
	}
	s.credit = settleWork
	return nil
}

// afford pays beforehand for decoding size bytes, of which held are read at once.
func (x *Index) afford(s *scratch, size, held uint64, in *section.Section, offset uint64) error {
	if size < settleWork {
		return x.spend(s, size, in, offset)
	}
	if held > section.MaxRead {
		return in.Damage(offset, "%d bytes in one piece exceed the limit of %d", held, section.MaxRead)
	}
	work := int64(min(size, 1<<50))
	if err := cmp.Or(x.account.Fits(2*int64(held)), x.account.Afford(work)); err != nil {
		return section.Exceeded(in.Name, offset, err)
	}
	s.spent += work
	s.largestRead = max(s.largestRead, int64(held))
	return x.settle(s, in, offset)
}

// readWhole returns size bytes that are all to be decoded, if the budget has room.
func (o *object) readWhole(s *scratch, w *section.Window, in *section.Section, offset, size, ahead uint64) ([]byte, error) {
	if err := o.index.afford(s, size, size, in, offset); err != nil {
		return nil, err
	}
	data, err := w.Read(in, offset, size, ahead)
	if err != nil {
		return nil, err
	}
	return data[:size], nil
}

// recordCost is what a lone record of n bytes costs.
func recordCost(n int) uint64 { return recordWork + uint64(max(n-freeRecord, 0)) }

// refund takes back the work that a failed read has wasted.
func (x *Index) refund(w *work) {
	if s := w.borrowed; s != nil {
		x.account.Refund(s.spent)
		s.spent = 0
	}
}

// size is the most memory that what is in the scratch will take: while its
// slices grow, and while it is sorted and copied out.
func (s *scratch) size() int64 {
	size := 2 * s.largestRead
	for _, part := range [...]struct{ count, each int }{
		{s.table.Len(), 200}, {len(s.checkpoints), 52}, {len(s.sequences), 300}, {len(s.files), 28},
		{len(s.functions), 90}, {len(s.calls), 90}, {len(s.unbounded), 240}, {s.depth, 10}, {len(s.discardedEnds), 200},
		{len(s.compiled.abbrevs), 100}, {len(s.compiled.steps), 28},
	} {
		size += int64(part.count) * int64(part.each)
	}
	return size
}
