package objfile

import (
	"math"
	"slices"

	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// AddrOfOffset returns the link-time address of the byte at a file offset.
// For an address in a process, that offset is the address, less the start of
// its mapping, plus the mapping's offset. If nothing is loaded from there, the
// error is [symbolize.ErrUnmapped].
//
// A debug-only file takes offsets into the original. Where objcopy has
// dropped those, they are inferred from how linkers lay segments out.
func (f *File) AddrOfOffset(offset uint64) (uint64, error) {
	for _, s := range f.loaded() {
		if offset >= s.Offset && offset-s.Offset < s.FileSize {
			return s.Addr + offset - s.Offset, nil
		}
	}
	return 0, symbolize.ErrUnmapped
}

// OffsetOfAddr is the inverse of [File.AddrOfOffset], as uprobes need it.
func (f *File) OffsetOfAddr(addr uint64) (uint64, error) {
	if offset, ok := elffile.OffsetOf(f.loaded(), addr); ok {
		return offset, nil
	}
	return 0, symbolize.ErrUnmapped
}

// SectionAddr returns the address of a loaded section. In a relocatable
// object, code is at this address plus the offset that objdump shows.
func (f *File) SectionAddr(name string) (addr uint64, ok bool) {
	for _, s := range f.main.Sections {
		if s.Name == name && s.Flags&elffile.FlagAlloc != 0 {
			return s.Addr, true
		}
	}
	return 0, false
}

// loadedSegments returns the segments as the original file had them.
func (m *image) loadedSegments() (segments []elffile.Segment) {
	if m.Type == elffile.Relocatable {
		for _, s := range m.Sections {
			if s.Flags&elffile.FlagAlloc != 0 {
				segment := elffile.Segment{Offset: s.Offset, Addr: s.Addr, MemSize: s.Size}
				if s.Type != elffile.SectionNoBits {
					segment.FileSize = s.Size
				}
				segments = append(segments, segment)
			}
		}
		return segments
	}
	segments = slices.DeleteFunc(slices.Clone(m.Segments), func(s elffile.Segment) bool { return s.Type != elffile.SegmentLoad })
	emptied := func(s elffile.Segment) bool { return s.Flags&elffile.SegmentExecutable != 0 && s.FileSize < s.MemSize }
	hollow := func(s elffile.Section) bool { return s.IsCode() && s.Type == elffile.SectionNoBits }
	if slices.ContainsFunc(segments, emptied) && slices.ContainsFunc(m.Sections, hollow) {
		m.restoreOffsets(segments[:min(len(segments), maxRestored)])
	}
	return segments
}

// maxRestored bounds the work, which is segments times sections.
const maxRestored = 64

// restoreOffsets puts each segment at the first offset after the one before
// that is congruent to its address, as linkers do.
func (m *image) restoreOffsets(segments []elffile.Segment) {
	var end uint64
	for i := range segments {
		s := &segments[i]
		s.FileSize = s.MemSize
		for _, in := range m.Sections {
			if isZeroFilled(in.Name) && in.Addr-s.Addr < s.FileSize {
				s.FileSize = in.Addr - s.Addr
			}
		}
		if i > 0 || s.Offset > 0 { // else it holds the headers
			end = max(end, 1)
			s.Offset = end + (s.Addr-end)%max(s.Align, 1)
		}
		end = s.Offset + s.FileSize
	}
}

// isZeroFilled goes by name, since in a debug-only file every loaded section
// has the type of .bss.
func isZeroFilled(name string) bool {
	return name == ".bss" || name == ".sbss" || name == ".lbss" || name == ".relro_padding"
}

// mappedRanges spares each miss a scan: a .o file can have a section for each function.
func (f *File) mappedRanges() *rangetab.Table {
	var ranges rangetab.Builder
	for _, s := range f.loaded() {
		ranges.Add(s.Addr, s.Addr+min(s.MemSize, math.MaxUint64-s.Addr), 0)
	}
	return new(ranges.Table())
}

// codeRange goes by sections, since a segment may start at 0 with the headers.
func (m *image) codeRange() (start, end uint64) {
	start = math.MaxUint64
	for i := range m.Sections {
		if s := &m.Sections[i]; s.IsCode() && s.Size > 0 {
			start, end = min(start, s.Addr), max(end, s.Addr+s.Size)
		}
	}
	return start, end
}
