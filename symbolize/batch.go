package symbolize

import (
	"context"
	"fmt"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/parallel"
	"github.com/symkit/symkit/internal/radix"
	"github.com/symkit/symkit/internal/slab"
)

// A Result is the answer for one address of a [Batch]: frames or an error.
type Result struct {
	Frames []Frame
	Err    error
}

// A BatchResolver is a [Resolver] that can share work among many addresses.
// A wrapper forwards it by calling [Batch] on the resolver inside.
type BatchResolver interface {
	Resolver

	// ResolveBatch returns what Resolve would for each of addrs, which rise
	// strictly and must not be changed. The caller owns the results, so no
	// two may share frames. The error is for the batch as a whole, such as
	// the end of ctx. Call it through [Batch], which prepares addrs.
	ResolveBatch(ctx context.Context, addrs []uint64) ([]Result, error)
}

// Batch resolves addrs on all cores and returns the results in input order.
// Each distinct address is resolved once, and its repeats share their Frames.
//
// A miss or damage goes into its own Result. Batch itself fails, with no
// results, when ctx ends first. Its goroutines end before it returns.
func Batch(ctx context.Context, r Resolver, addrs []uint64) ([]Result, error) {
	if risesStrictly(addrs) {
		return resolveSorted(ctx, r, addrs)
	}
	distinct, places := make([]uint64, 0, len(addrs)), make([]uint32, len(addrs))
	for _, i := range radix.Order(addrs) {
		if len(distinct) == 0 || distinct[len(distinct)-1] != addrs[i] {
			distinct = append(distinct, addrs[i])
		}
		places[i] = uint32(len(distinct) - 1)
	}
	answers, err := resolveSorted(ctx, r, distinct)
	if err != nil {
		return nil, err
	}
	results := slab.Fresh[Result](len(addrs))
	parallel.Ranges(len(addrs), func(first, end int) {
		for i := first; i < end; i++ {
			results[i] = answers[places[i]]
		}
	})
	return results, nil
}

func risesStrictly(addrs []uint64) bool {
	for i := 1; i < len(addrs); i++ {
		if addrs[i-1] >= addrs[i] {
			return false
		}
	}
	return true
}

// resolveSorted guarantees one result for each address, with either frames
// or an error, whatever an outside implementation returns.
func resolveSorted(ctx context.Context, r Resolver, addrs []uint64) ([]Result, error) {
	if err := ctx.Err(); err != nil || len(addrs) == 0 {
		return nil, err
	}
	batcher, ok := r.(BatchResolver)
	if !ok {
		return resolveEach(ctx, r, addrs)
	}
	results, err := batcher.ResolveBatch(ctx, addrs)
	if err != nil {
		return nil, err
	}
	if len(results) != len(addrs) {
		return nil, fmt.Errorf("%T gave %d results for %d addresses", r, len(results), len(addrs))
	}
	for i := range results {
		if r := &results[i]; r.Err == nil && len(r.Frames) == 0 {
			r.Err = ErrNotFound
		}
	}
	return results, nil
}

// resolveEach gives each worker runs of neighbouring addresses, which tend to
// need the same tables.
func resolveEach(ctx context.Context, r Resolver, addrs []uint64) ([]Result, error) {
	results := slab.Fresh[Result](len(addrs))
	room := budget.NewAllowance(budget.Of(r))
	r = WithContext(ctx, r)
	run := min(max(len(addrs)/(4*parallel.Workers()), 1), 512)
	err := parallel.Do(ctx, (len(addrs)+run-1)/run, func() func(int) {
		var kept slab.Slab[Frame]
		return func(job int) {
			defer kept.Flush()
			for i := job * run; i < min((job+1)*run, len(addrs)) && ctx.Err() == nil; i++ {
				frames, err := r.Resolve(kept.Scratch(), addrs[i])
				switch count := len(frames) - len(kept.Scratch()); {
				case err != nil:
				case count <= 0:
					err = ErrNotFound
				default:
					err = room.Take(count)
				}
				if err != nil {
					results[i].Err = err
					continue
				}
				kept.Add(&results[i].Frames, frames)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
