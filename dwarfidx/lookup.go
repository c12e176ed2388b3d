package dwarfidx

import (
	"cmp"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/symkit/symkit/internal/addrbits"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// A codeSpan is a span of addresses that one function and one sequence describe.
// Its rows and inline ranges are never empty, and start at or before the span.
type codeSpan struct {
	rangetab.Span
	tree                *inlineTree
	files               *fileTable
	rows                []row
	inlines             []inlineRange
	rowBase, inlineBase uint64
	functions           *functionTable // that has the function, if there is one
}

var (
	nameless  = new(inlineTree) // serves the code that has lines but no function
	noRows    = []row{{value: nowhere}}
	noInlines = []inlineRange{{}}
)

// locate finds the span around addr, decoding whatever that takes.
func (x *Index) locate(w *work, addr uint64) (codeSpan, error) {
	s := codeSpan{Span: x.code}
	if addr < x.code.First || addr > x.code.Last {
		return s, symbolize.ErrNotFound
	}
	var tried *unit
	var damage error
	for _, declared := range [...]bool{false, true} {
		c, err := x.coverage(w, declared)
		if err != nil {
			return s, err
		}
		place := c.table.Narrow(addr, &s.Span)
		if place == rangetab.None {
			if tried == nil {
				damage = c.damage
			}
			continue
		}
		if u := c.units[place]; u != tried {
			tried, err = u, u.locate(w, addr, &s)
			if err == nil {
				return s, nil
			}
			if err != symbolize.ErrNotFound {
				if !symbolize.IsPermanent(err) {
					x.refund(w)
					return s, err
				}
				x.problems.Add(err)
				damage = cmp.Or(damage, err)
			}
		}
	}
	return s, cmp.Or(damage, symbolize.ErrNotFound)
}

func (x *Index) coverage(w *work, declared bool) (c *coverage, err error) {
	if declared {
		c, err = x.declaredCoverage(w)
	} else {
		c, err = x.listedCoverage(w)
	}
	if err != nil {
		x.refund(w)
	}
	return c, err
}

// locate narrows s and fills it in, if the unit describes addr.
func (u *unit) locate(w *work, addr uint64, s *codeSpan) error {
	lines, err := u.lineTable(w)
	if err != nil {
		return err
	}
	functions, err := u.functionTable(w, false)
	if err != nil {
		return err
	}
	function := functions.table.Narrow(addr, &s.Span)
	if function == rangetab.None && functions.jumped {
		if functions, err = u.functionTable(w, true); err != nil {
			return err
		}
		function = functions.table.Narrow(addr, &s.Span)
	}
	place := lines.table.Narrow(addr, &s.Span)

	s.tree, s.functions, s.files = nameless, nil, &lines.files
	if function != rangetab.None {
		s.functions = functions
		if s.tree, err = functions.tree(w, lines, function); err != nil {
			return err
		}
	} else if place == rangetab.None {
		return cmp.Or(functions.damage, lines.damage, symbolize.ErrNotFound)
	}

	s.rows, s.rowBase = noRows, 0
	if place != rangetab.None {
		q := lines.ownSequence(place, s.tree.declared)
		if s.rows, err = lines.rowsAt(w.scratch(), q, addr, &s.Span); err != nil {
			return err
		}
		s.rowBase = q.start
	}
	switch b := s.tree; {
	case b.inlines == nil:
		s.inlines, s.inlineBase = noInlines, 0
	case addr < b.base:
		s.inlines, s.inlineBase, s.Last = noInlines, 0, min(s.Last, b.base-1)
	default:
		s.inlines, s.inlineBase, s.First = b.inlines, b.base, max(s.First, b.base)
	}
	return nil
}

// advance drops the rows and inline ranges that end by addr, which is within s.
func (s *codeSpan) advance(addr uint64) {
	s.rows, s.inlines = from(s.rows, addr-s.rowBase), from(s.inlines, addr-s.inlineBase)
}

// sameUpTo returns the last address with the answer of the one that s has advanced to.
func (s *codeSpan) sameUpTo() uint64 {
	return min(s.Last, lastOf(s.rows, s.rowBase), lastOf(s.inlines, s.inlineBase))
}

// appendFrames serves addresses in rising order.
func (x *Index) appendFrames(w *work, dst []symbolize.Frame, s *codeSpan, addr uint64) ([]symbolize.Frame, error) {
	s.advance(addr)
	b, at, within := s.tree, s.rows[0].value, s.inlines[0].value
	entry := x.interned.subprograms.all()[b.subprogram].entry
	for frames := dst; ; {
		number, c := b.subprogram, (*call)(nil)
		if within != 0 {
			var err error
			c = &b.calls[within-1]
			if number, err = s.functions.nameCall(w, c); err != nil {
				return dst, err
			}
		}
		path, err := s.files.path(w, at.file)
		if err != nil {
			return dst, err
		}
		// Filling the frame in place is much faster than copying one there.
		frames = slices.Grow(frames, 1)[:len(frames)+1]
		f, l := &frames[len(frames)-1], &x.interned.subprograms.all()[number]
		f.File, f.Line, f.Column = x.interned.paths.all()[path], lineNumber(at.line), int(at.column)
		f.Function, f.StartLine, f.Entry, f.Inlined, f.Source = l.name, l.line, entry, c != nil, Source
		if c == nil {
			return frames, nil
		}
		at, within = c.from, c.caller
	}
}

// ResolveRanges implements [symbolize.RangeResolver]. The index keeps what it
// decodes on the way, as it does for lookups.
func (x *Index) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	if x.modeBit != 0 {
		return addrbits.Halfwords(x.listRanges, start, end, 1)
	}
	return x.listRanges(start, end)
}

func (x *Index) listRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		w := work{ctx: x.ctx, readsOn: true}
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
				addr = failed.End
				if err != symbolize.ErrNotFound && !yield(failed) {
					return
				}
			}
			for ; addr <= s.Last; addr = r.End {
				r.Frames, r.Err = x.appendFrames(&w, r.Frames[:0], &s, addr)
				r.Start, r.End = addr, s.sameUpTo()+1
				if !yield(r) {
					return
				}
			}
		}
	}
}

// A record is an item of a table that is sorted by offset. The functions
// below are compiled for each type of value, and so need no callback.
type record[V any] struct {
	value  V // first, since Go pads a struct that ends in an empty field
	offset uint32
}

// from returns records from the last that starts by limit, as the first does.
// It is quick if that is near the start.
func from[V any](records []record[V], limit uint64) []record[V] {
	near := 1
	for near < len(records) && uint64(records[near].offset) <= limit {
		near *= 4
	}
	return records[lastUpTo(records[:min(near, len(records))], limit):]
}

// lastOf returns the last address of the first of records, which count from base.
func lastOf[V any](records []record[V], base uint64) uint64 {
	if len(records) < 2 {
		return math.MaxUint64
	}
	return base + min(uint64(records[1].offset)-1, math.MaxUint64-base)
}

// lastUpTo returns the index of the last record that starts by limit, or -1.
func lastUpTo[V any](records []record[V], limit uint64) int {
	last := -1
	for n := len(records); n > 0; n /= 2 {
		if step := (n + 1) / 2; uint64(records[last+step].offset) <= limit {
			last += step
		}
	}
	return last
}
