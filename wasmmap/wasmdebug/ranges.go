package wasmdebug

import (
	"errors"
	"iter"
	"slices"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// ResolveRanges implements [symbolize.RangeResolver] over module offsets. It
// takes a lookup for each byte of code, since Go's table has lines only for the
// first bytes of calls. If those take more work than the budget allows, the rest
// is one range with [symbolize.ErrBudget].
func (m *Module) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		open := symbolize.Range{Start: start, End: start, Result: symbolize.Result{Err: symbolize.ErrNotFound}}
		flush := func() bool { return errors.Is(open.Err, symbolize.ErrNotFound) || yield(open) }
		var next symbolize.Result
		var work int64 // of this listing alone, since a caller may repeat it
		for open.End < end {
			if err := m.mayList(open.End, work); err != nil {
				if flush() {
					yield(symbolize.Range{Start: open.End, End: end, Result: symbolize.Result{Err: err}})
				}
				return
			}
			upTo := min(m.endOfStretch(open.End), end)
			next.Frames, next.Err = m.Resolve(next.Frames[:0], upTo-1)
			work += workOf(next.Frames)
			if !sameAnswer(open.Result, next) {
				if !flush() {
					return
				}
				open.Start, open.Result, next = open.End, next, open.Result
			}
			open.End = upTo
		}
		flush()
	}
}

func (m *Module) mayList(offset uint64, work int64) error {
	if account := budget.Of(m); work > account.WorkLimit() {
		return section.Exceeded("module", offset, account.OutOfWork())
	}
	return m.ctx.Err()
}

// workOf is about what it takes to find frames and to compare them with others.
func workOf(frames []symbolize.Frame) (work int64) {
	const perFrame, bytesPerWork = 4, 512
	for i := range frames {
		work += int64(perFrame + (len(frames[i].Function)+len(frames[i].File))/bytesPerWork)
	}
	return work
}

// endOfStretch returns up to where the answer at offset is sure to hold: it is
// the same all the way before the code, and all the way after it.
func (m *Module) endOfStretch(offset uint64) uint64 {
	if _, inCode := m.wasm.CodeOffset(wasmmap.ModuleOffset(offset)); inCode {
		return offset + 1
	}
	if code, ok := m.wasm.ModuleOffset(0); ok && offset < uint64(code) {
		return uint64(code)
	}
	return 1<<64 - 1
}

func sameAnswer(a, b symbolize.Result) bool {
	if a.Err == nil || b.Err == nil {
		return a.Err == nil && b.Err == nil && slices.Equal(a.Frames, b.Frames)
	}
	return a.Err.Error() == b.Err.Error() // a chain joins errors anew for each lookup
}
