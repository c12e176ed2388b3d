package symtab

import (
	"iter"

	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// ResolveRanges implements [symbolize.RangeResolver].
func (t *Table) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		var code *rangetab.Table
		s, err := t.index()
		if err == nil {
			code, err = s.table(t.ctx, false)
		}
		if err != nil {
			yield(symbolize.Range{Start: start, End: end, Result: symbolize.Result{Err: err}})
			return
		}
		var r symbolize.Range
		for piece := range code.Within(start, end) {
			r.Start, r.End = piece.Start, piece.End
			r.Frames, r.Err = t.Resolve(r.Frames[:0], piece.Start)
			if !yield(r) {
				return
			}
		}
	}
}
