package objfile

import (
	"bytes"
	"context"
	"io"
	"io/fs"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
)

func (m *elfFile) Section(name string) (*io.SectionReader, error) {
	i := m.find(name)
	if i < 0 {
		return nil, fs.ErrNotExist
	}
	r, err := m.Contents(&m.Sections[i])
	if err != nil || m.Type != elffile.Relocatable || m.relocations()[i] == nil {
		return r, err
	}
	patched := &relocated{Holder: budget.Hold(m.Account()), file: m, name: m.Sections[i].Name, table: m.relocations()[i], stored: r}
	return io.NewSectionReader(patched, 0, r.Size()), nil
}

// relocated is a debug section of a relocatable file, patched on first need.
type relocated struct {
	budget.Holder
	file    *elfFile
	name    string
	table   *elffile.Section
	stored  *io.SectionReader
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
	symbols, err := r.file.symbolTable.GetContext(ctx, func(t **elffile.SymbolTable) (err error) {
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
