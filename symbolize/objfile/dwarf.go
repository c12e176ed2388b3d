package objfile

import (
	"io"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
)

func (m *image) hasDWARF() bool {
	return m.Section(".debug_info") != nil || m.Section(".zdebug_info") != nil
}

func (f *File) openDWARF() (*dwarfidx.Index, error) {
	if !f.main.hasDWARF() {
		return nil, symbolize.ErrStripped
	}
	sections, err := f.main.dwarfSections()
	if err != nil {
		return nil, err
	}
	opts := []dwarfidx.Option{dwarfidx.LinkageNames(f.linkageName)}
	if start, end := f.main.codeRange(); start < end {
		opts = append(opts, dwarfidx.CodeRange(start, end))
	}
	return dwarfidx.New(sections, f.main.ByteOrder(), opts...), nil
}

func (m *image) dwarfSections() (dwarfidx.Sections, error) {
	sections := make(dwarfidx.Sections)
	for i := range m.Sections {
		s := &m.Sections[i]
		name := strings.Replace(s.Name, ".zdebug_", ".debug_", 1)
		// Sections in a group hold one type each.
		if !strings.HasPrefix(name, ".debug_") || s.Flags&elffile.FlagGroup != 0 || sections[name] != nil {
			continue
		}
		r, err := m.Contents(s)
		if once.IsDamage(err) { // which concerns only the lookups that need this section
			r = io.NewSectionReader(unreadable{err: err}, 0, unknownSize)
		} else if err != nil {
			return nil, err
		}
		sections[name] = r
	}
	return sections, nil
}

const unknownSize = 1 << 24

type unreadable struct{ err error }

func (u unreadable) ReadAt([]byte, int64) (int, error) { return 0, u.err }
