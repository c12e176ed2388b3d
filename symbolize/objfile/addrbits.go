package objfile

import (
	"slices"

	"github.com/symkit/symkit/internal/addrbits"
)

// pointerBits are the bits that a file ignores in the addresses that it is asked for.
type pointerBits struct {
	tag  addrbits.Tag
	mode uint64 // 1 if the lowest bit selects an instruction set
}

// bitsHolder lets those who index a file find its pointerBits.
type bitsHolder = addrbits.Holder

func (b pointerBits) hold() bitsHolder {
	return addrbits.Hold(addrbits.Ignored{Tag: b.tag, Mode: b.mode})
}

func (f *File) readPointerBits() (bits pointerBits) {
	if f.main.native == nil {
		kept := addrbits.Of(f.main.Container) // a store's index has those of its source
		return pointerBits{kept.Tag, kept.Mode}
	}
	arch := f.main.native.Arch()
	if addrbits.HasModeBit(arch) {
		bits.mode = 1
	}
	tags := []addrbits.Tag{addrbits.TagOf(arch)}
	if m, ok := f.main.native.(*machOFile); ok {
		tags = append(tags, addrbits.SignatureOf(arch, false), addrbits.SignatureOf(arch, m.ForDevice))
	}
	// Firmware and kernels can be linked at addresses that need those bits.
	for _, tag := range tags {
		if !slices.ContainsFunc(f.layout().Segments, func(s Segment) bool { return !tag.Spares(s.Addr, s.MemSize) }) {
			bits.tag |= tag
		}
	}
	return bits
}

// ofCode returns the address of the instruction that a pointer is to.
func (b pointerBits) ofCode(pointer uint64) uint64 { return b.tag.Strip(pointer) &^ b.mode }

// ofAll is ofCode for a batch, which it copies only if that changes any.
func (b pointerBits) ofAll(pointers []uint64) []uint64 {
	if !slices.ContainsFunc(pointers, func(p uint64) bool { return b.ofCode(p) != p }) {
		return pointers
	}
	addrs := make([]uint64, len(pointers))
	for i, p := range pointers {
		addrs[i] = b.ofCode(p)
	}
	return addrs
}
