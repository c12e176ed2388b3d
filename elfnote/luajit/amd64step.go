package luajit

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"
)

// The numbers of the registers that instructions use without naming them.
const (
	rax = 0
	rcx = 1
	rdx = 2
	rsp = 4
	rsi = 6
	rdi = 7
)

// An amd64Step is one instruction in the course of being applied.
type amd64Step struct {
	*walk
	*state
	x86asm.Inst
	next uint64
}

func stepAMD64(w *walk, s *state, code []byte, pc uint64) (int, flow) {
	const endbr64 = "\xf3\x0f\x1e\xfa" // which x86asm does not know
	if bytes.HasPrefix(code, []byte(endbr64)) {
		return len(endbr64), flow{}
	}
	inst, err := x86asm.Decode(code, 64)
	if err != nil {
		return 0, flow{}
	}
	step := amd64Step{walk: w, state: s, Inst: inst, next: pc + uint64(inst.Len)}
	return inst.Len, step.apply()
}

func (s *amd64Step) apply() flow {
	to, from := s.Args[0], s.Args[1]
	switch s.Op {
	case x86asm.NOP:
	case x86asm.RET, x86asm.UD2, x86asm.HLT, x86asm.INT:
		return flow{kind: stop}
	case x86asm.JMP:
		return flow{kind: jump, target: s.read(to)}
	case x86asm.CALL:
		return flow{kind: call, target: s.read(to)}
	case x86asm.MOV:
		s.write(to, s.read(from))
	case x86asm.LEA:
		mem, _ := from.(x86asm.Mem)
		s.write(to, s.address(mem))
	case x86asm.ADD:
		s.write(to, s.read(to).plus(s.read(from)))
	case x86asm.SUB:
		s.write(to, s.read(to).plus(s.read(from).times(-1)))
	case x86asm.CMP, x86asm.TEST, x86asm.BT:
		s.read(to)
		s.read(from)
	case x86asm.PUSH:
		s.registers[rsp] = s.registers[rsp].plus(constant(-8))
		s.store(s.state, s.registers[rsp], 8, s.read(to))
	case x86asm.POP:
		v := s.load(s.state, s.registers[rsp], 8)
		s.registers[rsp] = s.registers[rsp].plus(constant(8))
		s.write(to, v)
	case x86asm.MUL, x86asm.DIV, x86asm.IDIV, x86asm.CDQ, x86asm.CQO, x86asm.CDQE, x86asm.CWDE:
		s.registers[rax], s.registers[rdx] = value{}, value{}
	case x86asm.MOVSB, x86asm.MOVSD, x86asm.MOVSQ, x86asm.STOSB, x86asm.STOSD, x86asm.STOSQ:
		s.registers[rcx], s.registers[rsi], s.registers[rdi] = value{}, value{}, value{}
	case x86asm.XCHG:
		s.write(from, value{})
		s.write(to, value{})
	default:
		if _, relative := to.(x86asm.Rel); relative {
			return flow{kind: branch, target: s.read(to)}
		}
		s.read(from)
		s.write(to, value{})
	}
	return flow{}
}

// amd64Register returns the number of a general register, and its width.
func amd64Register(r x86asm.Reg) (number, size int) {
	switch {
	case r >= x86asm.RAX && r <= x86asm.R15:
		return int(r - x86asm.RAX), 8
	case r >= x86asm.EAX && r <= x86asm.R15L:
		return int(r - x86asm.EAX), 4
	case r >= x86asm.AX && r <= x86asm.R15W:
		return int(r - x86asm.AX), 2
	case r >= x86asm.AH && r <= x86asm.R15B: // after the four high bytes they count on from 4
		return int(r - x86asm.AH), 1
	case r >= x86asm.AL && r <= x86asm.BL:
		return int(r - x86asm.AL), 1
	}
	return 0, 0
}

func (s *amd64Step) read(arg x86asm.Arg) value {
	switch arg := arg.(type) {
	case x86asm.Imm:
		return constant(int64(arg))
	case x86asm.Rel:
		return constant(int64(s.next) + int64(arg))
	case x86asm.Mem:
		return s.load(s.state, s.address(arg), s.MemBytes)
	case x86asm.Reg:
		if r, size := amd64Register(arg); size == 8 {
			return s.registers[r]
		}
	}
	return value{}
}

func (s *amd64Step) write(arg x86asm.Arg, v value) {
	switch arg := arg.(type) {
	case x86asm.Mem:
		s.store(s.state, s.address(arg), s.MemBytes, v)
	case x86asm.Reg:
		switch r, size := amd64Register(arg); size {
		case 8:
			s.registers[r] = v
		case 4:
			s.registers[r] = v.narrow()
		case 2, 1:
			s.registers[r] = value{}
		}
	}
}

func (s *amd64Step) address(mem x86asm.Mem) value {
	if mem.Segment == x86asm.FS || mem.Segment == x86asm.GS {
		return value{}
	}
	addr := constant(int64(int32(mem.Disp))) // x86asm does not extend the sign
	if mem.Base != 0 {
		addr = s.read(mem.Base).plus(addr)
	}
	if mem.Index != 0 {
		addr = addr.plus(s.read(mem.Index).times(int64(mem.Scale)))
	}
	return addr
}
