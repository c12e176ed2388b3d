package symbolize

import (
	"context"
	"errors"
	"slices"

	"github.com/symkit/symkit/internal/parallel"
)

// Chain returns a resolver that asks each of rs in turn. All must take the
// same kind of address.
//
// The first answer wins, and both misses and errors fall through. Where the
// winner's outermost frame has no name, the first later link that has one
// supplies it, unless that is of [BoundsSource]. If nothing answers, the error joins
// those that were not misses; if all were, it is the first miss that gives a reason.
//
// Its [Ranges] fall through only misses and damage. They yield any other error,
// such as a failed read, since an index would keep the lesser answer for good.
//
// To see what each link does, wrap it with [Observe]. A chain closes nothing.
func Chain(rs ...Resolver) Resolver {
	return &chain{ctx: context.Background(), links: slices.Clone(rs)}
}

type chain struct {
	ctx context.Context
	links
}

type links []Resolver

func (c *chain) Resolve(dst []Frame, addr uint64) ([]Frame, error) {
	failure := ErrNotFound
	for i, link := range c.links {
		frames, err := link.Resolve(dst, addr)
		answered := err == nil && len(frames) > len(dst)
		if answered && frames[len(frames)-1].Function != "" {
			return frames, nil
		}
		if answered {
			frames = c.links[i+1:].supplyName(frames, addr)
		}
		// What a later link has at hand is no answer for a lookup that was cut short.
		if err := c.ctx.Err(); err != nil {
			return dst, err
		}
		if answered {
			return frames, nil
		}
		failure = combine(failure, err)
	}
	return dst, failure
}

// supplyName uses the room behind frames for the other links' answers, so
// that a reused slice keeps the lookup free of allocations.
func (c links) supplyName(frames []Frame, addr uint64) []Frame {
	n := len(frames)
	for _, link := range c {
		more, err := link.Resolve(frames, addr)
		if err != nil {
			continue
		}
		frames = more[:n]
		if takeName(frames, more[n:]) {
			break
		}
	}
	return frames
}

// takeName names the outermost of frames after the outermost of other, and
// reports whether it could.
func takeName(frames, other []Frame) bool {
	if len(other) == 0 || other[len(other)-1].Function == "" || other[len(other)-1].Source == BoundsSource {
		return false
	}
	to, from := &frames[len(frames)-1], &other[len(other)-1]
	to.Function = from.Function
	if to.Entry == 0 {
		to.Entry = from.Entry
	}
	return true
}

// combine folds one more link's failure into those before it.
func combine(earlier, err error) error {
	switch {
	case err == nil || err == ErrNotFound:
		return earlier
	case earlier == ErrNotFound:
		return err
	case errors.Is(err, ErrNotFound):
		return earlier
	case errors.Is(earlier, ErrNotFound):
		return err
	}
	return errors.Join(earlier, err)
}

// ResolveBatch hands each link only what the links before it left open, so
// an expensive source stays unread when a cheap one answers everything.
func (c links) ResolveBatch(ctx context.Context, addrs []uint64) ([]Result, error) {
	if len(c) == 0 {
		return slices.Repeat([]Result{{Err: ErrNotFound}}, len(addrs)), nil
	}
	results, err := resolveSorted(ctx, c[0], addrs)
	if err != nil {
		return nil, err
	}
	if len(c) == 1 {
		return results, nil
	}
	settled := make([]bool, len(results))
	parallel.Ranges(len(results), func(first, end int) {
		for i := first; i < end; i++ {
			settled[i] = results[i].isNamed()
		}
	})
	for _, link := range c[1:] {
		var open []uint64
		var at []int
		for i, done := range settled {
			if !done {
				open, at = append(open, addrs[i]), append(at, i)
			}
		}
		if len(open) == 0 {
			break
		}
		answers, err := resolveSorted(ctx, link, open)
		if err != nil {
			return nil, err
		}
		for i, answer := range answers {
			results[at[i]].takeFrom(answer)
			settled[at[i]] = results[at[i]].isNamed()
		}
	}
	return results, nil
}

func (r *Result) isNamed() bool { return r.Err == nil && r.Frames[len(r.Frames)-1].Function != "" }

// takeFrom mends a result that failed or has no name with that of a later link.
func (r *Result) takeFrom(later Result) {
	switch {
	case r.Err == nil:
		takeName(r.Frames, later.Frames)
	case later.Err == nil:
		*r = later
	default:
		r.Err = combine(r.Err, later.Err)
	}
}
