package pclntab

import (
	"errors"
	"iter"

	"github.com/symkit/symkit/symbolize"
)

// ResolveRanges implements [symbolize.RangeResolver].
func (t *Table) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		fail := func(start, end uint64, err error) bool {
			return start >= end || errors.Is(err, symbolize.ErrNotFound) ||
				yield(symbolize.Range{Start: start, End: end, Result: symbolize.Result{Err: err}})
		}
		x, err := t.index.GetContext(t.ctx, t.buildIndex)
		if err != nil {
			fail(start, end, err)
			return
		}
		var r symbolize.Range
		for piece := range x.ranges.Within(start, end) {
			f, err := t.function(x, piece.Value)
			if err != nil {
				f = &function{failure: err}
			}
			addr := piece.Start
			for ; addr < piece.End && addr-f.entry < uint64(f.size); addr = r.End {
				offset := uint32(addr - f.entry)
				r.Start, r.End = addr, addr+min(piece.End-addr, uint64(f.endOfRow(offset)-offset))
				r.Frames = f.appendFrames(r.Frames[:0], offset)
				if !yield(r) {
					return
				}
			}
			if !fail(addr, piece.End, f.failure) {
				return
			}
		}
	}
}

// endOfRow returns the first offset after the given one that has another row.
func (f *function) endOfRow(offset uint32) uint32 {
	same := f.at(offset)
	for offset++; offset < f.size && f.at(offset) == same; {
		offset++
	}
	return offset
}
