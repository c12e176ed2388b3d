package objfile

import (
	"errors"
	"math"
	"slices"

	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// ErrNoLayout means that an address cannot be converted, because the file at hand
// does not say how its build was laid out. A GSYM file knows neither offsets nor
// the base of the image, and a Breakpad file knows no offsets, and the base only
// as far as [Layout.SameBelow] says.
var ErrNoLayout = errors.New("the layout of the build is not known")

// A Layout converts among the three kinds of address in a module: link-time
// addresses, file offsets, and addresses relative to the start of the image.
//
// Offsets hold only for the very file that the layout is from. A tool such as
// patchelf moves them, and keeps the build ID.
type Layout struct {
	Base     uint64    // as [File.ImageBase]
	Segments []Segment // none if they are not known
	// Relative means that the file knows only addresses relative to the image, and
	// takes those in place of link-time ones. Its Base is 0.
	Relative bool
	// SameBelow is for a Relative file. A link-time address below it equals the
	// relative one. Any other needs the base of the image, which the file lacks.
	SameBelow uint64
	FileSize  int64 // tells the copies of a build apart; a [Container] leaves it 0
}

// A Segment is a run of link-time addresses, of which the first FileSize come
// from the file.
type Segment struct{ Addr, MemSize, Offset, FileSize uint64 }

// AddrOfOffset returns the link-time address of the byte at a file offset. If
// nothing is loaded from there, the error is [symbolize.ErrUnmapped].
func (l *Layout) AddrOfOffset(offset uint64) (uint64, error) {
	for _, s := range l.Segments {
		if offset >= s.Offset && offset-s.Offset < s.FileSize {
			return s.Addr + offset - s.Offset, nil
		}
	}
	return 0, l.miss()
}

// OffsetOfAddr is the inverse of [Layout.AddrOfOffset].
func (l *Layout) OffsetOfAddr(addr uint64) (uint64, error) {
	for _, s := range l.Segments {
		if addr >= s.Addr && addr-s.Addr < s.FileSize {
			return s.Offset + addr - s.Addr, nil
		}
	}
	return 0, l.miss()
}

func (l *Layout) miss() error {
	if len(l.Segments) == 0 {
		return ErrNoLayout
	}
	return symbolize.ErrUnmapped
}

// AddrOfRelative returns the address that the file takes for one that counts from
// the start of the image, as those of Windows (RVAs), minidumps and Apple's crash
// reports do.
func (l *Layout) AddrOfRelative(relative uint64) (uint64, error) {
	if len(l.Segments) == 0 && l.Base == 0 && !l.Relative {
		return 0, ErrNoLayout
	}
	return l.Base + relative, nil
}

// Layout returns the layout of the file, which is the caller's to keep.
func (f *File) Layout() *Layout {
	l := *f.layout()
	l.Segments = slices.Clone(l.Segments)
	return &l
}

func (f *File) readLayout() *Layout {
	l := f.main.Layout()
	l.FileSize = f.main.size
	if f.main.native != nil && len(l.Segments) == 0 {
		l.Segments = []Segment{{}} // it is known that nothing is loaded
	}
	return &l
}

// AddrOfOffset returns the link-time address of the byte at a file offset.
// For an address in a process, that offset is the address, less the start of
// its mapping, plus the mapping's offset. If nothing is loaded from there, the
// error is [symbolize.ErrUnmapped]. Offsets count from the start of the whole
// file, also in a universal one.
//
// A debug-only file takes offsets into the original. Where it has
// dropped those, they are inferred from how linkers lay segments out.
func (f *File) AddrOfOffset(offset uint64) (uint64, error) { return f.layout().AddrOfOffset(offset) }

// OffsetOfAddr is the inverse of [File.AddrOfOffset], as uprobes need it.
func (f *File) OffsetOfAddr(addr uint64) (uint64, error) { return f.layout().OffsetOfAddr(addr) }

// AddrOfRelative is [Layout.AddrOfRelative].
func (f *File) AddrOfRelative(relative uint64) (uint64, error) {
	return f.layout().AddrOfRelative(relative)
}

// SectionAddr returns the address of a loaded section. In a relocatable
// object, code is at this address plus the offset that objdump shows.
func (f *File) SectionAddr(name string) (addr uint64, ok bool) {
	if f.main.native == nil {
		return 0, false
	}
	return f.main.native.sectionAddr(name)
}

// ImageBase returns the link-time address at which the loaded file starts:
// PE's ImageBase, the address of Mach-O's __TEXT, or that of ELF's first segment.
func (f *File) ImageBase() uint64 { return f.layout().Base }

// mappedRanges spares each miss a scan: a .o file can have a section for each function.
func (f *File) mappedRanges() *rangetab.Table {
	var ranges rangetab.Builder
	for _, s := range f.layout().Segments {
		ranges.Add(s.Addr, s.Addr+min(s.MemSize, math.MaxUint64-s.Addr), 0)
	}
	return new(ranges.Table())
}
