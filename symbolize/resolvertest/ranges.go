package resolvertest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/symkit/symkit/symbolize"
)

// reach is how far around an address the ranges are listed.
const reach = 64

// checkRanges passes a wrapper around a resolver that cannot list its ranges.
func (want answers) checkRanges(r symbolize.Resolver) error {
	for addr := range want {
		start, end := addr-min(addr, reach), addr+min(math.MaxUint64-addr, reach)
		if err := checkListing(r, start, end); err != nil {
			if errors.Is(err, errors.ErrUnsupported) {
				return nil
			}
			return fmt.Errorf("ResolveRanges(%#x, %#x) %w", start, end, err)
		}
		for range symbolize.Ranges(r, start, end) {
			break // the runtime panics if r goes on
		}
	}
	return nil
}

// checkListing compares the ranges with Resolve at every address.
func checkListing(r symbolize.Resolver, start, end uint64) error {
	var frames []symbolize.Frame
	agree := func(end uint64, listed symbolize.Result) (err error) {
		for ; start < end; start++ {
			frames, err = r.Resolve(frames[:0], start)
			if !slices.Equal(frames, listed.Frames) || errors.Is(err, symbolize.ErrNotFound) != errors.Is(listed.Err, symbolize.ErrNotFound) {
				return fmt.Errorf("has %+v and error %v at %#x, where Resolve gives %+v and error %v", listed.Frames, listed.Err, start, frames, err)
			}
		}
		return nil
	}
	miss := symbolize.Result{Err: symbolize.ErrNotFound}
	for listed := range symbolize.Ranges(r, start, end) {
		switch {
		case errors.Is(listed.Err, errors.ErrUnsupported):
			return listed.Err
		case listed.Start < start || listed.Start >= listed.End || listed.End > end:
			return fmt.Errorf("gave %#x to %#x, which is empty, out of order or out of bounds", listed.Start, listed.End)
		case errors.Is(listed.Err, symbolize.ErrNotFound):
			return fmt.Errorf("listed a miss at %#x", listed.Start)
		}
		if err := agree(listed.Start, miss); err != nil {
			return err
		}
		if err := agree(listed.End, listed.Result); err != nil {
			return err
		}
		spoil(listed.Frames)
	}
	return agree(end, miss)
}
