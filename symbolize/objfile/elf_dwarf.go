package objfile

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/budget"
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
			r = io.NewSectionReader(&relocated{Holder: budget.Hold(m.Account()), file: m, name: s.Name, table: tables[i], stored: r, symbols: &symbols}, 0, r.Size())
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
	budget.Holder
	file    *elfFile
	name    string
	table   *elffile.Section
	stored  *io.SectionReader
	symbols *once.Cell[*elffile.SymbolTable]
	patched once.Cell[bytes.Reader]
}

func (r *relocated) ReadAt(p []byte, offset int64) (int, error) {
	return r.ReadAtContext(context.Background(), p, offset)
}

func (r *relocated) ReadAtContext(ctx context.Context, p []byte, offset int64) (int, error) {
	patched, err := r.patched.GetContext(ctx, func(patched *bytes.Reader) error { return r.patch(ctx, patched) })
	if err != nil {
		return 0, err
	}
	return patched.ReadAt(p, offset)
}

func (r *relocated) patch(ctx context.Context, patched *bytes.Reader) error {
	file, release := r.file.Under(ctx)
	defer release()
	symbols, err := r.symbols.GetContext(ctx, func(t **elffile.SymbolTable) (err error) {
		if *t, err = file.Symbols(elffile.SectionSymbols); err == nil {
			r.file.memory.Add((*t).Memory())
		}
		return err
	})
	if err != nil {
		return err
	}
	w := section.Window{Context: ctx}
	data, err := w.Read(section.New(r.name, r.stored), 0, uint64(r.stored.Size()), 0)
	if err != nil {
		return err
	}
	if err := file.Relocate(data, r.table, *symbols); err != nil {
		return err
	}
	r.file.memory.Add(len(data))
	patched.Reset(data)
	return nil
}
