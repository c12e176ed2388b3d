package dwarfidx

import (
	"cmp"
	"slices"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/rangetab"
)

// A lineProgram is the outcome of running one, which units may share.
type lineProgram struct {
	table     rangetab.Table // to sequences
	sequences []sequence
	rows      []row
	samples   []sample // of every sampleStep-th row
	names     fileNames
	used      []uint16 // the files that rows refer to
	damage    error    // what cut it short
}

type programKey struct {
	offset   uint64
	addrSize uint8
}

// A lineTable is a line program with its paths, which depend on the unit.
type lineTable struct {
	*lineProgram
	files   fileTable
	joining once.Lock // guards files
	// nameless serves the code that has lines but no function.
	nameless body
}

type linesKey struct {
	program        *lineProgram
	compDir        string
	strOffsetsBase uint64 // if a name needs it
}

var noProgram = new(lineProgram)

func (u *unit) lineTable(w *work) (*lineTable, error) {
	t, err := u.lines.GetContext(w.ctx, func(t **lineTable) error {
		own, err := u.ownTree(w)
		if err != nil {
			return err
		}
		*t, err = own.lineTable(w.scratch())
		return err
	})
	if err != nil {
		return nil, err
	}
	return *t, nil
}

func (h *header) lineTable(s *scratch) (*lineTable, error) {
	if h.stmtList.class == classNone {
		return &lineTable{lineProgram: noProgram}, nil
	}
	p, err := cellOf(h.object, &h.programs, programKey{offset: h.stmtList.n, addrSize: h.addrSize}).GetContext(s.ctx, func(p *lineProgram) error {
		p.damage = p.read(s, h)
		return h.index.tolerate(p.damage)
	})
	if err != nil {
		return nil, err
	}
	key := linesKey{program: p}
	if key.compDir, err = h.text(s, h.compDir); h.index.tolerate(err) != nil {
		return nil, err
	}
	s.owed += uint64(len(key.compDir) / 16)
	if p.names.indexed {
		key.strOffsetsBase = h.strOffsetsBase
	}
	return cellOf(h.object, &h.lines, key).GetContext(s.ctx, func(t *lineTable) error {
		count := len(p.names.files)
		if err := h.index.spend(s, uint64(count), h.line, h.stmtList.n); err != nil {
			return err
		}
		t.lineProgram = p
		t.files = fileTable{fileNames: &p.names, unit: h, compDir: key.compDir, paths: make([]uint32, count), joined: make([]bool, count)}
		t.nameless.paths = t.files.paths
		for _, file := range p.used {
			if err := t.files.join(s, file); err != nil {
				return err
			}
		}
		h.index.memory.Add(meter.Slice(t.files.paths), count)
		return nil
	})
}

func (p *lineProgram) read(s *scratch, unit *header) error {
	offset := unit.stmtList.n
	e, err := unit.readExtent(&s.lines, unit.line, offset, readAhead)
	if err != nil {
		return err
	}
	data, err := unit.readWhole(s, &s.lines, unit.line, e.start, e.end-e.start, readAhead)
	if err != nil {
		return err
	}
	r := valueReader{Cursor: unit.cursor(data), format: unit.format, base: e.start}
	r.offsetSize = e.offsetSize
	if h := readLineHeader(s, &r); !r.Short() {
		if err := runLineProgram(s, unit, &h, &r); err != nil {
			return err
		}
		p.names.keep(s, unit, &h, &r)
		p.keep(s, unit.index)
	}
	if r.Short() {
		return r.failure(unit.line, offset, "a line table ends in the middle of a field")
	}
	return nil
}

func (p *lineProgram) keep(s *scratch, x *Index) {
	p.rows, p.sequences = slices.Clone(s.rows), slices.Clone(s.sequences)
	p.samples = make([]sample, (len(p.rows)+sampleStep-1)/sampleStep)
	for i := range p.samples {
		p.samples[i].offset = p.rows[i*sampleStep].offset
	}
	slices.SortFunc(p.sequences, func(a, b sequence) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.first, b.first)) })
	s.table.Reset()
	for i, q := range p.sequences {
		if i > 0 && p.sequences[i-1].start == q.start && p.sequences[i-1].end == q.end {
			p.sequences[i-1].twin = uint32(i)
		} else {
			s.table.Add(q.start, q.end, uint32(i))
		}
	}
	p.table = s.table.Table()
	// Files that the table lacks share the last place.
	seen := make([]bool, len(p.names.files)+1)
	for _, r := range p.rows {
		if place := min(int(r.value.file), len(seen)-1); !seen[place] && r.value.file != noFile {
			seen[place] = true
			p.used = append(p.used, r.value.file)
		}
	}
	x.memory.Add(p.table.Memory(), meter.Slice(p.rows), meter.Slice(p.sequences), meter.Slice(p.samples), meter.Slice(p.used))
}

// A sequence can span a whole unit. Samples of its rows stay in the processor's
// cache, where a search of the rows themselves would miss it at each step.
const sampleStep = 16

type sample = record[struct{}]

// rowsFrom returns the rows of q from shortly before addr.
func (t *lineProgram) rowsFrom(q *sequence, addr uint64) []row {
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
func (t *lineProgram) ownSequence(first uint32, declared position) *sequence {
	best := &t.sequences[first]
	distance := func(q *sequence) uint64 {
		at := t.rows[q.first].value
		d := uint64(at.line - declared.line) // huge for an earlier line
		if at.file != declared.file {
			d += 1 << 32
		}
		return d
	}
	const maxTwins = 1024
	for q, left := best, maxTwins; q.twin != 0 && left > 0; left-- {
		q = &t.sequences[q.twin]
		if distance(q) < distance(best) {
			best = q
		}
	}
	return best
}
