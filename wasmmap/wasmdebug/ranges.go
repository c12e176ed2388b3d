package wasmdebug

import (
	"errors"
	"iter"
	"slices"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// ResolveRanges implements [symbolize.RangeResolver] over module offsets. It
// takes a lookup for each byte of code, since Go's table has lines only for the
// first bytes of calls.
func (m *Module) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		open := symbolize.Range{Start: start, End: start, Result: symbolize.Result{Err: symbolize.ErrNotFound}}
		flush := func() bool { return errors.Is(open.Err, symbolize.ErrNotFound) || yield(open) }
		var next symbolize.Result
		for open.End < end {
			upTo := min(m.endOfStretch(open.End), end)
			if next.Frames, next.Err = m.Resolve(next.Frames[:0], upTo-1); !sameAnswer(open.Result, next) {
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
