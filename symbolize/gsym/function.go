package gsym

import (
	"cmp"
	"errors"
	"math"
	"sort"

	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// A function is a decoded record. It refers to strings and files by number, so
// that only those of the frames asked for are fetched.
type function struct {
	start, last uint64
	entry       uint64
	name        uint32
	rows        []row
	calls       []call
	innermost   rangetab.Table // to calls
}

// A row is the position of the code from offset up to the next row.
type row struct {
	offset uint32
	position
}

type position struct{ file, line uint32 }

// A call is an inlined call.
type call struct {
	name   uint32
	caller uint32 // an earlier call, or [rangetab.None] for the function itself
	from   position
}

// appendFrames appends the frames at addr, which fn covers. They, or the error,
// hold for the addresses up to last.
func (f *File) appendFrames(dst []symbolize.Frame, fn *function, addr uint64) (_ []symbolize.Frame, last uint64, err error) {
	same := rangetab.Span{Last: fn.last}
	within := fn.innermost.Narrow(addr, &same)
	var at position
	next := sort.Search(len(fn.rows), func(i int) bool { return uint64(fn.rows[i].offset) > addr-fn.start })
	if next > 0 {
		at = fn.rows[next-1].position
	}
	if next < len(fn.rows) {
		same.Last = min(same.Last, fn.start+uint64(fn.rows[next].offset)-1)
	}
	var deferred error
	for {
		c := call{name: fn.name}
		if within != rangetab.None {
			c = fn.calls[within]
		}
		dst = append(dst, symbolize.Frame{})
		frame := &dst[len(dst)-1]
		frame.Entry, frame.Inlined, frame.Source = fn.entry, within != rangetab.None, Source
		if at.line <= math.MaxInt32 {
			frame.Line = int(at.line)
		}
		if frame.Function, err = f.strings.StringContext(f.ctx, uint64(c.name)); err == nil || isDeferred(err, &deferred) {
			frame.File, err = f.path(at.file)
		}
		if err != nil && !isDeferred(err, &deferred) {
			return dst, same.Last, cmp.Or(deferred, err)
		}
		if !frame.Inlined {
			return dst, same.Last, deferred
		}
		at, within = c.from, c.caller
	}
}

// isDeferred reports whether a batch has put the read off, and notes that. The
// lookup then goes on to its other reads, so that all are fetched together.
func isDeferred(err error, note *error) bool {
	if !errors.Is(err, section.ErrDeferred) {
		return false
	}
	*note = err
	return true
}
