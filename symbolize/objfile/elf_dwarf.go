package objfile

import (
	"bytes"
	"io"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
)

func (m *elfFile) dwarfSections() (dwarfidx.Sections, error) {
	sections := make(dwarfidx.Sections)
	var symbols once.Cell[*elffile.SymbolTable]
	var tables map[int]*elffile.Section
	if m.Type == elffile.Relocatable {
		tables = m.RelocationTables()
	}
	for i := range m.Sections {
		s := &m.Sections[i]
		name := plainName(s.Name)
		if !strings.HasPrefix(name, ".debug_") || s.Flags&elffile.FlagGroup != 0 { // a group holds one type
			continue
		}
		r, err := m.Contents(s)
		if err == nil && tables[i] != nil {
			r = io.NewSectionReader(&relocated{elfFile: m, name: s.Name, table: tables[i], stored: r, symbols: &symbols}, 0, r.Size())
		}
		// In a .dwo file gcc puts each type in a section of this name too, before the unit.
		if err := addSection(sections, name, r, err); err != nil {
			return nil, err
		}
	}
	return sections, nil
}

// relocated is a debug section of a relocatable file, patched on first need.
type relocated struct {
	*elfFile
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
