// Package elffile reads the headers and tables of ELF files of either class
// and byte order.
//
// It stands in for debug/elf, which reads more at open, trusts sizes, and
// would link debug/dwarf into every importer.
package elffile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/section"
)

// Magic starts every ELF file.
const Magic = "\x7fELF"

// File types.
const (
	Relocatable = 1
	Executable  = 2
	Shared      = 3
)

// Machines that need rules of their own.
const (
	I386      = 3
	MIPS      = 8
	PPC       = 20
	PPC64     = 21
	S390      = 22
	ARM       = 40
	AMD64     = 62
	ARM64     = 183
	RISCV     = 243
	LoongArch = 258
)

// archNames has the name of each machine for words of 4 and of 8 bytes.
var archNames = map[uint16][2]string{
	I386: {"i386"}, AMD64: {"x86_64", "x86_64"}, ARM: {"arm"}, ARM64: {"arm64_32", "arm64"},
	MIPS: {"mips", "mips64"}, PPC: {"ppc"}, PPC64: {1: "ppc64"}, S390: {"s390", "s390x"},
	RISCV: {"riscv32", "riscv64"}, LoongArch: {"loong32", "loong64"},
}

// Arch names the processor, or is "".
func (f *File) Arch() string { return archNames[f.Machine][f.WordSize/8] }

// ErrNotELF is the error for a file of another format.
var ErrNotELF = errors.New("not an ELF file")

// A File is an ELF file whose headers have been read. As an [io.ReaderAt] it
// gives the file's bytes.
type File struct {
	*section.Reader
	Size      int64
	WordSize  int // 4 or 8
	BigEndian bool
	Type      uint16
	Machine   uint16
	Flags     uint32
	Entry     uint64
	Sections  []Section
	Segments  []Segment
	NamesSize int // of the names of sections, which are kept

	// Decompress opens compressed sections. Only those who need them set it,
	// so that the others do not link the decompressors.
	Decompress func(name string, method uint32, stored *io.SectionReader, size uint64) (*io.SectionReader, error)

	hollow   bool
	stored   *section.Reader // under no context
	inflated *sync.Map       // readers by *Section, so that each is inflated once
}

// Under returns f with reads that end with ctx, until release is called.
func (f *File) Under(ctx context.Context) (bound *File, release func()) {
	bound = new(*f)
	bound.Reader, release = f.Reader.Under(ctx)
	return bound, release
}

// Account returns the file's account.
func (f *File) Account() *budget.Account { return budget.Of(f.Reader) }

// Open reads the headers of the size bytes in r. If r is a *File it is
// returned as it is, so packages that take an io.ReaderAt can share one.
func Open(r io.ReaderAt, size int64) (*File, error) {
	if f, ok := r.(*File); ok {
		return f, nil
	}
	f := &File{Reader: section.Open(r, size), Size: size, Decompress: refuseCompressed, inflated: new(sync.Map)}
	f.stored = f.Reader
	whole := f.whole("ELF header")
	data, err := whole.Bytes(0, min(whole.Size, 64))
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(data, []byte(Magic)) {
		return nil, ErrNotELF
	}
	c := cursor.Cursor{Data: data, Pos: len(Magic)}
	class, order := c.U8(), c.U8()
	if !c.Short() && (class < 1 || class > 2 || order < 1 || order > 2) {
		return nil, whole.Damage(4, "unknown class %d or byte order %d", class, order)
	}
	f.WordSize, f.BigEndian = 4*int(class&3), order == 2
	c.BigEndian = f.BigEndian
	c.Skip(10)
	f.Type, f.Machine = c.U16(), c.U16()
	c.Skip(4) // version
	f.Entry = f.Word(&c)
	var segments, sections table
	segments.offset, sections.offset = f.Word(&c), f.Word(&c)
	f.Flags = c.U32()
	c.Skip(2)
	segments.stride, segments.count = uint64(c.U16()), uint64(c.U16())
	sections.stride, sections.count = uint64(c.U16()), uint64(c.U16())
	names := uint32(c.U16())
	if c.Short() {
		return nil, whole.Damage(whole.Size, "the file is cut short")
	}
	if err := f.readSections(sections, names); err != nil {
		return nil, err
	}
	f.hollow = slices.ContainsFunc(f.Sections, isDroppedCode)
	if segments.count == escaped && len(f.Sections) > 0 {
		segments.count = uint64(f.Sections[0].Info)
	}
	if err := f.readSegments(segments); err != nil {
		return nil, err
	}
	return f, nil
}

// escaped in a 16-bit field means that the value stands elsewhere.
const escaped = 0xffff

// Cursor returns a cursor over data in the file's byte order.
func (f *File) Cursor(data []byte) cursor.Cursor {
	return cursor.Cursor{Data: data, BigEndian: f.BigEndian}
}

// Word reads a number of the size of an address.
func (f *File) Word(c *cursor.Cursor) uint64 { return c.Uint(f.WordSize) }

// ByteOrder returns the file's byte order.
func (f *File) ByteOrder() binary.ByteOrder {
	if f.BigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (f *File) whole(name string) *section.Section {
	return section.New(name, io.NewSectionReader(f.Reader, 0, f.Size))
}

// extent returns size bytes of the file from offset on.
func (f *File) extent(name string, offset, size uint64) (*io.SectionReader, error) {
	return section.Extent(name, f.Reader, f.Size, offset, size)
}

// A table is the place of the section headers or program headers.
type table struct{ offset, stride, count uint64 }

// maxHeaders is far above the tens of thousands of -ffunction-sections.
const maxHeaders = 1 << 22

func (f *File) readTable(name string, t table, entrySize int) ([]byte, error) {
	if t.stride < uint64(entrySize) || t.count > maxHeaders {
		return nil, f.whole(name).Damage(0, "%d entries of %d bytes: want at most %d of at least %d", t.count, t.stride, maxHeaders, entrySize)
	}
	r, err := f.extent(name, t.offset, t.stride*t.count)
	if err != nil {
		return nil, err
	}
	const decodedSize = 96
	if err := f.Account().Fits(r.Size() + decodedSize*int64(t.count)); err != nil {
		return nil, section.Exceeded(name, 0, err)
	}
	return section.New(name, r).All()
}
