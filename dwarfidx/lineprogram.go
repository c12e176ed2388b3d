package dwarfidx

import (
	"math"
	"sync"

	"github.com/symkit/symkit/internal/cursor"
)

// A position is a place in the source.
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

// A lineMachine runs a line program. It has two ways to do so: step takes any one
// opcode, and runCommon takes a run of the usual ones several times faster.
type lineMachine struct {
	*opcodeTable
	operandsByCode string
	addr           uint64
	at             position
}

// step runs one opcode. It reports whether that made a row, and leaves an extended
// opcode to the caller.
func (m *lineMachine) step(c *cursor.Cursor) (isRow bool, extended []byte) {
	switch op := c.U8(); {
	case c.Short():
	case op >= m.opcodeBase || op == opCopy || op == opConstAddPC:
		effect := m.byByte[op].effects[atOpcode]
		m.addr += uint64(uint32(effect.sums))
		m.at.line += uint32(effect.sums >> 32)
		return effect.fields >= oneRow, nil
	case op == opExtended:
		return false, c.Bytes(c.ULEB())
	case op == opAdvancePC:
		m.addr += c.ULEB() * uint64(m.minLength)
	case op == opAdvanceLine:
		m.at.line += uint32(c.SLEB())
	case op == opSetFile:
		m.at.file = fileNumber(c.ULEB())
	case op == opSetColumn:
		m.at.column = columnNumber(c.ULEB())
	case op == opFixedAdvancePC:
		m.addr += uint64(c.U16())
	case op != opNegateStmt:
		for range m.operandsByCode[op-1] {
			c.ULEB()
		}
	}
	return false, nil
}

// Which opcode comes next cannot be predicted, so a switch on it stalls the processor
// every few bytes. runCommon has no such branch. It is a finite automaton over the
// bytes of the program, whose every transition adds to two words of registers:
//
//	        63        48 47        32 31        16 15          0
//	sums    | line                   | address, since the start |
//	fields  | step      | bytes read | column     | file        |
//
// The step is 0, or after a row the distance to the next slot for one.
type registers struct{ sums, fields uint64 }

const oneByte, oneRow = 1 << 32, 16 << 48

func (r registers) position() position {
	return position{line: uint32(r.sums >> 32), file: uint16(r.fields), column: uint16(r.fields >> 16)}
}

// The states of the automaton say what the next byte is. It takes operands of up to
// two bytes, and gives up on any other.
const (
	atOpcode = iota
	atAdvancePC
	atAdvancePC2
	atAdvanceLine
	atAdvanceLine2
	atFile
	atFile2
	atColumn
	atColumn2
	atExtendedLength
	atShortExtended
	atLongExtended
	atIgnored2
	atIgnored
	gaveUp
)

// opcodeParameters are the fields of a line header that give opcodes their meaning.
type opcodeParameters struct {
	minLength  uint8
	lineBase   int8
	lineRange  uint8
	opcodeBase uint8
	bare       uint16 // a bit for each standard opcode that is declared without operands
}

// An opcodeTable is the automaton for some parameters. Its assembly depends on this layout.
type opcodeTable struct {
	byByte [256]transitions
	kept   [16]registers // by state: a mask that clears the step, and a field at the start of its operand
	opcodeParameters
}

// usualParameters are those of LLVM and of GNU as. All files share their table, since
// a JIT has thousands of objects that are each smaller than it.
var (
	usualParameters = opcodeParameters{minLength: 1, lineBase: -5, lineRange: 14, opcodeBase: 13, bare: 1<<1 | 1<<6 | 1<<7 | 1<<8 | 1<<10 | 1<<11}
	usualStorage    opcodeTable
	usualTable      = sync.OnceValue(func() *opcodeTable {
		usualStorage.build(usualParameters)
		return &usualStorage
	})
)

// transitions are what one byte does in each state.
type transitions struct {
	effects [gaveUp + 1]registers // to add
	// next has the next state from every state, in four bits each, so that a step waits
	// for a shift and not for a load. It starts at bit 2, and states are multiplied by 4.
	next, _ uint64
}

// build starts from the states of operands, most of which no parameter affects.
func (t *opcodeTable) build(p opcodeParameters) {
	*t = *operandTable()
	t.opcodeParameters = p
	for _, state := range [...]int{atOpcode, atAdvancePC, atAdvancePC2} {
		t.buildState(state)
	}
}

var operandTable = sync.OnceValue(func() *opcodeTable {
	t := new(opcodeTable)
	for state := range gaveUp + 1 {
		t.kept[state] = registers{sums: math.MaxUint64, fields: 1<<48 - 1}
		if state > atAdvancePC2 {
			t.buildState(state)
		}
	}
	t.kept[atFile].fields &^= 0xffff
	t.kept[atColumn].fields &^= 0xffff << 16
	return t
})

func (t *opcodeTable) buildState(state int) {
	for b := range t.byByte {
		next, effect := t.transition(state, uint8(b))
		effect.fields += oneByte
		t.byByte[b].next |= uint64(4*next) << (4 * state)
		t.byByte[b].effects[state] = effect
	}
}

func (p *opcodeParameters) transition(state int, b uint8) (next int, effect registers) {
	// For the first and the second byte of a LEB128 number.
	digits, signed := uint64(b&0x7f), uint64(int8(b<<1)>>1)
	afterFirst, afterSecond := atOpcode, atOpcode
	if b >= 0x80 {
		signed, afterFirst, afterSecond = digits, state+1, gaveUp
	}
	switch state {
	case atOpcode:
		return p.opcode(b)
	case atAdvancePC:
		return afterFirst, registers{sums: digits * uint64(p.minLength)}
	case atAdvancePC2:
		return afterSecond, registers{sums: digits << 7 * uint64(p.minLength)}
	case atAdvanceLine:
		return afterFirst, registers{sums: signed << 32}
	case atAdvanceLine2:
		return afterSecond, registers{sums: signed << 7 << 32}
	case atFile:
		return afterFirst, registers{fields: digits}
	case atFile2:
		return afterSecond, registers{fields: digits << 7}
	case atColumn:
		return afterFirst, registers{fields: digits << 16}
	case atColumn2:
		return afterSecond, registers{fields: digits << 7 << 16}
	}
	// Of extended opcodes it knows the discriminator, which no frame needs.
	switch {
	case state == atExtendedLength && b == 2:
		return atShortExtended, effect
	case state == atExtendedLength && b == 3:
		return atLongExtended, effect
	case state == atShortExtended && b == opSetDiscriminator, state == atIgnored2:
		return atIgnored, effect
	case state == atLongExtended && b == opSetDiscriminator:
		return atIgnored2, effect
	case state == atIgnored:
		return atOpcode, effect
	}
	return gaveUp, effect
}

func (p *opcodeParameters) opcode(op uint8) (next int, effect registers) {
	advance := func(op uint8) uint64 { return uint64((op-p.opcodeBase)/p.lineRange) * uint64(p.minLength) }
	switch {
	case op >= p.opcodeBase:
		line := int64((op-p.opcodeBase)%p.lineRange) + int64(p.lineBase)
		return atOpcode, registers{sums: uint64(line)<<32 | advance(op), fields: oneRow}
	case op == opCopy:
		return atOpcode, registers{fields: oneRow}
	case op == opConstAddPC:
		return atOpcode, registers{sums: advance(255)}
	case op <= opSetColumn:
		return [...]int{opExtended: atExtendedLength, opAdvancePC: atAdvancePC, opAdvanceLine: atAdvanceLine, opSetFile: atFile, opSetColumn: atColumn}[op], effect
	case op == opNegateStmt || op != opFixedAdvancePC && p.bare&(1<<op) != 0:
		return atOpcode, effect
	}
	return gaveUp, effect
}

// maxRun is the most bytes that runCommon takes, and so the most rows that it makes.
// They advance the address by less than maxRunAdvance.
const maxRun, maxRunAdvance = 256, 1 << 29

// runCommon runs c up to the position limit, or up to an opcode that it does not
// know. It returns the registers at each row, and leaves m and c at the last of them.
func (m *lineMachine) runCommon(c *cursor.Cursor, limit int, rows *[maxRun]registers) []registers {
	program := c.Data[c.Pos:max(c.Pos, min(limit, len(c.Data), c.Pos+maxRun))]
	count := runAutomaton(m.opcodeTable, program, uint64(m.at.line)<<32, uint64(m.at.column)<<16|uint64(m.at.file), rows)
	if count > 0 {
		last := rows[count-1]
		m.addr += uint64(uint32(last.sums))
		m.at = last.position()
		c.Pos += int(uint16(last.fields >> 32))
	}
	return rows[:count]
}

// runAutomatonInGo is the hottest loop of a cold lookup. It takes up to maxRun bytes.
// It stores the registers after each, and moves on to the next slot only after a row.
func runAutomatonInGo(t *opcodeTable, program []byte, sums, fields uint64, rows *[maxRun]registers) (count int) {
	state := uint64(atOpcode)
	for _, b := range program {
		from := &t.byByte[b]
		effect := from.effects[state]
		sums += effect.sums
		fields = fields&t.kept[state].fields + effect.fields
		rows[uint8(count)] = registers{sums, fields}
		count += int(fields / oneRow)
		state = from.next >> (4 * state % 64) / 4 % 16
		if state == gaveUp {
			break
		}
	}
	return count
}
