// Package machofile reads the headers and tables of Mach-O files: thin or
// universal, and of either word size and byte order.
//
// It stands in for debug/macho, which reads all symbols at open, trusts sizes,
// and would link debug/dwarf into every importer.
package machofile

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/section"
)

// File types.
const (
	Object = 1
	DSYM   = 10
)

// ErrNotMachO is the error for a file of another format.
var ErrNotMachO = errors.New("not a Mach-O file")

// A File is one architecture of a Mach-O file, whose headers have been read.
// As an [io.ReaderAt] it gives the bytes of that architecture.
type File struct {
	*io.SectionReader
	Start     uint64 // of those bytes in a universal file
	WordSize  int    // 4 or 8
	BigEndian bool
	Type      uint32
	UUID      []byte
	ForDevice bool // it is for iOS or one of its kin, and not for a Mac or a simulator
	Segments  []Segment
	Sections  []Section

	// Defined and Locals count symbols, stabs included.
	Defined, Locals uint32

	whole                                             *section.Reader
	arch                                              arch
	symbols, names, starts, exports, fixups, indirect extent
}

// An extent is the place of a table.
type extent struct{ offset, size uint64 }

// A Segment is a run of the file that is loaded as one.
type Segment struct {
	Name             string
	Addr, MemSize    uint64
	Offset, FileSize uint64
	Protection       uint32
}

// IsLoaded leaves out the guard at address 0, and debug information.
func (s *Segment) IsLoaded() bool { return s.Name != "__PAGEZERO" && s.Name != DWARFSegment }

// DWARFSegment holds the sections of debug information.
const DWARFSegment = "__DWARF"

// A Section is a part of a segment.
type Section struct {
	Name, Segment      string
	Addr, Size, Offset uint64
	flags              uint32

	firstTarget, stubSize uint32 // of a section of stubs
}

// roomAt returns how much of the section lies from addr on, or 0 if addr is outside.
func (s *Section) roomAt(addr uint64) uint64 {
	if addr < s.Addr {
		return 0
	}
	return s.Size - min(s.Size, addr-s.Addr)
}

// IsCode reports whether the section has instructions.
func (s *Section) IsCode() bool {
	const pureInstructions, someInstructions = 0x80000000, 0x400
	return s.flags&(pureInstructions|someInstructions) != 0
}

// IsZeroFilled reports whether the section takes no room in the file.
func (s *Section) IsZeroFilled() bool {
	const zeroFill, largeZeroFill, threadZeroFill = 0x1, 0xc, 0x12
	kind := s.flags & 0xff
	return kind == zeroFill || kind == largeZeroFill || kind == threadZeroFill
}

const (
	magic32 = 0xfeedface
	magic64 = 0xfeedfacf

	maxCommandBytes = 16 << 20
	maxSegments     = 4096
)

// Open reads the headers of the size bytes in r. Of a universal file it takes
// the architecture of that name, or for "" the only one, else this machine's.
func Open(r io.ReaderAt, size int64, archName string) (*File, error) {
	whole := section.Open(r, size)
	part, err := chooseSlice(whole, size, archName)
	if err != nil {
		return nil, err
	}
	f := &File{Start: part.offset, whole: whole}
	if f.SectionReader, err = section.Extent("universal header", whole, size, part.offset, part.size); err != nil {
		return nil, err
	}
	err = f.readHeader()
	if err == ErrNotMachO && part.size != uint64(size) {
		return nil, damage("universal header", 0, "the part at offset %d is no Mach-O image, as in a static library", part.offset)
	}
	if err != nil {
		return nil, err
	}
	if archName != "" && !f.arch.resembles(archName) {
		return nil, missingArch(archName, []slice{{arch: f.arch}})
	}
	return f, nil
}

// Under returns f with reads that end with ctx, until release is called.
func (f *File) Under(ctx context.Context) (bound *File, release func()) {
	bound = new(*f)
	bound.whole, release = f.whole.Under(ctx)
	bound.SectionReader = io.NewSectionReader(bound.whole, int64(f.Start), f.Size())
	return bound, release
}

// Arch returns Apple's name for the file's architecture.
func (f *File) Arch() string { return f.arch.String() }

func (f *File) readHeader() error {
	const name = "Mach-O header"
	data, err := f.load(name, extent{size: uint64(min(f.Size(), 32))})
	if err != nil {
		return err
	}
	f.BigEndian = bytes.HasPrefix(data, []byte{0xfe})
	c := f.cursor(data)
	switch c.U32() {
	case magic32:
		f.WordSize = 4
	case magic64:
		f.WordSize = 8
	default:
		return ErrNotMachO
	}
	f.arch = readArch(&c)
	f.Type = c.U32()
	count, size := c.U32(), c.U32()
	c.Skip(uint64(f.WordSize)) // flags, and padding
	if c.Short() {
		return damage(name, len(data), "the file is cut short")
	}
	if size > maxCommandBytes {
		return damage(name, 20, "%d bytes of load commands exceed the limit of %d", size, maxCommandBytes)
	}
	if data, err = f.load(commandsName, extent{offset: uint64(c.Pos), size: uint64(size)}); err != nil {
		return err
	}
	return f.readCommands(data, count)
}

// Section returns the first section of that name, or nil.
func (f *File) Section(name string) *Section {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Name == name {
			return s
		}
	}
	return nil
}

// Contents returns a reader of s as it is stored.
func (f *File) Contents(s *Section) (*io.SectionReader, error) {
	return section.Extent(s.Name, f.SectionReader, f.Size(), s.Offset, s.Size)
}

// Base returns the address of the header, which starts the segment __TEXT.
func (f *File) Base() uint64 {
	for i := range f.Segments {
		if s := &f.Segments[i]; s.Name == "__TEXT" {
			return s.Addr
		}
	}
	return 0
}

// CheckWhole refuses a file that lacks part of what its headers promise.
func (f *File) CheckWhole() error {
	for _, s := range f.Segments {
		if _, err := section.Extent("segment "+s.Name, f.SectionReader, f.Size(), s.Offset, s.FileSize); err != nil && s.FileSize > 0 {
			return err
		}
	}
	return nil
}

func (f *File) cursor(data []byte) cursor.Cursor {
	return cursor.Cursor{Data: data, BigEndian: f.BigEndian}
}

func (f *File) load(name string, e extent) ([]byte, error) {
	if e.size == 0 {
		return nil, nil
	}
	return section.Load(name, f.SectionReader, f.Size(), e.offset, e.size)
}

func damage(name string, offset int, format string, args ...any) error {
	return section.New(name, nil).Damage(uint64(offset), format, args...)
}
