package dwarfidx

import "github.com/symkit/symkit/internal/section"

// Tables can point at the same bytes over and over, making a small file cost
// its size squared. Real files are decoded about twice at most.
const (
	freeWork    = 1 << 20
	workPerByte = 16
	// Lone entries and names count only beyond this size, so that a sound
	// file can refer to them any number of times.
	freeRecord = 256
)

// spend counts n bytes at offset as decoded, and fails if the budget is gone.
// Work of unknown size first spends 0, or it would go on at full cost.
func (x *Index) spend(s *scratch, n uint64, in *section.Section, offset uint64) error {
	// Small amounts add up first, or all cores would fight over the budget's cache line.
	if s.owed += int64(min(n, section.MaxRead)); s.owed >= 2<<10 {
		x.budget.Add(-s.owed)
		s.spent, s.owed = s.spent+s.owed, 0
	}
	if x.budget.Load() < 0 {
		return in.Damage(offset, "tables overlap so much that decoding exceeds %d times their size", workPerByte)
	}
	return nil
}

// readWhole returns size bytes that are all to be decoded, if the budget has room.
func (o *object) readWhole(s *scratch, w *section.Window, in *section.Section, offset, size, ahead uint64) ([]byte, error) {
	if err := o.index.spend(s, size, in, offset); err != nil {
		return nil, err
	}
	data, err := w.Read(in, offset, size, ahead)
	if err != nil {
		return nil, err
	}
	return data[:size], nil
}

// excess is what a lone record of n bytes costs.
func excess(n int) uint64 { return uint64(max(n-freeRecord, 0)) }

// refund takes back the work that a failed read has wasted. Without it, enough
// attempts would turn a passing failure into damage.
func (x *Index) refund(w *work) {
	if s := w.borrowed; s != nil {
		x.budget.Add(s.spent)
		s.spent = 0
	}
}
