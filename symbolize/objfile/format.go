package objfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A Container is an opened file of some [Format]. Its methods are safe for
// concurrent use.
type Container interface {
	// Identity says which build the file is of. With an error, it still gives
	// what could be read.
	Identity() (debugfind.Identity, error)
	// Layout says how the addresses of the file relate to each other. It reads nothing.
	Layout() Layout
	// Section returns the contents of a section, decompressed, or an error that
	// matches [fs.ErrNotExist]. Sections of DWARF go by their names in ELF.
	Section(name string) (*io.SectionReader, error)
	// Providers lists the sources that a file of this format may have.
	Providers() []Provider
}

// A Format is a kind of file that [Open] reads. Add one with [Formats].
type Format struct {
	Name string // for [File.Format]
	// Open reads the headers of the size bytes in r, which stays open for as long
	// as the file does. For a file of another format it returns [ErrFormat] itself.
	Open func(r io.ReaderAt, size int64) (Container, error)
}

// A native container is ELF, Mach-O or PE, whose DWARF and symbols may lie in
// other files. A table that is absent gives [symbolize.ErrStripped].
type native interface {
	Container
	// buildID is the cheap part of the identity. It is nil for a file that has none.
	buildID() ([]byte, error)
	Arch() string
	byteOrder() binary.ByteOrder
	// checkWhole refuses a file that lacks part of what its headers promise.
	checkWhole() error
	hasSection(name string) bool
	// sectionAddr takes the format's own names.
	sectionAddr(name string) (addr uint64, ok bool)
	// codeRange gives start >= end if it is unknown.
	codeRange() (start, end uint64)

	// symbolCount serves to compare two files of one build.
	symbolCount() uint64
	// symbols takes the file that runs, since a debug file lacks the tables that
	// say where functions without a symbol start.
	symbols(ctx context.Context, program native) (*symtab.Table, error)
	exports(ctx context.Context) (*symtab.Table, error)
	goTable(ctx context.Context) (*pclntab.Table, error)
	// missReason explains a miss in a file for which there is no DWARF.
	missReason(hasSymbols bool) symbolize.Miss
}

// allFormats lists the formats in the order of trying. The caller's come first,
// so that one can refine a format that is built in.
func (f *File) allFormats() []Format {
	return append(slices.Clip(f.formats),
		Format{"ELF", f.openELF}, Format{"Mach-O", f.openMachO}, Format{"PE", f.openPE},
		Format{"GSYM", openGSYM}, Format{"wasm", f.openWasm}, Format{"PDB", openPDB})
}

// An image is one file: the program, or a companion.
type image struct {
	Container
	native       native // the same container, or nil
	format       string
	contents     *section.Reader
	size, stored int64
	at           regular.Path // zero unless it is on disk
	name         string       // for messages
	changed      time.Time    // zero unless it is on disk
	aliases      func() []regular.Path
	hasDWARF     bool
	dwarf        once.Cell[dwarfidx.Sections]
}

func (f *File) openImage(at regular.Path, stored io.ReaderAt, size int64) (*image, error) {
	r := section.NewReader(stored, f.account)
	for _, format := range f.allFormats() {
		container, err := format.Open(r, size)
		if err == ErrFormat {
			continue
		} else if err != nil {
			return nil, err
		}
		m := &image{Container: container, format: format.Name, contents: r, size: size, stored: section.Stored(stored, size)}
		m.at, m.name, m.aliases = at, at.String(), sync.OnceValue(at.Aliases)
		m.native, _ = container.(native)
		m.hasDWARF = m.hasSection(".debug_info")
		return m, nil
	}
	start := make([]byte, max(0, min(size, 64)))
	n, _ := r.ReadAt(start, 0) // it only adds to the message
	return nil, fmt.Errorf("%w: %s", ErrFormat, describe(string(start[:n])))
}

// describe says what a file that starts so seems to be.
func describe(start string) string {
	switch {
	case start == "":
		return "it is empty"
	case strings.HasPrefix(elffile.Magic, start):
		return "it is cut short"
	case strings.HasPrefix(start, "!<arch>\n"):
		return "it is an archive"
	case strings.HasPrefix(start, "\xca\xfe\xba\xbe"):
		return "it is a Java class"
	case strings.HasPrefix(start, "Microsoft C/C++ MSF"):
		return "it is a PDB file that is cut short, or of an unknown version"
	case strings.HasPrefix(start, "MZ") && strings.Contains(start, "\x00"):
		return "it is a DOS program, or is cut short"
	case !strings.ContainsFunc(start, func(r rune) bool { return r < '\t' || r == utf8.RuneError }):
		return "it is text"
	}
	return fmt.Sprintf("it starts with % x", start[:min(len(start), 4)])
}

func (m *image) hasSection(name string) bool { return m.native != nil && m.native.hasSection(name) }

// hasLines reports whether the file itself has lines for all its code.
func (m *image) hasLines() bool {
	if m.native != nil {
		return m.hasDWARF
	}
	return slices.ContainsFunc(m.Providers(), func(p Provider) bool { return p.HasLines && !p.mayLackLines })
}

func (m *image) buildID() ([]byte, error) {
	if m.native != nil {
		return m.native.buildID()
	}
	id, err := m.Identity()
	return bytes.Clone(id.BuildID), err
}

// read returns a cursor over a section that a native file has.
func (m *image) read(ctx context.Context, name string) (cursor.Cursor, error) {
	c := cursor.Cursor{BigEndian: cursor.IsBigEndian(m.native.byteOrder())}
	r, err := m.Section(name)
	if err == nil {
		w := section.Window{Context: ctx}
		c.Data, err = w.Read(section.New(name, r), 0, uint64(r.Size()), 0)
	}
	return c, err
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
