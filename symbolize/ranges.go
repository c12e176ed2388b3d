package symbolize

import (
	"errors"
	"fmt"
	"iter"
)

// A Range is the addresses from Start up to but not including End, for each of
// which Resolve gives the same frames, or fails for the same reason.
type Range struct {
	Start, End uint64
	Result
}

// A RangeResolver is a [Resolver] that can list all its answers, which is what
// writing an index takes. A wrapper forwards it by calling [Ranges] on the
// resolver inside.
type RangeResolver interface {
	Resolver

	// ResolveRanges yields what Resolve would give from start up to end, in
	// rising order, without overlap, and cut to those bounds. Misses are left
	// out, and other errors are yielded with the addresses that they concern.
	// Neighbours may have equal answers.
	//
	// The frames of a range are the caller's to change, but only until it takes
	// the next. Call it through [Ranges], which ensures that start < end.
	ResolveRanges(start, end uint64) iter.Seq[Range]
}

// Ranges yields the answers of r from start up to end, as
// [RangeResolver.ResolveRanges] describes. If r is no RangeResolver, that is
// one range with an error that matches [errors.ErrUnsupported].
func Ranges(r Resolver, start, end uint64) iter.Seq[Range] {
	if start >= end {
		return func(func(Range) bool) {}
	}
	if lister, ok := r.(RangeResolver); ok {
		return lister.ResolveRanges(start, end)
	}
	return failedRange(start, end, fmt.Errorf("%T cannot list its ranges, since it is no symbolize.RangeResolver: %w", r, errors.ErrUnsupported))
}

func failedRange(start, end uint64, err error) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		if !errors.Is(err, ErrNotFound) {
			yield(Range{Start: start, End: end, Result: Result{Err: err}})
		}
	}
}

func (c links) ResolveRanges(start, end uint64) iter.Seq[Range] {
	return func(yield func(Range) bool) { c.list(start, end, yield) }
}

// list asks the later links only about what the first leaves open.
func (c links) list(start, end uint64, yield func(Range) bool) bool {
	if len(c) == 0 || start >= end {
		return true
	}
	for r := range Ranges(c[0], start, end) {
		if start < r.Start && !c[1:].list(start, r.Start, yield) {
			return false
		}
		start = r.End
		switch {
		case r.Err == nil && len(r.Frames) == 0:
			r.Err = ErrNotFound
		case r.isNamed():
			if !yield(r) {
				return false
			}
			continue
		}
		if !c[1:].complete(r, yield) {
			return false
		}
	}
	return c[1:].list(start, end, yield)
}

// complete yields a range that failed or has no name, in pieces, with what the
// links of c add to each.
func (c links) complete(open Range, yield func(Range) bool) bool {
	if hidesAnswer(open.Err) {
		return yield(open)
	}
	var own []Frame
	next := open.Start
	piece := func(end uint64, other Result) bool {
		own = append(own[:0], open.Frames...)
		r := Range{Start: next, End: end, Result: Result{Frames: own, Err: open.Err}}
		if hidesAnswer(other.Err) {
			r.Result = other
		} else {
			r.takeFrom(other)
		}
		next = end
		return r.Start == r.End || errors.Is(r.Err, ErrNotFound) || yield(r)
	}
	return c.list(open.Start, open.End, func(other Range) bool {
		return piece(other.Start, Result{Err: ErrNotFound}) && piece(other.End, other.Result)
	}) && piece(open.End, Result{Err: ErrNotFound})
}

// hidesAnswer reports whether another try might give an answer in place of err.
func hidesAnswer(err error) bool {
	return err != nil && !errors.Is(err, ErrNotFound) && !IsPermanent(err)
}

func (m *mapper) ResolveRanges(start, end uint64) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		list := func(start, end uint64) bool {
			for r := range Ranges(m.r, start, end) {
				r.Start, r.End = r.Start+m.bias, r.End+m.bias
				if r.Err == nil {
					m.edit(r.Frames)
				}
				if !yield(r) {
					return false
				}
			}
			return true
		}
		if from, to := start-m.bias, end-m.bias; from < to {
			list(from, to)
		} else if list(from, 1<<64-1) { // the addresses wrap around
			list(0, to)
		}
	}
}

// ResolveRanges reports nothing, since listing is no lookup.
func (o *observer) ResolveRanges(start, end uint64) iter.Seq[Range] {
	return Ranges(o.r, start, end)
}
