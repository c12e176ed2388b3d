package objfile

import (
	"context"
	"io"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/inflate"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// dwarfImage returns the file that has the DWARF, or nil.
func (f *File) dwarfImage(ctx context.Context) *image {
	if f.main.hasDWARF {
		return f.main
	}
	if debug := f.debugFile(ctx); debug != nil && debug.hasDWARF {
		return debug
	}
	return nil
}

func (f *File) openDWARF(ctx context.Context) (*checkedDWARF, error) {
	if _, err := f.searchDebugFile(ctx); err != nil {
		return nil, err
	}
	m := f.dwarfImage(ctx)
	if m == nil {
		return nil, symbolize.ErrStripped
	}
	sections, err := m.sections()
	if err != nil {
		return nil, err
	}
	opts := []dwarfidx.Option{
		dwarfidx.LinkageNamesContext(f.linkageName), dwarfidx.SupplementContext(f.supplementSections), dwarfidx.SplitFilesContext(f.findSplit),
	}
	if start, end := m.codeRange(); start < end {
		opts = append(opts, dwarfidx.CodeRange(start, end))
	}
	return &checkedDWARF{ctx: context.Background(), index: dwarfidx.New(sections, m.byteOrder(), opts...), inflated: &f.inflated}, nil
}

// addSection adds a section as it was opened. Damage concerns only the lookups
// that need that section.
func addSection(sections dwarfidx.Sections, name string, r *io.SectionReader, err error) error {
	if symbolize.IsPermanent(err) {
		r, err = io.NewSectionReader(unreadable{err: err}, 0, unknownSize), nil
	}
	sections[name] = r
	return err
}

// plainName returns the name that a section has when it is not compressed.
func plainName(name string) string { return strings.Replace(name, ".zdebug_", ".debug_", 1) }

// inflated returns the contents of a section that may be compressed in the
// manner of .zdebug, which Go and MinGW use.
func inflated(name string, stored *io.SectionReader, group *inflate.Group) (*io.SectionReader, error) {
	if !strings.HasPrefix(name, ".zdebug_") {
		return stored, nil
	}
	stream, size, err := section.ZlibStream(name, stored)
	if stream == nil {
		return stored, err
	}
	return group.Open(name, inflate.Zlib, stream, size)
}

// unknownSize lets reads of an unreadable section reach its error.
const unknownSize = 1 << 24

type unreadable struct{ err error }

func (u unreadable) ReadAt([]byte, int64) (int, error) { return 0, u.err }
