package plt

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"
)

// The most bytes that a stub has.
const maxAMD64, maxARM64 = 16, 24

// findAMD64 looks for "jmp *slot(%rip)". With branch tracking a stub starts
// with endbr64, and its lazy half is "endbr64; push $place" in another section.
func findAMD64(code []byte, addr uint64) (stubs []stub) {
	const endbr64 = "\xf3\x0f\x1e\xfa" // which x86asm does not know
	marked := -1                       // where this stub starts, if before the current instruction
	for at := 0; at < len(code); {
		if bytes.HasPrefix(code[at:], []byte(endbr64)) {
			marked, at = at, at+len(endbr64)
			continue
		}
		inst, err := x86asm.Decode(code[at:], 64)
		if err != nil {
			marked, at = -1, at+1
			continue
		}
		start := at
		if marked >= 0 {
			start = marked
		}
		at += inst.Len
		switch arg := inst.Args[0].(type) {
		case x86asm.Mem:
			if inst.Op == x86asm.JMP && arg.Base == x86asm.RIP {
				stubs = append(stubs, stub{addr: addr + uint64(start), size: maxAMD64, slot: addr + uint64(at) + uint64(int32(arg.Disp))})
			}
		case x86asm.Imm:
			if inst.Op == x86asm.PUSH && marked >= 0 {
				stubs = append(stubs, stub{addr: addr + uint64(start), size: maxAMD64, place: uint64(arg)})
			}
		}
		// mold first loads the place, and has endbr64 only where the address is taken.
		if marked = -1; inst.Op == x86asm.MOV && inst.Args[0] == x86asm.R11L {
			marked = start
		}
	}
	return stubs
}

// findARM64 looks for "adrp x16, page; ldr x17, [x16, #offset]", perhaps after
// "bti c". A stub ends with "br x17" and its padding: the trampoline for
// thread-local storage may follow.
func findARM64(code []byte, addr uint64) (stubs []stub) {
	const btiC, brX17, nop = 0xd503245f, 0xd61f0220, 0xd503201f
	for at := 0; at+8 <= len(code); at += 4 {
		page, err := arm64asm.Decode(code[at:])
		if err != nil || page.Op != arm64asm.ADRP {
			continue
		}
		load, err := arm64asm.Decode(code[at+4:])
		from, ok := load.Args[1].(arm64asm.MemImmediate)
		if err != nil || load.Op != arm64asm.LDR || !ok || from.Mode != arm64asm.AddrOffset {
			continue
		}
		s := stub{addr: addr + uint64(at), size: 8}
		offset := 8 * uint64(load.Enc>>10&0xfff) // which arm64asm does not export
		s.slot = s.addr&^0xfff + uint64(page.Args[1].(arm64asm.PCRel)) + offset
		if at >= 4 && binary.LittleEndian.Uint32(code[at-4:]) == btiC {
			s.addr -= 4
		}
		for end, left := at+8, false; end+4 <= min(len(code), at+maxARM64); end += 4 {
			word := binary.LittleEndian.Uint32(code[end:])
			if left && word != nop {
				break
			}
			left, s.size = left || word == brX17, addr+uint64(end)+4-s.addr
		}
		stubs = append(stubs, s)
	}
	return stubs
}
