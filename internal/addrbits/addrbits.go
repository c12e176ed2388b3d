// Package addrbits knows the bits of a pointer that are no part of its address:
// the lowest, where it selects an instruction set, and the tag or signature at the top.
package addrbits

import (
	"iter"
	"math"
	"math/bits"
	"strings"

	"github.com/symkit/symkit/symbolize"
)

// HasModeBit reports whether the lowest bit of a pointer to code selects Thumb,
// MIPS16 or microMIPS on a processor.
func HasModeBit(arch string) bool {
	switch arch {
	case "mips", "mips64", "arm":
		return true
	}
	return strings.HasPrefix(arch, "armv")
}

// A Tag is the bits of a pointer that a processor can be told to ignore.
type Tag uint64

// TagOf returns the tag of a processor, or 0.
func TagOf(arch string) Tag {
	switch arch {
	case "arm64", "arm64v8", "arm64e", "riscv64":
		return 0xff << 56
	case "x86_64", "x86_64h": // Linear Address Masking
		return 0x3f << 57
	}
	return 0
}

// SignatureOf returns the bits in which Apple's systems may sign a pointer, or 0.
// That goes for plain arm64 too, since a library signs the return addresses into
// its callers. An image on a Mac lies within 47 bits, and on a device within 36.
func SignatureOf(arch string, onDevice bool) Tag {
	switch {
	case arch != "arm64" && arch != "arm64v8" && arch != "arm64e":
		return 0
	case onDevice:
		return 1<<64 - 1<<36
	}
	return 1<<64 - 1<<47
}

// Strip fills the tag with bit 55, which tells the kernel's half from the user's.
func (t Tag) Strip(addr uint64) uint64 {
	return addr&^uint64(t) | uint64(int64(addr<<8)>>63)&uint64(t)
}

// room returns how many addresses at each end of the address space have no tag.
func (t Tag) room() uint64 { return uint64(1) << min(bits.TrailingZeros64(uint64(t)), 55) }

// Spares reports whether size bytes from addr all lie below the tag or all above it.
func (t Tag) Spares(addr, size uint64) bool {
	return addr < t.room() && size <= t.room()-addr || addr >= -t.room()
}

// Untagged lists the addresses that the tag spares. A lookup takes one with a tag
// for another address, so what a damaged table puts there is no answer.
func (t Tag) Untagged(list func(start, end uint64) iter.Seq[symbolize.Range], start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		for _, half := range [][2]uint64{{start, min(end, t.room())}, {max(start, -t.room()), end}} {
			if half[0] >= half[1] {
				continue
			}
			for r := range list(half[0], half[1]) {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// Unsigned removes the tag and the signature (pointer authentication) from an
// address of an arm64 program. Systems differ in how many bits they leave to the
// address, so it keeps as many as the highest known one needs, and at least 36.
func Unsigned(addr, highest uint64) uint64 {
	return addr & (math.MaxUint64 >> (64 - max(bits.Len64(highest), 36)))
}

// Halfwords lists the answers of a resolver that gives both bytes of each halfword
// what list has for one of them: the even one if bit is 0, and else the odd one.
func Halfwords(list func(start, end uint64) iter.Seq[symbolize.Range], start, end, bit uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		roundUp := func(addr uint64) uint64 { return addr + min(addr&1, math.MaxUint64-addr) }
		bound := roundUp
		if bit != 0 {
			bound = func(addr uint64) uint64 { return addr &^ 1 }
		}
		for r := range list(start&^1, roundUp(end)) {
			r.Start, r.End = max(bound(r.Start), start), min(bound(r.End), end)
			if r.Start < r.End && !yield(r) {
				return
			}
		}
	}
}
