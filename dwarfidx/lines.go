package dwarfidx

import (
	"cmp"
	"slices"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
)

// A lineTable is the outcome of a unit's line program.
type lineTable struct {
	table     rangetab.Table // to sequences
	sequences []sequence
	rows      []row
	samples   []sample // of every sampleStep-th row
	files     fileTable
	damage    error // what cut it short
	// nameless serves the code that has lines but no function.
	nameless body
}

func (u *unit) lineTable(w *work) (*lineTable, error) {
	return u.lines.Get(func(t *lineTable) error {
		own, err := u.ownTree(w)
		if err != nil {
			return err
		}
		if own.stmtList.class != classNone {
			t.damage = t.read(w.scratch(), &own.header)
		}
		t.nameless.paths = t.files.paths
		return own.index.tolerate(t.damage)
	})
}

func (t *lineTable) read(s *scratch, unit *header) error {
	offset := unit.stmtList.n
	e, err := unit.readExtent(&s.lines, unit.line, offset, readAhead)
	if err != nil {
		return err
	}
	data, err := unit.readWhole(s, &s.lines, unit.line, e.start, e.end-e.start, readAhead)
	if err != nil {
		return err
	}
	t.files.unit = unit
	if t.files.compDir, err = unit.text(s, unit.compDir); unit.index.tolerate(err) != nil {
		return err
	}
	r := valueReader{Cursor: unit.cursor(data), format: unit.format, base: e.start}
	r.offsetSize = e.offsetSize
	if h := readLineHeader(s, &r); !r.Short() {
		runLineProgram(s, unit, &h, &r)
		t.files.keep(s, &h, &r)
		if err := t.keep(s); err != nil {
			return err
		}
	}
	if r.Short() {
		return unit.line.Damage(offset, "%s", cmp.Or(r.malformed, "a line table ends in the middle of a field"))
	}
	return nil
}

func (t *lineTable) keep(s *scratch) error {
	t.rows, t.sequences = slices.Clone(s.rows), slices.Clone(s.sequences)
	t.samples = make([]sample, (len(t.rows)+sampleStep-1)/sampleStep)
	for i := range t.samples {
		t.samples[i].offset = t.rows[i*sampleStep].offset
	}
	slices.SortStableFunc(t.sequences, func(a, b sequence) int { return cmp.Compare(a.start, b.start) })
	s.table.Reset()
	for i, q := range t.sequences {
		if i > 0 && t.sequences[i-1].start == q.start && t.sequences[i-1].end == q.end {
			t.sequences[i-1].twin = uint32(i)
		} else {
			s.table.Add(q.start, q.end, uint32(i))
		}
	}
	t.table = s.table.Table()
	t.files.unit.index.memory.Add(meter.Of[tree](), meter.Of[lineTable](), t.table.Memory(), meter.Slice(t.rows), meter.Slice(t.sequences), meter.Slice(t.samples))
	last := uint16(noFile)
	for _, r := range t.rows {
		if r.value.file != last {
			last = r.value.file
			if err := t.files.join(s, last); err != nil {
				return err
			}
		}
	}
	return nil
}

// A sequence can span a whole unit. Samples of its rows stay in the processor's
// cache, where a search of the rows themselves would miss it at each step.
const sampleStep = 16

type sample = record[struct{}]

// rowsFrom returns the rows of q from shortly before addr.
func (t *lineTable) rowsFrom(q *sequence, addr uint64) []row {
	first, end := int(q.first+sampleStep-1)/sampleStep, int(q.last+sampleStep-1)/sampleStep
	i := lastUpTo(t.samples[first:end], addr-q.start)
	if i < 0 {
		return t.rows[q.first:q.last]
	}
	return t.rows[(first+i)*sampleStep : q.last]
}

// ownSequence picks among the sequences of functions that the linker folded
// into one. Name and line must come from the same function, so it takes the
// one that begins soonest after the declaration of the function we name.
func (t *lineTable) ownSequence(first uint32, declared position) *sequence {
	best := &t.sequences[first]
	distance := func(q *sequence) uint64 {
		at := t.rows[q.first].value
		d := uint64(at.line - declared.line) // huge for an earlier line
		if at.file != declared.file {
			d += 1 << 32
		}
		return d
	}
	for q := best; q.twin != 0; {
		if q = &t.sequences[q.twin]; distance(q) < distance(best) {
			best = q
		}
	}
	return best
}
