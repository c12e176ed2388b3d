package objfile

import (
	"math"

	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// A segment is a run of addresses, of which the first fileSize come from the file.
type segment struct{ addr, memSize, offset, fileSize uint64 }

// AddrOfOffset returns the link-time address of the byte at a file offset.
// For an address in a process, that offset is the address, less the start of
// its mapping, plus the mapping's offset. If nothing is loaded from there, the
// error is [symbolize.ErrUnmapped]. Offsets count from the start of the whole
// file, also in a universal one.
//
// A debug-only file takes offsets into the original. Where it has
// dropped those, they are inferred from how linkers lay segments out.
func (f *File) AddrOfOffset(offset uint64) (uint64, error) {
	for _, s := range f.loaded() {
		if offset >= s.offset && offset-s.offset < s.fileSize {
			return s.addr + offset - s.offset, nil
		}
	}
	return 0, symbolize.ErrUnmapped
}

// OffsetOfAddr is the inverse of [File.AddrOfOffset], as uprobes need it.
func (f *File) OffsetOfAddr(addr uint64) (uint64, error) {
	for _, s := range f.loaded() {
		if addr >= s.addr && addr-s.addr < s.fileSize {
			return s.offset + addr - s.addr, nil
		}
	}
	return 0, symbolize.ErrUnmapped
}

// SectionAddr returns the address of a loaded section. In a relocatable
// object, code is at this address plus the offset that objdump shows.
func (f *File) SectionAddr(name string) (addr uint64, ok bool) { return f.main.sectionAddr(name) }

// ImageBase returns the link-time address at which the loaded file starts:
// PE's ImageBase, the address of Mach-O's __TEXT, or that of ELF's first
// segment. Add it to an address that counts from a module's start, as those of
// Windows (RVAs) and of Apple's crash reports do.
func (f *File) ImageBase() uint64 { return f.main.base() }

// mappedRanges spares each miss a scan: a .o file can have a section for each function.
func (f *File) mappedRanges() *rangetab.Table {
	var ranges rangetab.Builder
	for _, s := range f.loaded() {
		ranges.Add(s.addr, s.addr+min(s.memSize, math.MaxUint64-s.addr), 0)
	}
	return new(ranges.Table())
}
