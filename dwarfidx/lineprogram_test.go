package dwarfidx

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/cursor"
)

// randomProgram is mostly usual opcodes, with operands of any length.
func randomProgram(random *rand.Rand) (program []byte) {
	for len(program) < maxRun {
		op := byte(random.IntN(1 << (3 + random.IntN(6))))
		program = append(program, op)
		switch {
		case op == opExtended:
			size := 1 + random.IntN(3)
			program = append(program, byte(1+size), opSetDiscriminator-byte(random.IntN(20)/19))
			program = append(program, make([]byte, size)...)
		case op >= opAdvancePC && op <= opSetColumn:
			program = binary.AppendUvarint(program, uint64(random.IntN(1<<random.IntN(17))))
		}
	}
	return program
}

// checkAutomaton holds both forms of the automaton to the machine's single steps.
func checkAutomaton(t *testing.T, program []byte, minLength, lineBase, lineRange, opcodeBase uint8) {
	table := new(opcodeTable)
	table.build(opcodeParameters{minLength, int8(lineBase), max(lineRange, 1), max(opcodeBase, 1), 1<<7 | 1<<10})
	operands := bytes.Repeat([]byte{1}, 255)
	operands[7-1], operands[10-1] = 0, 0
	stepped := lineMachine{opcodeTable: table, operandsByCode: string(operands), addr: 1 << 40, at: position{line: 7, file: 300, column: 9}}
	fast := stepped
	program = program[:min(len(program), maxRun)]

	var rows, inGo [maxRun]registers
	c := cursor.Cursor{Data: program}
	made := fast.runCommon(&c, maxRun, &rows)
	if n := runAutomatonInGo(table, program, 7<<32, 9<<16|300, &inGo); !slices.Equal(inGo[:n], made) {
		t.Fatalf("% x: got %x, and in Go %x", program, made, inGo[:n])
	}
	steps := cursor.Cursor{Data: program}
	for i, r := range made {
		for isRow := false; !isRow && !steps.Short(); {
			isRow, _ = stepped.step(&steps)
		}
		if 1<<40+uint64(uint32(r.sums)) != stepped.addr || r.position() != stepped.at {
			t.Fatalf("% x: row %d is %x, want %+v at %#x", program, i, r, stepped.at, stepped.addr)
		}
	}
	if c.Pos != steps.Pos || fast.addr != stepped.addr || fast.at != stepped.at {
		t.Fatalf("% x: it stops at byte %d, want %d", program, c.Pos, steps.Pos)
	}
}

func TestAutomatonAgreesWithSingleSteps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		program := randomProgram(random)[:1+random.IntN(maxRun)]
		if i%2 == 0 {
			checkAutomaton(t, program, 1, 0xfb, 14, 13)
		} else {
			checkAutomaton(t, program, uint8(random.Uint32()), uint8(random.Uint32()), uint8(random.Uint32()), uint8(random.IntN(20)))
		}
	}
}

func FuzzAutomaton(f *testing.F) {
	f.Add(randomProgram(rand.New(rand.NewPCG(3, 4))), uint8(1), uint8(0xfb), uint8(14), uint8(13))
	f.Fuzz(checkAutomaton)
}

func BenchmarkAutomaton(b *testing.B) {
	table, program := new(opcodeTable), bytes.Repeat([]byte{opSetColumn, 9, 0x4b, opAdvanceLine, 0x7a, opNegateStmt, 0x21, opCopy}, maxRun/8)
	table.build(opcodeParameters{minLength: 1, lineBase: -5, lineRange: 14, opcodeBase: 13})
	for name, run := range map[string]func(*opcodeTable, []byte, uint64, uint64, *[maxRun]registers) int{"chosen": runAutomaton, "Go": runAutomatonInGo} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(maxRun)
			for rows := new([maxRun]registers); b.Loop(); {
				run(table, program, 0, 0, rows)
			}
		})
	}
}
