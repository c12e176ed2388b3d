package luajit

import "golang.org/x/arch/arm64/arm64asm"

// An arm64Step is one instruction in the course of being applied. arm64asm does
// not export most immediates, so those come from the encoding.
type arm64Step struct {
	*walk
	*state
	arm64asm.Inst
	pc uint64
}

func stepARM64(w *walk, s *state, code []byte, pc uint64) (int, flow) {
	inst, err := arm64asm.Decode(code)
	if err != nil {
		return 0, flow{}
	}
	step := arm64Step{walk: w, state: s, Inst: inst, pc: pc}
	return 4, step.apply()
}

// bits returns a field of the encoding.
func (s *arm64Step) bits(low, count uint) int64 { return int64(s.Enc >> low & (1<<count - 1)) }

func (s *arm64Step) signedBits(low, count uint) int64 {
	return int64(int32(s.Enc<<(32-low-count)) >> (32 - count))
}

func (s *arm64Step) apply() flow {
	args := s.Args
	switch s.Op {
	case arm64asm.RET, arm64asm.BRK:
		return flow{kind: stop}
	case arm64asm.B:
		if _, conditional := args[0].(arm64asm.Cond); conditional {
			return flow{kind: branch, target: s.read(args[1])}
		}
		return flow{kind: jump, target: s.read(args[0])}
	case arm64asm.BR:
		return flow{kind: jump, target: s.read(args[0])}
	case arm64asm.BL, arm64asm.BLR:
		return flow{kind: call, target: s.read(args[0])}
	case arm64asm.CBZ, arm64asm.CBNZ:
		return flow{kind: branch, target: s.read(args[1])}
	case arm64asm.TBZ, arm64asm.TBNZ:
		return flow{kind: branch, target: s.read(args[2])}
	case arm64asm.CMP, arm64asm.CMN, arm64asm.TST, arm64asm.CCMP, arm64asm.CCMN:
	case arm64asm.MOV:
		s.write(args[0], s.read(args[1]))
	case arm64asm.ADD:
		s.write(args[0], s.read(args[1]).plus(s.addend()))
	case arm64asm.SUB:
		s.write(args[0], s.read(args[1]).plus(s.addend().times(-1)))
	default:
		if !s.applyMemory() {
			s.write(args[0], value{})
		}
	}
	return flow{}
}

// addend returns the last operand of an addition or subtraction.
func (s *arm64Step) addend() value {
	switch s.Args[2].(type) {
	case arm64asm.ImmShift:
		return constant(s.bits(10, 12) << (12 * s.bits(22, 1)))
	case arm64asm.RegExtshiftAmount:
		if plain := s.bits(21, 3) == 0 && s.bits(10, 6) == 0; plain && s.bits(16, 5) != 31 {
			return s.registers[s.bits(16, 5)]
		}
	}
	return value{}
}

// applyMemory reports whether the instruction is a load or store.
func (s *arm64Step) applyMemory() bool {
	registers, place := s.Args[:1], s.Args[1]
	if s.Op == arm64asm.LDP || s.Op == arm64asm.STP {
		registers, place = s.Args[:2], s.Args[2]
	}
	size, vector := 1<<s.bits(30, 2), s.bits(26, 1) == 1
	if len(registers) == 2 {
		size = 4 << s.bits(31, 1)
	}
	base := &s.registers[s.bits(5, 5)]
	addr := base.plus(value{})
	switch place := place.(type) {
	case arm64asm.MemImmediate:
		moved := base.plus(constant(s.displacement(len(registers), size)))
		addr = moved
		if place.Mode == arm64asm.AddrPostIndex {
			addr = *base
		}
		if place.Mode != arm64asm.AddrOffset {
			*base = moved
		}
	case arm64asm.MemExtend:
		if place.ShiftMustBeZero || place.Amount == 0 {
			addr = base.plus(s.read(place.Index))
		}
	default:
		return false
	}
	for _, r := range registers {
		switch isLoad := s.bits(22, 1) == 1 || len(registers) == 1 && s.bits(23, 1) == 1; {
		case vector: // whose sizes are encoded otherwise, and which hold no pointer that we follow
		case isLoad:
			s.write(r, s.load(s.state, addr, size))
		default:
			s.store(s.state, addr, size, s.read(r))
		}
		addr = addr.plus(constant(int64(size)))
	}
	return true
}

func (s *arm64Step) displacement(registers, size int) int64 {
	switch {
	case registers == 2 && s.bits(26, 1) == 1:
		return s.signedBits(15, 7) * (4 << s.bits(30, 2))
	case registers == 2:
		return s.signedBits(15, 7) * int64(size)
	case s.bits(24, 1) == 1:
		return s.bits(10, 12) * int64(size)
	}
	return s.signedBits(12, 9)
}

// arm64Register returns the number of a general register, and its width.
func arm64Register(arg arm64asm.Arg) (number, size int) {
	r, _ := arg.(arm64asm.Reg)
	withStack, maybeStack := arg.(arm64asm.RegSP)
	switch _, plain := arg.(arm64asm.Reg); {
	case maybeStack:
		r = arm64asm.Reg(withStack)
	case !plain || r == arm64asm.WZR || r == arm64asm.XZR:
		return 0, 0
	}
	switch {
	case r <= arm64asm.WZR:
		return int(r - arm64asm.W0), 4
	case r <= arm64asm.XZR:
		return int(r - arm64asm.X0), 8
	}
	return 0, 0
}

func (s *arm64Step) read(arg arm64asm.Arg) value {
	switch arg := arg.(type) {
	case arm64asm.PCRel:
		return constant(int64(s.pc) + int64(arg))
	case arm64asm.Imm64:
		return constant(int64(arg.Imm))
	}
	if r, size := arm64Register(arg); size == 8 {
		return s.registers[r]
	}
	return value{}
}

func (s *arm64Step) write(arg arm64asm.Arg, v value) {
	switch r, size := arm64Register(arg); size {
	case 8:
		s.registers[r] = v
	case 4:
		s.registers[r] = v.narrow()
	}
}
