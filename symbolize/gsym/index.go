package gsym

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/parallel"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// An index is a file in the making.
//
// Workers take stretches of addresses, and each outlines the functions that
// start in its own. Strings and files are then numbered in order of address,
// which makes the bytes independent of who took what.
type index struct {
	config
	// The account is that of the file that is indexed, or nil.
	account  *budget.Account
	borrowed atomic.Int64
	work     atomic.Int64 // apart from the account's, since a file may be indexed any number of times

	mu   sync.Mutex
	next uint64        // where the next stretch starts
	turn chan struct{} // closed when the last stretch taken has been numbered

	// These belong to the worker whose turn it is.
	pool      pool
	batches   []*batch
	functions int
	problems  problems.List
}

// A batch is the encoded functions of one stretch, of which it has at least one.
type batch struct {
	starts  []uint64
	offsets []uint32 // into records
	records []byte
}

const (
	stretchSize = 128 << 10
	// noAddr is the one address that no range can hold.
	noAddr = math.MaxUint64
)

func buildIndex(ctx context.Context, r symbolize.Resolver, opts []Option) (*index, error) {
	x := &index{pool: newPool(), turn: make(chan struct{}), account: budget.Of(r)}
	close(x.turn)
	if build, ok := r.(interface{ BuildID() []byte }); ok {
		x.id = build.BuildID()
	}
	for _, opt := range opts {
		opt(&x.config)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	bound := symbolize.WithContext(ctx, r)
	// More workers than cores keep those busy while some wait for their turn.
	parallel.Run(2*parallel.Workers(), func() {
		defer x.skipTo(noAddr) // so that a panic stops the others
		o := outliner{index: x}
		for ctx.Err() == nil && x.doStretch(ctx, fail, bound, &o) {
		}
	})
	if err := context.Cause(ctx); err != nil {
		x.release()
		return nil, err
	}
	// Some damage costs only a name or a line, or is hidden by a later link's answer.
	for _, problem := range symbolize.Problems(r) {
		if symbolize.IsPermanent(problem) {
			x.problems.Add(problem)
		}
	}
	return x, nil
}

// charge counts work and more memory against the file's budget.
func (x *index) charge(work, memory int64) error {
	err := x.account.Borrow(memory)
	if err == nil {
		x.borrowed.Add(memory)
		if x.work.Add(work) > x.account.WorkLimit()/2 {
			err = x.account.OutOfWork()
		}
	}
	return section.Exceeded("index", 0, err)
}

func (x *index) release() { x.account.Return(x.borrowed.Swap(0)) }

// doStretch reports whether there was one left.
func (x *index) doStretch(ctx context.Context, fail func(error), r symbolize.Resolver, o *outliner) bool {
	start, end, before, done := x.takeStretch()
	pass := sync.OnceFunc(func() {
		<-before
		close(done)
	})
	defer pass()
	if start == end {
		return false
	}
	following, err := o.outline(ctx, r, start, end)
	x.skipTo(following)

	<-before
	var b *batch
	if err == nil {
		b, err = x.admit(o)
	}
	if err != nil {
		fail(err)
	}
	pass()
	if b != nil {
		o.encode(b)
		if err := x.charge(0, int64(meter.Slice(b.starts)+meter.Slice(b.offsets)+meter.Slice(b.records))); err != nil {
			fail(err)
		}
	}
	return true
}

func (x *index) takeStretch() (start, end uint64, before, done chan struct{}) {
	x.mu.Lock()
	defer x.mu.Unlock()
	start, before = x.next, x.turn
	x.next, x.turn = start+min(stretchSize, noAddr-start), make(chan struct{})
	return start, x.next, before, x.turn
}

// skipTo passes over whole stretches in which no function starts. Their bounds
// stay fixed, since the order of the strings depends on them.
func (x *index) skipTo(addr uint64) {
	if addr != noAddr {
		addr -= addr % stretchSize
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.next = max(x.next, addr)
}

// admit numbers what o has outlined, and returns the batch to encode it in.
func (x *index) admit(o *outliner) (*batch, error) {
	for _, problem := range o.problems {
		x.problems.Add(problem)
	}
	if len(o.functions) == 0 {
		return nil, nil
	}
	before := x.pool.memory()
	o.paths.number(x.pool.file)
	o.names.number(x.pool.name)
	if err := x.charge(0, x.pool.memory()-before); err != nil {
		return nil, err
	}
	if x.functions += len(o.functions); x.pool.size > math.MaxUint32 || x.functions > math.MaxInt32/8 {
		return nil, errTooLarge
	}
	b := new(batch)
	x.batches = append(x.batches, b)
	if x.progress != nil {
		x.progress(x.functions)
	}
	return b, nil
}
