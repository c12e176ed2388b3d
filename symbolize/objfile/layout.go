package objfile

import (
	"math"

	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/symbolize"
)

// AddrOfOffset returns the link-time address of the byte at a file offset.
// For an address in a process, that offset is the address, less the start of
// its mapping, plus the mapping's offset.
//
// It works on a debug-only file too, given offsets into the original. If
// nothing is loaded from there, the error is [symbolize.ErrUnmapped].
func (f *File) AddrOfOffset(offset uint64) (uint64, error) {
	for _, s := range f.main.Segments {
		if s.Type == elffile.SegmentLoad && offset >= s.Offset && offset-s.Offset < s.FileSize {
			return s.Addr + offset - s.Offset, nil
		}
	}
	return 0, symbolize.ErrUnmapped
}

// OffsetOfAddr is the inverse of [File.AddrOfOffset], as uprobes need it.
func (f *File) OffsetOfAddr(addr uint64) (uint64, error) {
	for _, s := range f.main.Segments {
		if s.Type == elffile.SegmentLoad && addr >= s.Addr && addr-s.Addr < s.FileSize {
			return s.Offset + addr - s.Addr, nil
		}
	}
	return 0, symbolize.ErrUnmapped
}

func (m *image) isMapped(addr uint64) bool {
	for _, s := range m.Segments {
		if s.Type == elffile.SegmentLoad && addr-s.Addr < s.MemSize {
			return true
		}
	}
	return false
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
