package dwarfidx

import (
	"errors"
	"iter"

	"github.com/symkit/symkit/symbolize"
)

// ResolveRanges implements [symbolize.RangeResolver]. The index keeps what it
// decodes on the way, as it does for lookups.
func (x *Index) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		w := work{ctx: x.ctx, wholeUnits: true}
		defer w.release()
		var r symbolize.Range
		for addr, last := max(start, x.code.First), min(end-1, x.code.Last); addr <= last; {
			s, err := x.locate(&w, addr)
			s.Last = min(s.Last, last)
			// Each further function would only fail in the same way.
			if err != nil && (errors.Is(err, symbolize.ErrBudget) && x.account.Spend(0) != nil || err == x.ctx.Err()) {
				s.Last = last
			}
			if err != nil {
				failed := symbolize.Range{Start: addr, End: s.Last + 1, Result: symbolize.Result{Err: err}}
				if addr = failed.End; err != symbolize.ErrNotFound && !yield(failed) {
					return
				}
			}
			for ; addr <= s.Last; addr = r.End {
				r.Frames, r.Err = x.appendFrames(&w, r.Frames[:0], &s, addr)
				if r.Start, r.End = addr, min(s.Last, lastOf(s.rows, s.rowBase), lastOf(s.runs, s.runBase))+1; !yield(r) {
					return
				}
			}
		}
	}
}
