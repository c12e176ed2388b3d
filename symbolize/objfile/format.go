package objfile

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A format is what differs between kinds of file, over the headers of one.
// Sections go by their ELF names, such as ".debug_info", unless noted. A table
// that is absent gives [symbolize.ErrStripped].
type format interface {
	name() string
	// buildID returns nil for a file that has none.
	buildID() ([]byte, error)
	// arch is "" unless a file can hold several.
	arch() string
	byteOrder() binary.ByteOrder
	// describe fills in the fields that no other method gives.
	describe(*Info) error
	// checkWhole refuses a file that lacks part of what its headers promise.
	checkWhole() error

	// segments returns what is loaded, as the original of a debug file had it.
	segments() []segment
	base() uint64
	// isFixed reports whether the file is sure to run at its link-time addresses.
	isFixed() bool
	// sectionAddr takes the format's own names.
	sectionAddr(name string) (addr uint64, ok bool)
	// codeRange gives start >= end if it is unknown.
	codeRange() (start, end uint64)

	hasSection(name string) bool
	// sectionBytes reads a section that the file has.
	sectionBytes(ctx context.Context, name string) ([]byte, error)
	dwarfSections() (dwarfidx.Sections, error)
	// debugPlaces returns where only this format keeps the debug file of f.
	debugPlaces(f *File) []place

	// symbolCount serves to compare two files of one build.
	symbolCount() uint64
	// symbols takes the file that runs, since a debug file lacks the tables that
	// say where functions without a symbol start.
	symbols(ctx context.Context, program format) (*symtab.Table, error)
	exports(ctx context.Context) (*symtab.Table, error)
	exportsSource() string
	// stubSpans returns the addresses among which stubs can name any.
	stubSpans() []rangetab.Span
	stubs(ctx context.Context, ifuncName func(resolver uint64) string) ([]symtab.Symbol, error)
	mayBeGo() bool
	goTable(ctx context.Context) (*pclntab.Table, error)

	// missReason explains a miss in a file for which there is no DWARF.
	missReason(hasSymbols bool) symbolize.Miss
}

// formats are tried in turn, until one gives other than errOtherFormat.
var formats = [...]func(f *File, r io.ReaderAt, size int64) (format, error){openELF, openMachO, openPE}

var errOtherFormat = errors.New("it is of another format")

// An image is one file: the program, or a companion.
type image struct {
	format
	contents     *section.Reader
	size, stored int64
	at           place // zero if it came from memory or a reader
	hasDWARF     bool
	aliases      func() []place // of at
	dwarf        once.Cell[dwarfidx.Sections]
}

// sections returns the same readers each time, so that each is decoded once.
func (m *image) sections() (dwarfidx.Sections, error) {
	sections, err := m.dwarf.Get(func(sections *dwarfidx.Sections) (err error) {
		*sections, err = m.dwarfSections()
		return err
	})
	if err != nil {
		return nil, err
	}
	return *sections, nil
}

// read returns a cursor over a section that the file has.
func (m *image) read(ctx context.Context, name string) (cursor.Cursor, error) {
	data, err := m.sectionBytes(ctx, name)
	return cursor.Cursor{Data: data, BigEndian: cursor.IsBigEndian(m.byteOrder())}, err
}

// withoutPLT is what the formats other than ELF share.
type withoutPLT struct{}

const exportsSource = "exports"

func (withoutPLT) exportsSource() string      { return exportsSource }
func (withoutPLT) stubSpans() []rangetab.Span { return nil }
func (withoutPLT) stubs(context.Context, func(uint64) string) ([]symtab.Symbol, error) {
	return nil, nil
}

// Linkers make a handful of segments, and the search for Go's table reads through them.
const maxGoRegions = 64

// goBuildIDIn reads the ID with which Go starts its code, outside ELF. A C
// linker may put other code first, so it looks as far as the go command does.
func goBuildIDIn(code *io.SectionReader) string {
	start := make([]byte, min(code.Size(), 32<<10))
	n, _ := code.ReadAt(start, 0) // what could be read may be enough
	_, rest, _ := strings.Cut(string(start[:n]), "\xff Go build ID: \"")
	if id, _, ended := strings.Cut(rest, "\"\n \xff"); ended {
		return id
	}
	return ""
}
