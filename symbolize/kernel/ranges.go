package kernel

import (
	"context"
	"io/fs"
	"iter"
	"sort"

	"github.com/symkit/symkit/symbolize"
)

// ResolveRanges implements [symbolize.RangeResolver], for the list as it stands
// when the listing starts.
func (k *Kernel) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		s := k.current.Load()
		if s == nil {
			yield(symbolize.Range{Start: start, End: end, Result: symbolize.Result{Err: fs.ErrClosed}})
			return
		}
		n := max(sort.Search(len(s.runs), func(n int) bool { return s.runs[n].start > start })-1, 0)
		for ; n < len(s.runs) && s.runs[n].start < end; n++ {
			r := &s.runs[n]
			first, last := s.symbolsOf(n)
			below := sort.Search(last-first, func(i int) bool { return r.start+uint64(s.offsets[first+i]) > start })
			for i := first + max(below-1, 0); i < last; i++ {
				from, to := max(start, r.start+uint64(s.offsets[i])), min(end, r.end)
				if from >= to {
					break
				}
				if i+1 < last {
					to = min(to, r.start+uint64(s.offsets[i+1]))
				}
				// An alias that gives way to the next one covers nothing.
				if from < to && isCode(s.kinds[i]) && !s.listSymbol(k.ctx, i, r, from, to, yield) {
					return
				}
			}
		}
	}
}

// listSymbol yields the addresses from start up to end, all within symbol i.
// Once ctx has ended, it yields that error and ends the listing.
func (s *snapshot) listSymbol(ctx context.Context, i int, r *run, start, end uint64, yield func(symbolize.Range) bool) bool {
	upTo := func(end uint64, frames []symbolize.Frame) bool {
		piece := symbolize.Range{Start: start, End: end}
		if start = end; piece.Start == piece.End {
			return true
		}
		piece.Frames = s.complete(frames, 0, i, r)
		return yield(piece)
	}
	if d, _ := s.debug(ctx, r.owner); d.file != nil {
		for known := range symbolize.Ranges(d.under(ctx), start, end) {
			if ctx.Err() != nil {
				break
			}
			if known.Err == nil && !(upTo(known.Start, nil) && upTo(known.End, known.Frames)) {
				return false
			}
		}
	}
	if err := ctx.Err(); err != nil && start < end {
		yield(symbolize.Range{Start: start, End: end, Result: symbolize.Result{Err: err}})
		return false
	}
	return upTo(end, nil)
}
