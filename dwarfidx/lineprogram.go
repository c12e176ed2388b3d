package dwarfidx

import "math"

// A row is the source position of the code from offset, counted from the
// start of its sequence, up to the next row.
type row = record[position]

type position struct {
	line   uint32
	file   uint16
	column uint16
}

var nowhere = position{file: noFile}

// lineNumber makes a line that an int may not hold unknown.
func lineNumber(n uint32) int { return int(max(int32(n), 0)) }

// columnNumber makes a column that is too great to store unknown.
func columnNumber(n uint64) uint16 {
	if n > math.MaxUint16 {
		return 0
	}
	return uint16(n)
}

// A sequence is a run of rows for contiguous code.
type sequence struct {
	start, end  uint64
	first, last uint32 // its rows are rows[first:last]
	twin        uint32 // another sequence with the same start, if not 0
}

// specialOpcodes tabulates the steps of the one-byte opcodes, which spares a
// division for each row.
type specialOpcodes struct {
	key   [4]uint8
	steps [256]struct{ addr, line int32 }
}

func (o *specialOpcodes) prepare(h *lineHeader) {
	key := [4]uint8{h.minLength, uint8(h.lineBase), h.lineRange, h.opcodeBase}
	if key == o.key {
		return
	}
	o.key = key
	for op := int32(h.opcodeBase); op < 256; op++ {
		n := op - int32(h.opcodeBase)
		o.steps[op].addr = n / int32(h.lineRange) * int32(h.minLength)
		o.steps[op].line = n%int32(h.lineRange) + int32(h.lineBase)
	}
}

// Opcodes of line programs.
const (
	opExtended       = 0
	opCopy           = 1
	opAdvancePC      = 2
	opAdvanceLine    = 3
	opSetFile        = 4
	opSetColumn      = 5
	opNegateStmt     = 6
	opConstAddPC     = 8
	opFixedAdvancePC = 9

	opEndSequence      = 1
	opSetAddress       = 2
	opDefineFile       = 3
	opSetDiscriminator = 4
)

// runLineProgram fills s.rows and s.sequences with the live code that r
// describes. If r is short afterwards, they hold what came before the fault.
func runLineProgram(s *scratch, unit *header, h *lineHeader, r *valueReader) error {
	s.specials.prepare(h)
	s.rows, s.sequences = s.rows[:0], s.sequences[:0]
	if likely := min(r.Left()/7, 1<<18); cap(s.rows) < likely { // append would copy them five times over
		s.rows = make([]row, 0, max(likely, min(2*cap(s.rows), 1<<18)))
	}
	m := lineMachine{scratch: s, unit: unit, header: h}
	m.reset()
	const stride = 16 << 10 // between two words with the budget
	for r.Left() > 0 {
		for stop := r.Pos + min(stride, r.Left()); r.Pos < stop; {
			if m.runRows(r, stop) {
				m.runExtended(r)
			}
		}
		if r.Left() > 0 {
			if err := unit.index.settle(s, unit.line, unit.stmtList.n); err != nil {
				return err
			}
		}
	}
	m.closeAtLastRow()
	s.owed += 4 * uint64(len(s.sequences)) // for sorting them
	return nil
}

type lineMachine struct {
	*scratch
	unit   *header
	header *lineHeader

	addr uint64
	at   position
	dead bool // within discarded code

	open  bool // whether a sequence has begun
	start uint64
	first int
}

func (m *lineMachine) reset() {
	m.addr, m.at, m.dead = 0, position{line: 1, file: 1}, !m.unit.isLive(0)
}

// runRows runs up to stop or the next extended opcode, and reports whether it met one.
// It is the hottest loop of a cold lookup, so it keeps its state in locals.
func (m *lineMachine) runRows(r *valueReader, stop int) (extended bool) {
	data, pos, addr, at := r.Data, r.Pos, m.addr, m.at
	opcodeBase, steps, rows := m.header.opcodeBase, &m.specials.steps, m.rows
	for uint(pos) < uint(stop) {
		op := data[pos]
		pos++
		if op >= opcodeBase {
			addr += uint64(steps[op].addr)
			at.line += uint32(steps[op].line)
		} else if op == opSetColumn && pos < len(data) && data[pos] < 0x80 {
			at.column = uint16(data[pos])
			pos++
			continue
		} else if op == opNegateStmt {
			continue
		} else if op == opAdvanceLine && pos+1 < len(data) && data[pos]&data[pos+1] < 0x80 {
			long := uint32(data[pos] >> 7)
			step, unused := uint32(data[pos]&0x7f)|uint32(data[pos+1])<<7, (25-7*long)&31
			at.line += uint32(int32(step<<unused) >> unused)
			pos += 1 + int(long)
			continue
		} else if op == opSetFile && pos < len(data) && data[pos] < 0x80 {
			at.file = uint16(data[pos])
			pos++
			continue
		} else if op == opExtended {
			if extended = pos+2 >= len(data) || data[pos] != 2 || data[pos+1] != opSetDiscriminator; extended {
				break
			}
			pos += 3
			continue
		} else if op != opCopy {
			r.Pos = pos
			addr, at = m.runStandard(r, op, addr, at)
			pos = r.Pos
			continue
		}
		offset := addr - m.start
		if n := len(rows); m.open && offset <= math.MaxUint32 && uint32(offset) >= rows[n-1].offset {
			// Of several rows at one address, the last describes the instruction.
			if uint32(offset) == rows[n-1].offset {
				n--
			}
			rows = append(rows[:n], row{offset: uint32(offset), value: at})
		} else if !m.dead {
			m.rows = rows
			m.begin(addr, at)
			rows = m.rows
		}
	}
	r.Pos, m.addr, m.at, m.rows = pos, addr, at, rows
	return extended
}

func (m *lineMachine) runStandard(r *valueReader, op uint8, addr uint64, at position) (uint64, position) {
	switch op {
	case opAdvancePC:
		addr += r.ULEB() * uint64(m.header.minLength)
	case opAdvanceLine:
		at.line += uint32(r.SLEB())
	case opSetFile:
		at.file = fileNumber(r.ULEB())
	case opSetColumn:
		at.column = columnNumber(r.ULEB())
	case opConstAddPC:
		addr += uint64(m.specials.steps[255].addr)
	case opFixedAdvancePC:
		addr += uint64(r.U16())
	default:
		for range m.header.operandsByCode[op-1] {
			r.ULEB()
		}
	}
	return addr, at
}

func (m *lineMachine) runExtended(r *valueReader) {
	operands := r.Bytes(r.ULEB())
	if len(operands) == 0 {
		return
	}
	switch operands[0] {
	case opEndSequence:
		m.close(m.addr)
		m.reset()
	case opSetAddress:
		c := m.unit.cursor(operands[1:])
		m.addr = c.Uint(min(c.Left(), 8))
		if m.dead = !m.unit.isLive(m.addr); m.dead {
			m.closeAtLastRow()
		}
	case opDefineFile:
		if c := m.unit.cursor(operands[1:]); r.version < 5 && c.CString() != nil && len(m.files) < m.header.dirs+maxEntries {
			name := r.offset() - uint64(len(c.Data))
			m.files = append(m.files, fileEntry{name: name, dir: uint32(c.ULEB()), class: classInlineString})
			m.header.namesEnd = max(m.header.namesEnd, r.Pos)
		}
	}
}

// begin starts a sequence, also where addresses go backwards within one.
func (m *lineMachine) begin(addr uint64, at position) {
	m.closeAtLastRow()
	m.open, m.start, m.first = true, addr, len(m.rows)
	m.rows = append(m.rows, row{value: at})
}

func (m *lineMachine) closeAtLastRow() {
	if m.open {
		m.close(m.start + uint64(m.rows[len(m.rows)-1].offset))
	}
}

func (m *lineMachine) close(end uint64) {
	if m.open && end > m.start {
		end = m.start + min(end-m.start, math.MaxUint32)
		m.sequences = append(m.sequences, sequence{start: m.start, end: end, first: uint32(m.first), last: uint32(len(m.rows))})
	}
	m.open = false
}
