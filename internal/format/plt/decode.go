package plt

import (
	"bytes"
	"encoding/binary"
)

// The most bytes that a stub has.
const maxAMD64, maxRetpoline, maxARM64 = 16, 32, 24

// findAMD64 looks for the three kinds of stub. Parts in brackets are optional.
//
//	[endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip)
//	endbr64; push $index
//	mov slot(%rip), %r11; [call thunk]; jmp thunk; [push $index; jmp header]
//
// The first mov is mold's. The second kind is the lazy half of a stub in another
// section, and the third is lld's retpoline. Stubs start at multiples of 8, so
// no operand is taken for one.
func findAMD64(code []byte, addr uint64) (stubs []stub) {
	const endbr64, movR11, bnd, jmp, push = "\xf3\x0f\x1e\xfa", "\x41\xbb", "\xf2", "\xff\x25", "\x68"
	const loadR11, call, jmpNear = "\x4c\x8b\x1d", "\xe8", "\xe9"
	for start := 0; start < len(code); start += 8 {
		at := start
		// take steps over an instruction, if it has this opcode.
		take := func(opcode string, operandSize int) bool {
			end := at + len(opcode) + operandSize
			found := end <= len(code) && bytes.HasPrefix(code[at:], []byte(opcode))
			if found {
				at = end
			}
			return found
		}
		operand := func() uint32 { return binary.LittleEndian.Uint32(code[at-4:]) }
		slot := func() uint64 { return addr + uint64(at) + uint64(int32(operand())) }
		s := stub{addr: addr + uint64(start), size: maxAMD64}
		switch {
		case take(endbr64, 0) && take(push, 4):
			s.index = uint64(operand())
		case take(loadR11, 4):
			s.slot = slot()
			if take(call, 4) {
				s.size = maxRetpoline
			}
			if !take(jmpNear, 4) {
				continue
			}
			if take(push, 4) {
				take(jmpNear, 4)
			}
		default:
			take(movR11, 4)
			if !take(jmp, 4) && !take(bnd+jmp, 4) {
				continue
			}
			s.slot = slot()
		}
		stubs = append(stubs, s)
		start = (at - 1) &^ 7 // a stub may reach into the next 8 bytes
	}
	return stubs
}

// findARM64 looks for "adrp x16, page; ldr x17, [x16, #offset]", perhaps after
// "bti c". A stub ends with "br x17" and its padding: the trampoline for
// thread-local storage may follow.
func findARM64(code []byte, addr uint64) (stubs []stub) {
	const (
		adrpX16, adrpMask = 0x90000010, 0x9f00001f
		ldrX17, ldrMask   = 0xf9400211, 0xffc003ff
		btiC, brX17, nop  = 0xd503245f, 0xd61f0220, 0xd503201f
	)
	word := func(at int) uint32 { return binary.LittleEndian.Uint32(code[at:]) }
	for at := 0; at+8 <= len(code); at += 4 {
		adrp, ldr := word(at), word(at+4)
		if adrp&adrpMask != adrpX16 || ldr&ldrMask != ldrX17 {
			continue
		}
		// The signed count of pages has its high part in bits 5 to 23, and its low part in 29 and 30.
		pages := int32(adrp<<8)>>13<<2 | int32(adrp>>29&3)
		s := stub{addr: addr + uint64(at), size: 8}
		s.slot = s.addr&^0xfff + uint64(pages)<<12 + 8*uint64(ldr>>10&0xfff)
		if at >= 4 && word(at-4) == btiC {
			s.addr -= 4
		}
		branched := false
		for end := at + 8; end+4 <= min(len(code), at+maxARM64) && (!branched || word(end) == nop); end += 4 {
			branched = branched || word(end) == brX17
			s.size = addr + uint64(end) + 4 - s.addr
		}
		stubs = append(stubs, s)
	}
	return stubs
}
