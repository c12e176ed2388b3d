package dwarfidx

import (
	"cmp"

	"github.com/symkit/symkit/internal/section"
)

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
		{s.table.Len(), 200}, {len(s.rows), 40}, {len(s.sequences), 300}, {len(s.files), 52},
		{len(s.functions), 90}, {len(s.calls), 90}, {len(s.endless), 240}, {s.depth, 10},
		{len(s.compiled.abbrevs), 100}, {len(s.compiled.steps), 28},
	} {
		size += int64(part.count) * int64(part.each)
	}
	return size
}
