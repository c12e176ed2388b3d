package gsym

import (
	"context"
	"errors"
	"math/bits"
	"slices"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// WithContext implements [symbolize.ContextResolver]. Closing either closes both.
func (f *File) WithContext(ctx context.Context) symbolize.Resolver { return &File{ctx, f.file} }

// oneByOne hides ResolveBatch, so that [symbolize.Batch] spreads lookups over the cores.
type oneByOne struct {
	holder
	symbolize.Resolver
}

func (f *File) resolveEach(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	return symbolize.Batch(ctx, oneByOne{f.holder, f.WithContext(ctx)}, addrs)
}

// planSize is how many addresses share a plan, which holds all that it fetches.
const planSize = 4096

// ResolveBatch implements [symbolize.BatchResolver]. Unless the file is in memory
// or on disk, it merges the reads of its lookups and makes up to 64 at a time.
func (f *File) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	if f.remote == nil {
		return f.resolveEach(ctx, addrs)
	}
	if len(addrs) <= planSize {
		return f.resolveInRounds(ctx, addrs)
	}
	results := make([]symbolize.Result, 0, len(addrs))
	room := budget.NewAllowance(budget.Of(f))
	for some := range slices.Chunk(addrs, planSize) {
		answers, err := f.resolveInRounds(ctx, some)
		if err != nil {
			return nil, err
		}
		for _, answer := range answers {
			if answer.Err == nil {
				if err := room.Take(len(answer.Frames)); err != nil {
					answer = symbolize.Result{Err: err}
				}
			}
			results = append(results, answer)
		}
	}
	return results, nil
}

func (f *File) resolveInRounds(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	plan, planned := f.remote.Plan(ctx)
	defer plan.Close()
	results, err := f.resolveEach(planned, addrs)
	for round := 0; err == nil; round++ {
		var open []uint64
		var at []int
		for i, r := range results {
			if errors.Is(r.Err, section.ErrDeferred) {
				open, at = append(open, addrs[i]), append(at, i)
			}
		}
		if len(open) == 0 {
			return results, nil
		}
		if round == 0 {
			f.foresee(plan, open)
		}
		plan.Fetch(ctx)
		var answers []symbolize.Result
		answers, err = f.resolveEach(planned, open)
		for i := range answers {
			results[at[i]] = answers[i]
		}
	}
	return nil, err
}

// Bounds on what the first round fetches in case it is needed.
const maxSearchLevels, maxFileTable = 6, 64 << 10

// foresee asks for bytes that lookups would ask for only in later rounds.
func (f *File) foresee(plan *section.Plan, addrs []uint64) {
	if f.files.Peek() == nil { // which the strings follow, as writers lay a file out
		plan.Want(int64(f.filesAt()), min(int64(f.stringsAt)-int64(f.filesAt())+2<<10, maxFileTable))
	}
	pages := f.pageCells()
	if f.landmarks == nil {
		f.foreseeSearch(plan, pages, 0, len(pages), min(1+bits.Len(uint(len(addrs))), maxSearchLevels))
		return
	}
	for _, addr := range addrs {
		i, _ := f.landmarkAt(addr)
		if i < 0 {
			continue
		}
		if p := pages[i].Peek(); p == nil || p.records.Peek() == nil {
			first, count := f.pageExtent(i)
			plan.Want(int64(f.offsetsAt()+4*first), int64(4*count))
		}
	}
}

// foreseeSearch asks for the pages in the first levels of the search of pageAt.
func (f *File) foreseeSearch(plan *section.Plan, pages []once.Cell[page], low, high, levels int) {
	if low == high || levels == 0 {
		return
	}
	middle := (low + high) / 2
	if pages[middle].Peek() == nil {
		first, count := f.pageExtent(middle)
		plan.Want(int64(headerSize+first*uint64(f.startSize)), int64(count)*int64(f.startSize))
	}
	f.foreseeSearch(plan, pages, low, middle, levels-1)
	f.foreseeSearch(plan, pages, middle+1, high, levels-1)
}
