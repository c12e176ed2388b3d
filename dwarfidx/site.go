package dwarfidx

import (
	"cmp"
	"slices"

	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// A site is a span of addresses that one function and one sequence describe.
// Its rows and runs are never empty, and start at or before the span.
type site struct {
	rangetab.Span
	body             *body
	rows             []row
	runs             []run
	rowBase, runBase uint64
	among            *functionTable // that has the function, if there is one
}

var (
	noRows = []row{{value: nowhere}}
	noRuns = []run{{}}
)

// locate finds the site around addr, decoding whatever that takes.
func (x *Index) locate(w *work, addr uint64) (site, error) {
	s := site{Span: x.code}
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
func (u *unit) locate(w *work, addr uint64, s *site) error {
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

	s.body, s.among = &lines.nameless, nil
	if function != rangetab.None {
		s.among = functions
		if s.body, err = u.body(w, functions, lines, function); err != nil {
			return err
		}
	} else if place == rangetab.None {
		return cmp.Or(functions.damage, lines.damage, symbolize.ErrNotFound)
	}

	s.rows, s.rowBase = noRows, 0
	if place != rangetab.None {
		q := lines.ownSequence(place, s.body.declared)
		s.rows, s.rowBase = lines.rowsFrom(q, s.First), q.start
	}
	switch b := s.body; {
	case b.runs == nil:
		s.runs, s.runBase = noRuns, 0
	case addr < b.base:
		s.runs, s.runBase, s.Last = noRuns, 0, min(s.Last, b.base-1)
	default:
		s.runs, s.runBase, s.First = b.runs, b.base, max(s.First, b.base)
	}
	return nil
}

// advance drops the rows and runs that end by addr, which is within s.
func (s *site) advance(addr uint64) {
	s.rows, s.runs = from(s.rows, addr-s.rowBase), from(s.runs, addr-s.runBase)
}

// appendFrames serves addresses in rising order.
func (x *Index) appendFrames(w *work, dst []symbolize.Frame, s *site, addr uint64) ([]symbolize.Frame, error) {
	s.advance(addr)
	b, at, within := s.body, s.rows[0].value, s.runs[0].value
	paths, entry := x.glossary.paths.all(), x.glossary.labels.all()[b.label].entry
	for frames := dst; ; {
		number, c := b.label, (*call)(nil)
		if within != 0 {
			var err error
			c = &b.calls[within-1]
			if number, err = s.among.nameCall(w, c); err != nil {
				return dst, err
			}
		}
		// Filling the frame in place is much faster than copying one there.
		frames = slices.Grow(frames, 1)[:len(frames)+1]
		f, l := &frames[len(frames)-1], &x.glossary.labels.all()[number]
		f.File, f.Line, f.Column = paths[pathOf(b.paths, at.file)], lineNumber(at.line), int(at.column)
		f.Function, f.StartLine, f.Entry, f.Inlined, f.Source = l.name, l.line, entry, c != nil, Source
		if c == nil {
			return frames, nil
		}
		at, within = c.from, c.caller
	}
}
