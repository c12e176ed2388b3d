package objfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/addrbits"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/format/inflate"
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

// openDebugInfo opens the DWARF of a native file, or what a debug file of another
// format has in its place.
func openDebugInfo(ctx context.Context, t *Target) (symbolize.Resolver, error) {
	f := t.file
	debug, err := f.searchDebugFile(ctx)
	if err != nil {
		return nil, err
	}
	if debug != nil && debug.native == nil {
		return f.openForeign(ctx, t, debug)
	}
	m := f.dwarfImage(ctx)
	if m == nil {
		return nil, symbolize.ErrStripped
	}
	sections, err := m.sections()
	if err != nil {
		return nil, err
	}
	t.Path = m.name
	return &checkedDWARF{ctx: context.Background(), index: dwarfidx.New(sections, m.native.byteOrder(), f.indexOptions(m)...), inflated: &f.inflated}, nil
}

// indexOptions tells an index what the file knows beyond the DWARF in m.
func (f *File) indexOptions(m *image) []dwarfidx.Option {
	opts := []dwarfidx.Option{
		dwarfidx.FunctionNames(f.newNamer().functionName), dwarfidx.SupplementContext(f.supplementSections), dwarfidx.SplitFilesContext(f.findSplit),
	}
	start, end := m.native.codeRange()
	if start < end {
		opts = append(opts, dwarfidx.CodeRange(start, end))
	}
	switch native := m.native.(type) {
	case *elfFile: // the code of other formats starts far from 0, or dsymutil has pruned their DWARF
		if native.Type != elffile.Relocatable && start < end {
			j := &codeJudge{file: f, entry: native.Entry &^ f.bits.mode, sections: sync.OnceValue(native.codeSections)}
			opts = append(opts, dwarfidx.DiscardedCode(j.judge))
		}
	case *peFile:
		opts = append(opts, dwarfidx.Undecorate())
	}
	if addrbits.HasModeBit(m.native.Arch()) {
		opts = append(opts, dwarfidx.ModeBit())
	}
	if f.qualifies {
		opts = append(opts, dwarfidx.QualifiedNames())
	}
	return opts
}

// openForeign chains the sources of a debug file such as GSYM, and lists them as the first.
func (f *File) openForeign(ctx context.Context, t *Target, debug *image) (symbolize.Resolver, error) {
	var opened []symbolize.Resolver
	for _, p := range debug.Providers() {
		l := f.newLink(debug, p)
		_, err := l.LazyResolver.Open(ctx)
		if errors.Is(err, symbolize.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		if opened == nil {
			t.Source, t.HasLines = l.target.Load().Source, debug.hasLines()
		}
		opened = append(opened, l.LazyResolver)
	}
	switch {
	case opened == nil:
		return nil, symbolize.ErrStripped
	case debug.Layout().Relative:
		return symbolize.Shift(symbolize.Chain(opened...), f.ImageBase()), nil
	}
	return symbolize.Chain(opened...), nil
}

// lookupSections are the sections that lookups read.
var lookupSections = []string{
	".debug_info", ".debug_abbrev", ".debug_line", ".debug_aranges", ".debug_ranges", ".debug_rnglists",
	".debug_str", ".debug_line_str", ".debug_str_offsets", ".debug_addr",
}

// sections returns the same readers each time, so that each is decoded once.
func (m *image) sections() (dwarfidx.Sections, error) {
	sections, err := m.dwarf.Get(func(sections *dwarfidx.Sections) error {
		*sections = make(dwarfidx.Sections)
		names := append(slices.Clip(lookupSections), packageIndex)
		for _, name := range lookupSections {
			names = append(names, name+".dwo")
		}
		for _, name := range names {
			switch r, err := m.Section(name); {
			case err == nil:
				(*sections)[name] = r
			case symbolize.IsPermanent(err): // it concerns only the lookups that need this section
				(*sections)[name] = io.NewSectionReader(unreadable{err: err}, 0, unknownSize)
			case err != fs.ErrNotExist:
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return *sections, nil
}

// plainName returns the name that a section has when it is not compressed.
func plainName(name string) string { return strings.Replace(name, ".zdebug_", ".debug_", 1) }

// isSection reports whether a section so stored has that plain name.
func isSection(stored, name string) bool {
	return stored == name || len(stored) == len(name)+1 && plainName(stored) == name
}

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
