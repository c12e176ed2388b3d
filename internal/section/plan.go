package section

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/parallel"
)

// A Remote is a slow reader, whose reads a [Plan] can gather.
type Remote struct {
	budget.Holder
	r    io.ReaderAt
	size int64
}

// NewRemote takes a reader that has an account.
func NewRemote(r io.ReaderAt, size int64) *Remote {
	return &Remote{Holder: budget.Hold(AccountOf(r)), r: r, size: size}
}

// ReadAt implements [io.ReaderAt].
func (r *Remote) ReadAt(p []byte, offset int64) (int, error) {
	return r.ReadAtContext(context.Background(), p, offset)
}

// ReadAtContext goes by the plan that ctx is from, if any.
func (r *Remote) ReadAtContext(ctx context.Context, p []byte, offset int64) (int, error) {
	if plan, ok := ctx.Value(r).(*Plan); ok && !plan.abandoned {
		return plan.read(p, offset)
	}
	return ReadAt(ctx, r.r, p, offset)
}

// ErrDeferred is the error of a read that will work after [Plan.Fetch].
var ErrDeferred = errors.New("the read is deferred")

// A Plan makes the reads of many lookups in rounds. The lookups run until each
// lacks bytes, the plan fetches all those at once, and the lookups run again. That
// takes as many round trips as the longest chain of reads that depend on each other.
type Plan struct {
	from      *Remote
	rounds    [][]piece // each in order of offset
	borrowed  int64
	abandoned bool // for lack of memory, so reads go straight through

	mu     sync.Mutex
	wanted []piece
}

// A piece is a range of bytes, and once it is fetched, either those or an error.
type piece struct {
	start, end int64
	data       []byte
	err        error
}

const (
	maxRequests = 64 // at a time

	// slack is fetched beyond each read, since a string that runs on would cost a round.
	slack = 1 << 10

	// A round may fetch maxWaste bytes that lie between those that it wants, to save
	// requests. Gaps of up to freeGap are no dearer than the headers of a request.
	maxWaste, maxGap, freeGap = 192 << 10, 64 << 10, 1 << 10

	// maxPiece ends a merge, so that a large round still has requests to overlap.
	maxPiece = 1 << 20
)

// Plan returns an empty plan, and the context under which reads go by it.
func (r *Remote) Plan(ctx context.Context) (*Plan, context.Context) {
	p := &Plan{from: r}
	return p, context.WithValue(ctx, r, p)
}

// Want adds bytes to the next round.
func (p *Plan) Want(offset, size int64) {
	if end := min(offset+size, p.from.size); offset < end {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.wanted = append(p.wanted, piece{start: offset, end: end})
	}
}

// read gives as much as it has, which may be all that the caller needs.
func (p *Plan) read(dst []byte, offset int64) (n int, err error) {
	var best piece
	for _, round := range p.rounds {
		if i := sort.Search(len(round), func(i int) bool { return round[i].start > offset }); i > 0 && round[i-1].end > best.end {
			best = round[i-1]
		}
	}
	if offset < best.end {
		if best.err != nil {
			return 0, best.err
		}
		n = copy(dst, best.data[offset-best.start:])
	}
	switch {
	case n == len(dst):
		return n, nil
	case offset+int64(n) >= p.from.size:
		return n, io.EOF
	}
	p.Want(offset, int64(len(dst))+slack)
	return n, ErrDeferred
}

// Fetch makes a round, and must not run beside reads. A request that fails gives
// its error to the reads of its bytes.
func (p *Plan) Fetch(ctx context.Context) {
	round := merge(p.wanted)
	p.wanted = nil
	var size int64
	for _, each := range round {
		size += each.end - each.start
	}
	if len(round) == 0 || budget.Of(p.from).Spare().Borrow(size) != nil {
		p.abandoned = true
		return
	}
	p.borrowed += size
	p.rounds = append(p.rounds, round)
	var next atomic.Int64
	parallel.Run(min(len(round), maxRequests), func() {
		for i := next.Add(1) - 1; i < int64(len(round)); i = next.Add(1) - 1 {
			each := &round[i]
			each.data = make([]byte, each.end-each.start)
			each.err = p.from.readWhole(ctx, each.data, each.start)
		}
	})
}

// readWhole makes one request, where [ReadAt] would make several in a row to look
// at the context between them.
func (r *Remote) readWhole(ctx context.Context, p []byte, offset int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if budget.Of(origin(r.r)) == nil { // so it takes no context
		ctx = context.Background()
	}
	_, err := ReadAt(ctx, r.r, p, offset)
	return err
}

// Close gives the plan's memory back to the account.
func (p *Plan) Close() { budget.Of(p.from).Spare().Return(p.borrowed) }

// merge joins the pieces that overlap, and then closes the smallest gaps.
func merge(wanted []piece) []piece {
	slices.SortFunc(wanted, func(a, b piece) int { return cmp.Compare(a.start, b.start) })
	wanted = join(wanted, freeGap)
	var gaps []int64
	for i := 1; i < len(wanted); i++ {
		gaps = append(gaps, wanted[i].start-wanted[i-1].end)
	}
	slices.Sort(gaps)
	var widest, waste int64
	for i, gap := range gaps {
		if waste += gap; gap > maxGap || waste > maxWaste {
			break
		}
		if i+1 == len(gaps) || gaps[i+1] != gap { // equal ones are closed all or none
			widest = gap
		}
	}
	return join(wanted, widest)
}

// join closes the gaps of up to so many bytes between sorted pieces. Each lies
// wholly within the last of the result that starts by its start.
func join(pieces []piece, gap int64) []piece {
	joined := pieces[:0]
	for _, next := range pieces {
		if len(joined) > 0 {
			last := &joined[len(joined)-1]
			if next.start < last.end || next.start-last.end <= gap && next.end-last.start <= maxPiece {
				last.end = max(last.end, next.end)
				continue
			}
		}
		joined = append(joined, next)
	}
	return joined
}
