// Package budget keeps the one account of memory and work for all that the
// opening of a file reaches.
//
// Sizes in a file are claims, and its tables can point at the same bytes over
// and over. So the limits follow from the bytes that are really stored, and all
// decoders draw on the same account. It travels with the reader of the file.
package budget

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"
)

// Small files get more for each byte, since what they repeat compresses to
// almost nothing.
const (
	baseMemory         = 32 << 20
	memoryPerSmallByte = 512
	memoryPerByte      = 128
	smallSize          = 1 << 20

	// maxMemory leaves room in a 32-bit address space, and in an int64 for sums.
	maxMemory = min(math.MaxInt, 1<<50)
)

// ErrExceeded is matched by the errors of an [Account].
var ErrExceeded = errors.New("the file's budget is exceeded")

// An Account is a view of the budget of one opened file. A nil one has no limit.
//
// Memory is counted in bytes. A unit of work is about the decoding of one byte,
// at most some 20 ns. Work adds up for good, so only what is done once may be
// charged: see [Account.WorkLimit] for the rest.
type Account struct {
	*ledger
	quarters int64 // of the limits that this view may use
}

type ledger struct {
	stored                 atomic.Int64
	chosen                 int64 // the caller's limit on memory, or 0
	memoryLimit, workLimit atomic.Int64

	_                    [64]byte // the limits are read far more often than these change
	kept, borrowed, work atomic.Int64
}

// New returns the account of a file that has so many bytes stored. If memory is
// positive, it is the limit in place of the one that follows from them.
func New(stored, memory int64) *Account {
	a := &Account{ledger: &ledger{chosen: min(memory, maxMemory)}, quarters: 4}
	a.Grant(stored)
	return a
}

// Grant adds the bytes of another file that the opening has reached. A negative
// number takes them back.
func (a *Account) Grant(stored int64) {
	if a == nil {
		return
	}
	a.stored.Add(max(-1<<40, min(stored, 1<<40)))
	// The last of several callers must leave the limits of the latest total.
	for total := int64(-1); total != a.stored.Load(); {
		total = a.stored.Load()
		small := min(total, smallSize)
		memory := baseMemory + memoryPerSmallByte*small + memoryPerByte*min(total-small, 1<<42)
		work := memory / 2
		if a.chosen > 0 {
			memory = a.chosen
			work = min(max(work, memory/2), 8*memory)
		}
		a.memoryLimit.Store(min(memory, maxMemory))
		a.workLimit.Store(work)
	}
}

// Bulk returns the view for tables of lines, which leaves a quarter of the budget
// to the tables of names that a chain falls back on.
func (a *Account) Bulk() *Account { return a.view(3) }

// Spare returns the view for what only speeds lookups up, which must not crowd
// out what they need.
func (a *Account) Spare() *Account { return a.view(2) }

func (a *Account) view(quarters int64) *Account {
	if a == nil {
		return nil
	}
	return &Account{ledger: a.ledger, quarters: quarters}
}

// MemoryLimit returns the most bytes that may be held.
func (a *Account) MemoryLimit() int64 {
	if a == nil {
		return maxMemory
	}
	return a.memoryLimit.Load() * a.quarters / 4
}

// WorkLimit returns the most work that may be done. A task that a caller can
// repeat, such as writing an index, counts its own work against it.
func (a *Account) WorkLimit() int64 {
	if a == nil {
		return math.MaxInt64
	}
	return a.workLimit.Load() * a.quarters / 4
}

// Keep counts bytes that stay with the file, or with a negative number, that go.
func (a *Account) Keep(bytes int64) {
	if a != nil {
		a.kept.Add(bytes)
	}
}

// Fits fails unless there is room for so many more bytes.
func (a *Account) Fits(bytes int64) error {
	if a != nil && bytes > a.MemoryLimit()-a.kept.Load()-a.borrowed.Load() {
		return a.OutOfMemory()
	}
	return nil
}

// Borrow counts bytes that a task under way is about to take, if they fit. It
// gives them back with [Account.Return].
func (a *Account) Borrow(bytes int64) error {
	if a == nil {
		return nil
	}
	if err := a.Fits(bytes); err != nil {
		return err
	}
	a.borrowed.Add(bytes)
	err := a.Fits(0) // another task may have taken the same room
	if err != nil {
		a.borrowed.Add(-bytes)
	}
	return err
}

// Return undoes [Account.Borrow].
func (a *Account) Return(bytes int64) {
	if a != nil {
		a.borrowed.Add(-bytes)
	}
}

// Borrowed returns the bytes that tasks under way have.
func (a *Account) Borrowed() int64 {
	if a == nil {
		return 0
	}
	return a.borrowed.Load()
}

// Used returns the memory that is held now, and the work so far.
func (a *Account) Used() (memory, work int64) {
	return a.kept.Load() + a.borrowed.Load(), a.work.Load()
}

// Spend counts work that has been done, and fails if the budget is gone, of work
// or of memory. Work of unknown size starts with Spend(0), or it would go on at
// full cost.
func (a *Account) Spend(work int64) error {
	if a == nil {
		return nil
	}
	if work != 0 {
		a.work.Add(work)
	}
	if a.work.Load() > a.WorkLimit() {
		return a.OutOfWork()
	}
	return a.Fits(0)
}

// Afford counts work that is about to be done, unless it is too much. One wild
// claim thus leaves the budget to the rest of the file.
func (a *Account) Afford(work int64) error {
	if a != nil && work > a.WorkLimit()-a.work.Load() {
		return a.OutOfWork()
	}
	return a.Spend(work)
}

// Refund takes back work that a failed read has wasted. Without it, enough
// attempts would turn a passing failure into a lasting one.
func (a *Account) Refund(work int64) {
	if a != nil {
		a.work.Add(-work)
	}
}

// OutOfMemory returns the error for taking more than [Account.MemoryLimit].
func (a *Account) OutOfMemory() error { return excess{"memory", a.memoryLimit.Load()} }

// OutOfWork returns the error for doing more than [Account.WorkLimit].
func (a *Account) OutOfWork() error { return excess{"work", a.memoryLimit.Load()} }

type excess struct {
	resource string
	budget   int64
}

func (e excess) Error() string {
	return fmt.Sprintf("it takes more %s than the limit of the file's budget of %.1f MiB allows", e.resource, float64(e.budget)/(1<<20))
}

func (excess) Is(target error) bool { return target == ErrExceeded }

// A Holder lets [Of] find the account of the struct that embeds it. It has no
// exported name, so a public type can embed it under a private alias.
type Holder struct{ held *Account }

// Hold returns a holder of a.
func Hold(a *Account) Holder { return Holder{held: a} }

func (h Holder) heldAccount() *Account { return h.held }

// Of returns the account of a reader or resolver that embeds a [Holder], or nil.
func Of(v any) *Account {
	if h, ok := v.(interface{ heldAccount() *Account }); ok {
		return h.heldAccount()
	}
	return nil
}
