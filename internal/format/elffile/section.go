package elffile

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/section"
)

// Section types.
const (
	SectionSymbols        = 2
	SectionRela           = 4
	SectionNote           = 7
	SectionNoBits         = 8
	SectionRel            = 9
	SectionDynamicSymbols = 11
	SectionSymbolIndexes  = 18
	SectionVersions       = 0x6fffffff

	sectionCREL        = 0x40000014
	sectionAndroidRel  = 0x60000001
	sectionAndroidRela = 0x60000002
)

// Section flags.
const (
	FlagWritable   = 0x1
	FlagAlloc      = 0x2
	FlagCode       = 0x4
	FlagGroup      = 0x200
	FlagTLS        = 0x400
	flagCompressed = 0x800
)

// A Section is a section header.
type Section struct {
	Name       string
	Type       uint32
	Link, Info uint32
	Flags      uint64
	Addr       uint64
	Offset     uint64
	Size       uint64 // as stored, so before decompression
	Align      uint64

	unloaded bool // by [File.Place]
}

// IsCode reports whether the section is loaded as instructions.
func (s *Section) IsCode() bool { return s.Flags&(FlagAlloc|FlagCode) == FlagAlloc|FlagCode }

func (f *File) readSections(t table, namesIndex uint32) error {
	if t.offset == 0 {
		return nil
	}
	const name = "section header table"
	entrySize := 16 + 6*f.WordSize
	if t.count == 0 { // too many for the ELF header
		data, err := f.readTable(name, table{offset: t.offset, stride: t.stride, count: 1}, entrySize)
		if err != nil {
			return err
		}
		first, _ := f.decodeSection(data)
		t.count = first.Size
	}
	data, err := f.readTable(name, t, entrySize)
	if err != nil || t.count == 0 {
		return err
	}
	f.Sections = make([]Section, t.count)
	nameOffsets := make([]uint32, t.count)
	for i := range f.Sections {
		f.Sections[i], nameOffsets[i] = f.decodeSection(data[uint64(i)*t.stride:])
	}
	if namesIndex == escaped {
		namesIndex = f.Sections[0].Link
	}
	if namesIndex == 0 {
		return nil
	}
	if uint64(namesIndex) >= t.count {
		return f.whole(name).Damage(0, "the names are in section %d of %d", namesIndex, t.count)
	}
	return f.nameSections(&f.Sections[namesIndex], nameOffsets)
}

func (f *File) decodeSection(data []byte) (s Section, nameOffset uint32) {
	c := f.Cursor(data)
	nameOffset, s.Type = c.U32(), c.U32()
	s.Flags, s.Addr, s.Offset, s.Size = f.Word(&c), f.Word(&c), f.Word(&c), f.Word(&c)
	s.Link, s.Info, s.Align = c.U32(), c.U32(), f.Word(&c)
	return s, nameOffset
}

// Only short names are ever looked for; the limit keeps naming linear.
const maxSectionName = 4096

func (f *File) nameSections(names *Section, offsets []uint32) error {
	names.Name = "section name table"
	data, err := f.Bytes(names)
	if err != nil {
		return err
	}
	if err := f.Account().Fits(2 * int64(len(data))); err != nil {
		return section.Exceeded(names.Name, 0, err)
	}
	text := string(data)
	f.NamesSize = len(text)
	for i, offset := range offsets {
		rest := text[min(uint64(offset), uint64(len(text))):]
		f.Sections[i].Name, _, _ = strings.Cut(rest[:min(len(rest), maxSectionName)], "\x00")
	}
	return nil
}

// Section returns the first section of that name that has contents, or nil.
func (f *File) Section(name string) *Section {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Name == name && s.Type != SectionNoBits {
			return s
		}
	}
	return nil
}

// SectionOfType returns the first section of that type, or nil.
func (f *File) SectionOfType(kind uint32) *Section {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Type == kind {
			return s
		}
	}
	return nil
}

// GoSections returns the sections of Go's table and module record, either of
// which may be nil, and whether the file can be a linked Go program at all.
func (f *File) GoSections() (table, module *Section, possible bool) {
	// A C linker merges the table of a PIE into .data.rel.ro before Go 1.26,
	// but leaves the section of the module record.
	table = cmp.Or(f.Section(".gopclntab"), f.Section(".data.rel.ro.gopclntab"))
	module = cmp.Or(f.Section(".go.module"), f.Section(".noptrdata"))
	named := slices.ContainsFunc(f.Sections, func(s Section) bool { return s.Name == ".text" })
	return table, module, f.Type != Relocatable && (!named || table != nil || module != nil)
}

// Bytes reads all the contents of s.
func (f *File) Bytes(s *Section) ([]byte, error) {
	r, err := f.Contents(s)
	if err != nil {
		return nil, err
	}
	return section.New(s.Name, r).All()
}

// Contents returns a reader of s that decompresses it on demand.
func (f *File) Contents(s *Section) (*io.SectionReader, error) {
	switch {
	case s.Type == SectionNoBits:
		return f.extent(s.Name, 0, 0)
	case s.Flags&flagCompressed == 0 && !strings.HasPrefix(s.Name, ".zdebug_"):
		return f.extent(s.Name, s.Offset, s.Size)
	}
	known, ok := f.inflated.Load(s)
	if !ok {
		r, err := section.Extent(s.Name, f.stored, f.Size, s.Offset, s.Size)
		if err == nil && s.Flags&flagCompressed != 0 {
			r, err = f.decompress(s.Name, r)
		} else if err == nil {
			r, err = f.decompressGNU(s.Name, r)
		}
		if err != nil {
			return nil, err
		}
		known, _ = f.inflated.LoadOrStore(s, r)
	}
	return f.Derived(known.(*io.SectionReader)), nil
}

func (f *File) decompress(name string, r *io.SectionReader) (*io.SectionReader, error) {
	stored, headerSize := section.New(name, r), int64(3*f.WordSize)
	header, err := stored.Bytes(0, uint64(headerSize))
	if err != nil {
		return nil, err
	}
	c := f.Cursor(header)
	method := c.U32()
	c.Pos = f.WordSize
	return f.Decompress(name, method, io.NewSectionReader(r, headerSize, r.Size()-headerSize), f.Word(&c))
}

// decompressGNU opens a .zdebug section.
func (f *File) decompressGNU(name string, r *io.SectionReader) (*io.SectionReader, error) {
	const zlib = 1
	stream, size, err := section.ZlibStream(name, r)
	switch {
	case err != nil:
		return nil, err
	case stream == nil:
		return r, nil
	}
	return f.Decompress(name, zlib, stream, size)
}

func refuseCompressed(name string, _ uint32, r *io.SectionReader, _ uint64) (*io.SectionReader, error) {
	return nil, section.New(name, r).Unsupported(0, "compression outside package objfile")
}
