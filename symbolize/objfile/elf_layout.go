package objfile

import (
	"math"
	"slices"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/rangetab"
)

func (m *elfFile) Layout() (l Layout) {
	for _, s := range m.loadedSegments() {
		l.Segments = append(l.Segments, Segment{Addr: s.Addr, MemSize: s.MemSize, Offset: s.Offset, FileSize: s.FileSize})
	}
	if i := slices.IndexFunc(m.Segments, func(s elffile.Segment) bool { return s.Type == elffile.SegmentLoad }); i >= 0 {
		l.Base = m.Segments[i].Addr
	}
	return l
}

func (m *elfFile) sectionAddr(name string) (addr uint64, ok bool) {
	for _, s := range m.Sections {
		if s.Name == name && s.Flags&elffile.FlagAlloc != 0 {
			return s.Addr, true
		}
	}
	return 0, false
}

// loadedSegments returns the segments as the original file had them.
func (m *elfFile) loadedSegments() (segments []elffile.Segment) {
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
func (m *elfFile) restoreOffsets(segments []elffile.Segment) {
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

// codeRange goes by sections, since a segment may start at 0 with the headers.
func (m *elfFile) codeRange() (start, end uint64) {
	start = math.MaxUint64
	for i := range m.Sections {
		if s := &m.Sections[i]; s.IsCode() && s.Size > 0 {
			start, end = min(start, s.Addr), max(end, s.Addr+s.Size)
		}
	}
	return start, end
}

func (m *elfFile) codeSections() *rangetab.Table {
	var ranges rangetab.Builder
	for i := range m.Sections {
		if s := &m.Sections[i]; s.IsCode() {
			ranges.Add(s.Addr, s.Addr+s.Size, 0)
		}
	}
	return new(ranges.Table())
}

// hasHeader also finds the sections that a debug-only file has emptied.
func (m *elfFile) hasHeader(name string) bool {
	return slices.ContainsFunc(m.Sections, func(s elffile.Section) bool { return s.Name == name })
}
