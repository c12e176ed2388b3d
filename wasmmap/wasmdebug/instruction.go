package wasmdebug

import "github.com/symkit/symkit/internal/cursor"

// The opcodes that are told apart.
const (
	opNop          = 0x01
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a // the first that is no control instruction, bar try_table
	opI64Store     = 0x37
	opI64Const     = 0x42
)

// An instructions steps through a function body. It knows WebAssembly 3.0,
// threads and the legacy exceptions.
type instructions struct {
	c cursor.Cursor

	at       int    // where the current instruction starts in the body
	op       byte   // its opcode, or its prefix
	constant int64  // the operand of the latest i32.const or i64.const
	callee   uint64 // and of the latest call
}

func instructionsOf(body []byte) instructions {
	in := instructions{c: cursor.Cursor{Data: body}}
	in.list(func() { in.c.ULEB(); in.valueType() }) // locals
	return in
}

// next reads an instruction. It is false at the end of the body, and at one
// that is unknown or cut, for which failed is true.
func (in *instructions) next() bool {
	if in.c.Left() == 0 {
		return false
	}
	in.at = in.c.Pos
	in.op = in.c.U8()
	in.operands()
	return !in.failed()
}

func (in *instructions) failed() bool { return in.c.Short() }

func (in *instructions) operands() {
	switch op := uint64(in.op); {
	case op == 0x41, op == opI64Const:
		in.constant = in.c.SLEB()
	case op == opCall:
		in.callee = in.c.ULEB()
	case within(op, 0x45, 0xc4), op <= opNop, op == 0x05, op == 0x0a, op == 0x0b, op == 0x0f,
		within(op, 0x19, 0x1b), op == 0xd1, op == 0xd3, op == 0xd4:
	case within(op, 0x20, 0x26), within(op, 0x07, 0x09), op == 0x0c, op == 0x0d, op == 0x12,
		op == 0x14, op == 0x15, op == 0x18, op == 0x3f, op == 0x40, op == 0xd0, op == 0xd2, op == 0xd5, op == 0xd6:
		in.numbers(1)
	case within(op, 0x28, 0x3e): // loads and stores
		in.memoryArgument()
	case within(op, 0x02, 0x04), op == 0x06: // block, loop, if, try
		in.valueType()
	case op == opCallIndirect, op == 0x13:
		in.numbers(2)
	case op == 0x0e: // br_table
		in.list(func() { in.numbers(1) })
		in.numbers(1)
	case op == 0x1c: // select with types
		in.list(in.valueType)
	case op == 0x1f: // try_table
		in.valueType()
		in.list(func() {
			const catchAll = 2 // the kinds before it name a tag
			if in.c.U8() < catchAll {
				in.numbers(1)
			}
			in.numbers(1)
		})
	case op == 0x43:
		in.c.Skip(4)
	case op == 0x44:
		in.c.Skip(8)
	case op == 0xfb:
		in.heapOperands(in.c.ULEB())
	case op == 0xfc:
		in.bulkOperands(in.c.ULEB())
	case op == 0xfd:
		in.vectorOperands(in.c.ULEB())
	case op == 0xfe:
		in.atomicOperands(in.c.ULEB())
	default:
		in.c.Fail()
	}
}

func (in *instructions) heapOperands(op uint64) {
	switch {
	case op == 15, within(op, 26, 30):
	case op <= 1, op == 6, op == 7, within(op, 11, 14), op == 16, within(op, 20, 23):
		in.numbers(1)
	case op <= 19:
		in.numbers(2)
	case op <= 25: // br_on_cast: flags, a label and two types
		in.numbers(4)
	default:
		in.c.Fail()
	}
}

func (in *instructions) bulkOperands(op uint64) {
	switch {
	case op <= 7: // saturating conversions
	case op == 8, op == 10, op == 12, op == 14: // init and copy
		in.numbers(2)
	case op <= 17:
		in.numbers(1)
	default:
		in.c.Fail()
	}
}

func (in *instructions) vectorOperands(op uint64) {
	switch {
	case op <= 11, op == 92, op == 93:
		in.memoryArgument()
	case op <= 13: // const and shuffle
		in.c.Skip(16)
	case within(op, 21, 34): // a lane
		in.c.Skip(1)
	case within(op, 84, 91):
		in.memoryArgument()
		in.c.Skip(1)
	case op > 0x113:
		in.c.Fail()
	}
}

func (in *instructions) atomicOperands(op uint64) {
	switch {
	case op == 3: // fence
		in.c.Skip(1)
	case op <= 2, within(op, 0x10, 0x4e):
		in.memoryArgument()
	default:
		in.c.Fail()
	}
}

func within(op, first, last uint64) bool { return first <= op && op <= last }

func (in *instructions) numbers(n int) {
	for range n {
		in.c.ULEB()
	}
}

func (in *instructions) list(item func()) {
	for n := in.c.ULEB(); n > 0 && !in.failed(); n-- {
		item()
	}
}

// valueType also reads a block's type, which may be an index.
func (in *instructions) valueType() {
	const nullableRef, ref = -0x1d, -0x1c
	if t := in.c.SLEB(); t == nullableRef || t == ref {
		in.numbers(1)
	}
}

func (in *instructions) memoryArgument() {
	const namesMemory = 0x40
	if in.c.ULEB()&namesMemory != 0 {
		in.numbers(1)
	}
	in.numbers(1)
}
