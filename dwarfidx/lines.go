package dwarfidx

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
)

// A lineProgram is an index of one, which units may share. Rows would take more
// memory than the program itself, and few are ever needed. So it keeps the state of
// the machine every few hundred bytes, and a lookup runs the program from there.
type lineProgram struct {
	machine     lineMachine    // before the first opcode
	start       uint64         // of the bytes that positions count from
	table       rangetab.Table // to sequences
	sequences   []sequence
	checkpoints []checkpoint
	names       fileNames
	damage      error // what cut it short
}

// A sequence is a run of rows for contiguous code.
type sequence struct {
	start, end  uint64
	first, last uint32 // it has checkpoints[first:last]
	stop        uint32 // the position after its last row
	twin        uint32 // another sequence with the same start, if not 0
}

// A row is the source position of the code from offset, counted from the
// start of its sequence, up to the next row.
type row = record[position]

// A checkpoint is a row, and the position in the program just after it. All rows up
// to the next checkpoint lie within maxRun bytes from there.
type checkpoint = record[resumePoint]

type resumePoint struct {
	at  position
	pos uint32
}

type programKey struct {
	offset   uint64
	addrSize uint8
}

// A lineTable is a line program with its paths, which depend on the unit.
type lineTable struct {
	*lineProgram
	files fileTable
}

type linesKey struct {
	program        *lineProgram
	compDir        string
	strOffsetsBase uint64 // if a name needs it
}

var noLines = &lineTable{lineProgram: new(lineProgram), files: fileTable{fileNames: new(fileNames)}}

func (u *unit) lineTable(w *work) (*lineTable, error) {
	t, err := u.lines.GetContext(w.ctx, func(t **lineTable) error {
		own, err := u.open(w)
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
		return noLines, nil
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
		t.files = fileTable{fileNames: &p.names, unit: h, compDir: key.compDir, paths: make([]atomic.Uint32, count)}
		h.index.memory.Add(meter.Slice(t.files.paths))
		return nil
	})
}

func (p *lineProgram) read(s *scratch, unit *header) error {
	offset := unit.stmtList.n
	e, err := unit.readLength(&s.lines, unit.line, offset, readAhead)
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
		p.start, p.machine.operandsByCode = e.start, string(h.operandsByCode)
		if p.machine.opcodeTable, err = unit.opcodeTable(s, h.opcodeParameters); err != nil {
			return err
		}
		indexer := lineIndexer{lineMachine: p.machine, scratch: s, unit: unit, header: &h, r: &r}
		if err := indexer.indexProgram(); err != nil {
			return err
		}
		if err := indexer.dropDiscarded(); err != nil {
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

// opcodeTable returns the table for some parameters, of which a file has one or two.
func (h *header) opcodeTable(s *scratch, p opcodeParameters) (*opcodeTable, error) {
	if p == usualParameters {
		return usualTable(), nil
	}
	return cellOf(h.object, &h.opcodeTables, p).GetContext(s.ctx, func(t *opcodeTable) error {
		t.build(p)
		s.owed += uint64(meter.Of[opcodeTable]() / 16)
		return nil
	})
}

func (p *lineProgram) keep(s *scratch, x *Index) {
	p.checkpoints, p.sequences = slices.Clone(s.checkpoints), slices.Clone(s.sequences)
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
	x.memory.Add(p.table.Memory(), meter.Slice(p.checkpoints), meter.Slice(p.sequences), len(p.machine.operandsByCode))
}

// A lineIndexer runs a whole program, and fills the scratch sequences and
// checkpoints with its live code.
type lineIndexer struct {
	lineMachine
	*scratch
	unit   *header
	header *lineHeader
	r      *valueReader

	dead    bool     // within discarded code
	isBelow bool     // and that started below the live code
	isOpen  bool     // whether a sequence has begun
	current sequence // whose end is still that of its last row
}

// indexProgram keeps what came before a fault, which leaves r short.
func (x *lineIndexer) indexProgram() error {
	x.checkpoints, x.sequences = x.checkpoints[:0], x.sequences[:0]
	x.discardedEnds = x.discardedEnds[:0]
	x.reset()
	const stride = 16 << 10 // between two words with the budget
	for settled := x.r.Pos; x.r.Left() > 0; {
		isRow, extended := x.step(&x.r.Cursor)
		switch {
		case isRow && x.dead:
			x.runCommon(&x.r.Cursor, x.r.Pos+maxRun, &x.registers)
		case isRow:
			x.addRows()
		case len(extended) > 0:
			x.runExtended(extended)
		}
		if x.r.Pos-settled > stride {
			if err := x.unit.index.settle(x.scratch, x.unit.line, x.unit.stmtList.n); err != nil {
				return err
			}
			settled = x.r.Pos
		}
	}
	x.close(x.current.end)
	x.owed += 4 * uint64(len(x.sequences)) // for sorting them
	return nil
}

func (x *lineIndexer) reset() {
	x.addr, x.at, x.dead = 0, position{line: 1, file: 1}, !x.unit.isLive(0)
	x.isBelow = false
}

// addRows takes the row that the machine is at, and the usual ones after it.
func (x *lineIndexer) addRows() {
	q := &x.current
	if offset := x.addr - q.start; !x.isOpen || offset < q.end-q.start || offset > math.MaxUint32 { // addresses may go backwards within a sequence
		x.close(q.end)
		*q, x.isOpen = sequence{start: x.addr, first: uint32(len(x.checkpoints))}, true
	}
	if n := len(x.checkpoints); n == int(q.first) || x.r.Pos >= int(x.checkpoints[n-1].value.pos)+maxRun {
		x.checkpoints = append(x.checkpoints, checkpoint{offset: uint32(x.addr - q.start), value: resumePoint{x.at, uint32(x.r.Pos)}})
	}
	if x.addr-q.start < math.MaxUint32-maxRunAdvance && x.addr < math.MaxUint64-maxRunAdvance {
		x.runCommon(&x.r.Cursor, int(x.checkpoints[len(x.checkpoints)-1].value.pos)+maxRun, &x.registers)
	}
	q.end, q.stop = x.addr, uint32(x.r.Pos)
}

func (x *lineIndexer) runExtended(operands []byte) {
	c := x.unit.cursor(operands[1:])
	switch operands[0] {
	case opEndSequence:
		if x.isBelow {
			x.unit.index.noteDiscarded(x.scratch, x.addr)
		}
		x.close(x.addr)
		x.reset()
	case opSetAddress:
		x.addr = c.Uint(min(c.Left(), 8))
		if x.isOpen && x.unit.isLive(x.addr-1) { // gcc, writing the table itself, sets even the address after the code
			break
		}
		x.dead = !x.unit.isLive(x.addr)
		if x.isBelow && !x.dead { // the same section may go on, at a greater offset
			x.unit.index.noteDiscarded(x.scratch, x.addr)
		}
		x.isBelow = x.addr < x.unit.index.code.First
		if x.dead {
			x.close(x.current.end)
		}
	case opDefineFile:
		if x.r.version < 5 && c.CString() != nil && len(x.files) < x.header.dirs+maxEntries {
			name := x.r.offset() - uint64(len(c.Data))
			x.files = append(x.files, newFileEntry(value{n: name, class: classInlineString}, c.ULEB()))
			x.header.namesEnd = max(x.header.namesEnd, x.r.Pos)
		}
	}
}

func (x *lineIndexer) close(end uint64) {
	if q := x.current; x.isOpen && end > q.start {
		q.end, q.last = q.start+min(end-q.start, math.MaxUint32), uint32(len(x.checkpoints))
		x.sequences = append(x.sequences, q)
	}
	x.isOpen = false
}

// rowsAt returns the rows of q from the checkpoint before addr up to the next, and
// narrows span to their addresses. They are valid until the next call with s.
func (t *lineTable) rowsAt(s *scratch, q *sequence, addr uint64, span *rangetab.Span) ([]row, error) {
	checkpoints := t.checkpoints[q.first:q.last]
	checkpoints = checkpoints[lastUpTo(checkpoints, addr-q.start):]
	from := &checkpoints[0]
	span.First, span.Last = max(span.First, q.start+uint64(from.offset)), min(span.Last, lastOf(checkpoints, q.start))
	if s.rowsOf == from { // neighbouring functions share them
		return s.rows, nil
	}
	size, ahead := uint64(min(q.stop-from.value.pos, maxRun)), uint64(0)
	if s.readsOn {
		ahead = 16 << 10
	}
	data, err := s.lines.Read(t.files.unit.line, t.start+uint64(from.value.pos), size, ahead)
	if err != nil {
		return nil, err
	}
	s.rowsOf, s.rows = from, t.replay(s, t.files.unit.cursor(data[:size]), q, from)
	return s.rows, nil
}

// replay runs the bytes after a checkpoint. Of several rows at one address it keeps
// the last, which describes the instruction.
func (p *lineProgram) replay(s *scratch, c cursor.Cursor, q *sequence, from *checkpoint) []row {
	m := p.machine
	m.addr, m.at = q.start+uint64(from.offset), from.value.at
	rows, last := &s.rowSpace, 0
	rows[0] = row{offset: from.offset, value: m.at}
	for {
		if base := m.addr - q.start; base < math.MaxUint32-maxRunAdvance {
			previous := rows[last].offset
			for _, made := range m.runCommon(&c, maxRun, &s.registers) {
				offset := uint32(base) + uint32(made.sums)
				last += int((uint64(offset^previous) + math.MaxUint32) >> 32) // 1 if they differ, without a branch
				rows[last], previous = row{offset: offset, value: made.position()}, offset
			}
		}
		for isRow, extended := false, []byte(nil); !isRow; {
			isRow, extended = m.step(&c)
			if c.Short() {
				return rows[:last+1]
			}
			if len(extended) > 0 && extended[0] == opSetAddress {
				operand := cursor.Cursor{Data: extended[1:], BigEndian: c.BigEndian}
				m.addr = operand.Uint(min(operand.Left(), 8))
			}
		}
		offset := m.addr - q.start
		if offset < uint64(rows[last].offset) || offset > math.MaxUint32 { // the file has changed since it was indexed
			return rows[:last+1]
		}
		if uint32(offset) != rows[last].offset {
			last++
		}
		rows[last] = row{offset: uint32(offset), value: m.at}
	}
}

// hasTwinAt reports whether the linker has folded the functions of two sequences at addr.
func (p *lineProgram) hasTwinAt(addr uint64) bool {
	place := p.table.Find(addr)
	return place != rangetab.None && p.sequences[place].twin != 0
}

// ownSequence picks among the sequences of functions that the linker folded
// into one. Name and line must come from the same function, so it takes the
// one that begins soonest after the declaration of the function we name.
func (p *lineProgram) ownSequence(first uint32, declared position) *sequence {
	best := &p.sequences[first]
	distance := func(q *sequence) uint64 {
		at := p.checkpoints[q.first].value.at
		d := uint64(at.line - declared.line) // huge for an earlier line
		if at.file != declared.file {
			d += 1 << 32
		}
		return d
	}
	const maxTwins = 1024
	for q, left := best, maxTwins; q.twin != 0 && left > 0; left-- {
		q = &p.sequences[q.twin]
		if distance(q) < distance(best) {
			best = q
		}
	}
	return best
}
