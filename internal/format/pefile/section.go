package pefile

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"io"
	"sort"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

const (
	sectionHeaderSize = 40
	maxSections       = 4096
	maxSectionName    = 256
)

// A Section is a section header.
type Section struct {
	Name         string
	RVA, MemSize uint32
	Offset       uint32
	FileSize     uint32 // without the padding that follows in the file
	flags        uint32
}

// IsCode reports whether the section can be executed.
func (s *Section) IsCode() bool { return s.flags&0x20000020 != 0 }

// IsWritable reports whether the program can change the section.
func (s *Section) IsWritable() bool { return s.flags&0x80000000 != 0 }

// IsDiscardable reports whether the running program has no use for the section.
func (s *Section) IsDiscardable() bool { return s.flags&0x02000000 != 0 && !s.IsCode() }

func (f *File) readSections(data []byte) error {
	f.Sections = make([]Section, len(data)/sectionHeaderSize)
	c := cursor.Cursor{Data: data}
	for i := range f.Sections {
		s := &f.Sections[i]
		*s = Section{Name: untilNUL(c.Bytes(8)), MemSize: c.U32(), RVA: c.U32(), FileSize: c.U32(), Offset: c.U32()}
		c.Skip(12) // relocations and line numbers
		s.flags, s.MemSize = c.U32(), cmp.Or(s.MemSize, s.FileSize)
		if s.FileSize = min(s.FileSize, s.MemSize); s.Offset == 0 {
			s.FileSize = 0
		}
	}
	// The string table is last in the file, so a cut one lacks it, and still has its exports.
	if err := f.readLongNames(); !symbolize.IsPermanent(err) {
		return err
	}
	return nil
}

// readLongNames replaces each name like "/4" with the string at that offset.
func (f *File) readLongNames() (err error) {
	var names *section.Section
	var w section.Window
	for i := range f.Sections {
		digits, long := strings.CutPrefix(f.Sections[i].Name, "/")
		if !long {
			continue
		}
		if names == nil {
			if names, err = f.stringTable(); err != nil {
				return err
			}
		}
		if offset, ok := nameOffset(digits); ok && offset < names.Size {
			size := min(maxSectionName, names.Size-offset)
			text, err := w.Read(names, offset, size, 1024)
			if err != nil {
				return err
			}
			f.Sections[i].Name = untilNUL(text[:size])
		}
	}
	return nil
}

// nameOffset reads decimal digits, or after a second slash those of base 64, to
// which LLVM turns where seven decimal ones are too few.
func nameOffset(digits string) (offset uint64, ok bool) {
	if digits, wide := strings.CutPrefix(digits, "/"); wide {
		number, err := base64.RawStdEncoding.DecodeString("AA" + digits)
		c := cursor.Cursor{Data: number, BigEndian: true}
		offset = c.Uint(6)
		return offset, err == nil && !c.Short()
	}
	offset, err := strconv.ParseUint(digits, 10, 32)
	return offset, err == nil
}

// stringTable returns what follows the symbols. It starts with its own size.
func (f *File) stringTable() (*section.Section, error) {
	const name = "string table"
	if f.symbolsAt == 0 {
		return section.New(name, nil), nil
	}
	at := uint64(f.symbolsAt) + symbolSize*uint64(f.SymbolCount)
	size, err := f.load(name, at, 4)
	if err != nil {
		return nil, err
	}
	r, err := section.Extent(name, f, f.Size, at, uint64(binary.LittleEndian.Uint32(size)))
	return section.New(name, r), err
}

func untilNUL(text []byte) string {
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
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
	if s.FileSize == 0 {
		return io.NewSectionReader(f, 0, 0), nil
	}
	return section.Extent(s.Name, f, f.Size, uint64(s.Offset), uint64(s.FileSize))
}

// sectionAt returns the section that holds rva, or nil. The loader demands
// that sections rise.
func (f *File) sectionAt(rva uint32) *Section {
	next := sort.Search(len(f.Sections), func(i int) bool { return f.Sections[i].RVA > rva })
	if next == 0 || rva-f.Sections[next-1].RVA >= f.Sections[next-1].MemSize {
		return nil
	}
	return &f.Sections[next-1]
}

// has reports whether the file holds a table. A debug-only file keeps the
// directories of tables that it has lost.
func (f *File) has(d directory) bool {
	s := f.sectionAt(d.rva)
	return d.rva != 0 && d.size != 0 && (s == nil || s.FileSize > 0)
}

// offsetOf returns where in the file the size bytes at rva are.
func (f *File) offsetOf(name string, rva uint32, size uint64) (uint64, error) {
	s := f.sectionAt(rva)
	if s == nil || uint64(rva-s.RVA)+size > uint64(s.FileSize) {
		return 0, damage(name, 0, "no section holds its %d bytes at the relative address %#x", size, rva)
	}
	return uint64(s.Offset) + uint64(rva-s.RVA), nil
}

func (f *File) loadAt(name string, rva uint32, size uint64) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	offset, err := f.offsetOf(name, rva, size)
	if err != nil {
		return nil, err
	}
	return f.load(name, offset, size)
}

// A scattered serves the many small reads of one table, by relative address.
type scattered struct {
	file  *File
	cache *section.Cache
}

func (f *File) scattered(name string) scattered {
	return scattered{file: f, cache: section.NewCache(section.New(name, io.NewSectionReader(f, 0, f.Size)))}
}

func (s scattered) word(rva uint32) (uint32, error) {
	offset, err := s.file.offsetOf(s.cache.Name, rva, 4)
	if err != nil {
		return 0, err
	}
	word, err := s.cache.Uint(offset, 4, false)
	return uint32(word), err
}

func (s scattered) text(rva uint32) (string, error) {
	offset, err := s.file.offsetOf(s.cache.Name, rva, 1)
	if err != nil {
		return "", err
	}
	return s.cache.String(offset)
}
