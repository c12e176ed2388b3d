package objfile

import (
	"bytes"
	"io"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// dwarfImage returns the file that has the DWARF, or nil.
func (f *File) dwarfImage() *image {
	if f.main.hasDWARF {
		return f.main
	}
	if debug := f.debugFile(); debug != nil && debug.hasDWARF {
		return debug
	}
	return nil
}

func (f *File) openDWARF() (*dwarfidx.Index, error) {
	if _, err := f.debug.Get(f.findDebugFile); err != nil {
		return nil, err
	}
	m := f.dwarfImage()
	if m == nil {
		return nil, symbolize.ErrStripped
	}
	sections, err := m.dwarfSections()
	if err != nil {
		return nil, err
	}
	opts := []dwarfidx.Option{dwarfidx.LinkageNames(f.linkageName), dwarfidx.Supplement(f.supplementSections), dwarfidx.SplitFiles(f.findSplit)}
	if start, end := m.codeRange(); start < end {
		opts = append(opts, dwarfidx.CodeRange(start, end))
	}
	return dwarfidx.New(sections, m.ByteOrder(), opts...), nil
}

func (m *image) dwarfSections() (dwarfidx.Sections, error) {
	sections := make(dwarfidx.Sections)
	var symbols once.Cell[*elffile.SymbolTable]
	var tables map[int]*elffile.Section
	if m.Type == elffile.Relocatable {
		tables = m.RelocationTables()
	}
	for i := range m.Sections {
		s := &m.Sections[i]
		name := strings.Replace(s.Name, ".zdebug_", ".debug_", 1)
		if !strings.HasPrefix(name, ".debug_") || s.Flags&elffile.FlagGroup != 0 { // a group holds one type
			continue
		}
		r, err := m.Contents(s)
		switch {
		case once.IsDamage(err): // which concerns only the lookups that need this section
			r = io.NewSectionReader(unreadable{err: err}, 0, unknownSize)
		case err != nil:
			return nil, err
		case tables[i] != nil:
			r = io.NewSectionReader(&relocated{image: m, name: s.Name, table: tables[i], stored: r, symbols: &symbols}, 0, r.Size())
		}
		// In a .dwo file gcc puts each type in a section of this name too, before the unit.
		sections[name] = r
	}
	return sections, nil
}

// relocated is a debug section of a relocatable file, patched on first need.
type relocated struct {
	*image
	name    string
	table   *elffile.Section
	stored  *io.SectionReader
	symbols *once.Cell[*elffile.SymbolTable]
	patched once.Cell[io.ReaderAt]
}

func (r *relocated) ReadAt(p []byte, offset int64) (int, error) {
	patched, err := r.patched.Get(r.patch)
	if err != nil {
		return 0, err
	}
	return (*patched).ReadAt(p, offset)
}

func (r *relocated) patch(patched *io.ReaderAt) error {
	symbols, err := r.symbols.Get(func(t **elffile.SymbolTable) (err error) {
		*t, err = r.Symbols(elffile.SectionSymbols)
		return err
	})
	if err != nil {
		return err
	}
	data, err := section.New(r.name, r.stored).All()
	if err != nil {
		return err
	}
	r.memory.Add(len(data))
	*patched = bytes.NewReader(data)
	return r.Relocate(data, r.table, *symbols)
}

// unknownSize lets reads of an unreadable section reach its error.
const unknownSize = 1 << 24

type unreadable struct{ err error }

func (u unreadable) ReadAt([]byte, int64) (int, error) { return 0, u.err }
