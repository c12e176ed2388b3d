package textio

import (
	"context"
	"errors"
	"io"

	"github.com/symkit/symkit/internal/budget"
)

// A Task is one attempt to unpack and parse a text, on the account of a file.
// Its first error sticks, so a parser only has to stop when it is told to.
type Task struct {
	ctx     context.Context
	account *budget.Account
	err     error

	pending         int64 // work that the account has not been told of
	spent, borrowed int64
}

// workPerCheck is about a millisecond.
const workPerCheck = 64 << 10

// NewTask returns a task that lasts until ctx ends or the account refuses.
func NewTask(ctx context.Context, account *budget.Account) *Task {
	return &Task{ctx: ctx, account: account}
}

// Spend reports whether so much more work may be done.
func (t *Task) Spend(work int) bool {
	t.pending += int64(work)
	return t.pending < workPerCheck || t.check()
}

func (t *Task) check() bool {
	if t.err == nil {
		t.err = t.ctx.Err()
	}
	if t.err == nil {
		t.err = t.account.Afford(t.pending)
	}
	if t.err != nil {
		t.pending = workPerCheck // so that Spend goes on failing
		return false
	}
	t.spent += t.pending
	t.pending = 0
	return true
}

// Borrow reports whether so many more bytes may be taken until the task ends.
func (t *Task) Borrow(bytes int64) bool {
	if t.err == nil {
		t.err = t.account.Borrow(bytes)
	}
	if t.err != nil {
		return t.check()
	}
	t.borrowed += bytes
	return true
}

// Err returns why the task has stopped: the error of its context, or one that
// matches [budget.ErrExceeded].
func (t *Task) Err() error { return t.err }

// Cancelled reports whether the context stopped the task.
func (t *Task) Cancelled() bool { return t.err != nil && !errors.Is(t.err, budget.ErrExceeded) }

// End gives the borrowed memory back. The work of a cancelled task is refunded,
// or enough deadlines would use the budget up.
func (t *Task) End() {
	t.account.Return(t.borrowed)
	if t.Cancelled() {
		t.account.Refund(t.spent)
	}
	t.borrowed, t.spent = 0, 0
}

// Reader returns r in pieces, which fails once the task has stopped. It charges
// for as little as copying or inflating takes.
func (t *Task) Reader(r io.Reader) io.Reader { return &taskReader{task: t, r: r} }

type taskReader struct {
	task *Task
	r    io.Reader
}

func (r *taskReader) Read(p []byte) (int, error) {
	const pieceSize, bytesPerWork = 128 << 10, 16
	if !r.task.check() {
		return 0, r.task.err
	}
	n, err := r.r.Read(p[:min(len(p), pieceSize)])
	r.task.pending += int64(n / bytesPerWork)
	return n, err
}
