package dwarfidx

import (
	"iter"

	"github.com/symkit/symkit/symbolize"
)

// ResolveRanges implements [symbolize.RangeResolver]. The index keeps what it
// decodes on the way, as it does for lookups.
func (x *Index) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		var w work
		defer w.release()
		var r symbolize.Range
		for addr, last := max(start, x.code.First), min(end-1, x.code.Last); addr <= last; {
			s, err := x.locate(&w, addr)
			s.Last = min(s.Last, last)
			if err != nil {
				failed := symbolize.Range{Start: addr, End: s.Last + 1, Result: symbolize.Result{Err: err}}
				if addr = failed.End; err != symbolize.ErrNotFound && !yield(failed) {
					return
				}
			}
			for ; addr <= s.Last; addr = r.End {
				r.Frames = s.appendFrames(r.Frames[:0], addr)
				if r.Start, r.End = addr, s.nextChange(); !yield(r) {
					return
				}
			}
		}
	}
}

// nextChange returns where the row or run that s has advanced to ends.
func (s *site) nextChange() uint64 {
	last := s.Last
	if len(s.rows) > 1 {
		last = s.rowBase + min(last-s.rowBase, uint64(s.rows[1].offset)-1)
	}
	if len(s.runs) > 1 {
		last = s.runBase + min(last-s.runBase, uint64(s.runs[1].offset)-1)
	}
	return last + 1
}
