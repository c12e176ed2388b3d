package resolvertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/symkit/symkit/symbolize"
)

func (want answers) checkBatch(r symbolize.Resolver, addrs []uint64) error {
	repeated := slices.Concat(addrs, addrs)
	results, err := symbolize.Batch(context.Background(), r, repeated)
	if err != nil {
		return fmt.Errorf("the batch failed: %w", err)
	}
	if err := want.compareAll("Batch", repeated, results); err != nil {
		return err
	}
	if batcher, ok := r.(symbolize.BatchResolver); ok {
		return want.checkBatchOwnership(batcher)
	}
	return nil
}

// checkBatchOwnership changes results in place, as wrappers do. Frames shared
// within a batch show in the first round, and those shared with r in the second.
func (want answers) checkBatchOwnership(r symbolize.BatchResolver) error {
	sorted := slices.Sorted(maps.Keys(want))
	for range 2 {
		given := slices.Clone(sorted)
		results, err := symbolize.Batch(context.Background(), r, given)
		if err != nil {
			return fmt.Errorf("the batch failed: %w", err)
		}
		if !slices.Equal(given, sorted) {
			return errors.New("ResolveBatch changed its addresses")
		}
		for i, got := range results {
			if err := want.compare("after the caller changed other results, ResolveBatch", sorted[i], got); err != nil {
				return err
			}
			spoil(got.Frames[:cap(got.Frames)])
		}
	}
	return nil
}
