// Package pefile reads the headers and tables of PE32 and PE32+ images.
//
// It stands in for debug/pe, which reads all symbols at open, trusts sizes,
// and would link debug/dwarf into every importer.
package pefile

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/section"
)

// Machines that need rules of their own.
const (
	i386  = 0x14c
	thumb = 0x1c4
	amd64 = 0x8664
	arm64 = 0xaa64
)

// Arch names the processor as Apple and Breakpad do, or is "".
func (f *File) Arch() string {
	return map[uint16]string{i386: "i386", thumb: "arm", amd64: "x86_64", arm64: "arm64"}[f.Machine]
}

// ErrNotPE is the error for a file of another format.
var ErrNotPE = errors.New("not a PE file")

// A File is a PE image whose headers have been read. As an [io.ReaderAt] it
// gives the file's bytes.
type File struct {
	*section.Reader
	Size        int64
	WordSize    int // 4 or 8
	Machine     uint16
	TimeStamp   uint32
	ImageBase   uint64
	ImageSize   uint32
	HeaderSize  uint32
	SymbolCount uint32 // auxiliary records included
	Sections    []Section

	symbolsAt   uint32
	directories [clrDirectory + 1]directory
}

// A directory is the place of a table in the loaded image.
type directory struct{ rva, size uint32 }

const (
	exportDirectory    = 0
	exceptionDirectory = 3
	debugDirectory     = 6
	clrDirectory       = 14
)

// Open reads the headers of the size bytes in r.
func Open(r io.ReaderAt, size int64) (*File, error) {
	const name, stubSize, coffSize = "PE header", 64, 24
	f := &File{Reader: section.Open(r, size), Size: size}
	stub, err := f.load(name, 0, uint64(min(size, stubSize)))
	if err != nil {
		return nil, err
	}
	if len(stub) < stubSize || !bytes.HasPrefix(stub, []byte("MZ")) {
		return nil, ErrNotPE
	}
	c := cursor.Cursor{Data: stub, Pos: stubSize - 4}
	at := uint64(c.U32())
	if at+coffSize > uint64(size) {
		return nil, ErrNotPE
	}
	header, err := f.load(name, at, coffSize)
	if err != nil {
		return nil, err
	}
	if c = (cursor.Cursor{Data: header}); string(c.Bytes(4)) != "PE\x00\x00" {
		return nil, ErrNotPE
	}
	f.Machine = c.U16()
	count := uint64(c.U16())
	f.TimeStamp = c.U32()
	f.symbolsAt, f.SymbolCount = c.U32(), c.U32()
	if f.symbolsAt == 0 {
		f.SymbolCount = 0
	}
	optionalSize := uint64(c.U16())
	if count > maxSections {
		return nil, damage(name, 6, "%d sections exceed the limit of %d", count, maxSections)
	}
	rest, err := f.load(name, at+coffSize, optionalSize+count*sectionHeaderSize)
	if err == nil {
		err = f.readOptionalHeader(rest[:optionalSize])
	}
	if err == nil {
		err = f.readSections(rest[optionalSize:])
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Under returns f with reads that end with ctx, until release is called.
func (f *File) Under(ctx context.Context) (bound *File, release func()) {
	bound = new(*f)
	bound.Reader, release = f.Reader.Under(ctx)
	return bound, release
}

func (f *File) readOptionalHeader(data []byte) error {
	const name, pe32, pe32Plus = "optional header", 0x10b, 0x20b
	c := cursor.Cursor{Data: data}
	switch magic := c.U16(); magic {
	case pe32:
		f.WordSize = 4
	case pe32Plus:
		f.WordSize = 8
	default:
		return damage(name, 0, "unknown magic number %#x", magic)
	}
	c.Skip(uint64(30 - f.WordSize))
	f.ImageBase = c.Uint(f.WordSize)
	c.Skip(24) // alignments and versions
	f.ImageSize, f.HeaderSize = c.U32(), c.U32()
	c.Skip(uint64(12 + 4*f.WordSize)) // checksum, flags, the sizes of stack and heap
	for i := range min(c.U32(), uint32(len(f.directories))) {
		f.directories[i] = directory{rva: c.U32(), size: c.U32()}
	}
	if c.Short() {
		return damage(name, 0, "it needs more than its %d bytes", len(data))
	}
	return nil
}

// CheckWhole refuses a file that lacks part of what its headers promise.
func (f *File) CheckWhole() error {
	for i := range f.Sections {
		if _, err := f.Contents(&f.Sections[i]); err != nil {
			return err
		}
	}
	_, err := f.stringTable()
	return err
}

func (f *File) load(name string, offset, size uint64) ([]byte, error) {
	return section.Load(name, f, f.Size, offset, size)
}

func damage(name string, offset uint64, format string, args ...any) error {
	return section.New(name, nil).Damage(offset, format, args...)
}
