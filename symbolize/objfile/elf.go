package objfile

import (
	"context"
	"encoding/binary"
	"io"
	"strings"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/plt"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

type elfFile struct {
	*elffile.File
	memory *meter.Meter
}

func openELF(f *File, r io.ReaderAt, size int64) (format, error) {
	elf, err := elffile.Open(r, size)
	if err == elffile.ErrNotELF {
		return nil, errOtherFormat
	} else if err != nil {
		return nil, err
	}
	f.memory.Add(meter.Slice(elf.Sections), elf.NamesSize, meter.Slice(elf.Segments))
	elf.Decompress = f.inflated.Open
	if elf.Type == elffile.Relocatable {
		elf.Place(f.sectionAddrs)
	}
	return &elfFile{File: elf, memory: &f.memory}, nil
}

func (m *elfFile) buildID() ([]byte, error) {
	id, err := elfnote.BuildID(m.File, m.Size)
	if err == elfnote.ErrNoBuildID {
		return nil, nil
	}
	return id, err
}

func (m *elfFile) name() string                { return "ELF" }
func (m *elfFile) arch() string                { return "" }
func (m *elfFile) byteOrder() binary.ByteOrder { return m.ByteOrder() }

func (m *elfFile) describe(info *Info) error {
	info.GoBuildID, _ = elfnote.GoBuildID(m.File, m.Size) // the notes of buildID, so its error
	return nil
}

func (m *elfFile) checkWhole() error {
	for _, s := range m.Sections {
		if size := uint64(m.Size); s.Type != elffile.SectionNoBits && s.Type != 0 && s.Size > size-min(size, s.Offset) {
			return &symbolize.DamageError{Section: s.Name, Offset: size - min(size, s.Offset), Cause: "the file is cut short"}
		}
	}
	return nil
}

func (m *elfFile) hasSection(name string) bool { return m.find(name) != nil }

func (m *elfFile) sectionBytes(ctx context.Context, name string) ([]byte, error) {
	bound, release := m.Under(ctx)
	defer release()
	return bound.Bytes(m.find(name))
}

func (m *elfFile) find(name string) *elffile.Section {
	s := m.Section(name)
	if tail, debug := strings.CutPrefix(name, ".debug_"); s == nil && debug {
		return m.Section(".zdebug_" + tail)
	}
	return s
}

func (m *elfFile) debugPlaces(*File) []place { return nil }

func (m *elfFile) symbolCount() uint64 {
	if !m.HasSymbols(elffile.SectionSymbols) {
		return 0
	}
	return m.SectionOfType(elffile.SectionSymbols).Size / uint64(8+2*m.WordSize)
}

func (m *elfFile) symbols(context.Context, format) (*symtab.Table, error) {
	return symtab.Static(m.File, m.Size)
}
func (m *elfFile) exports(context.Context) (*symtab.Table, error) {
	return symtab.Dynamic(m.File, m.Size)
}
func (m *elfFile) exportsSource() string { return symtab.DynamicSource }

func (m *elfFile) stubSpans() (spans []rangetab.Span) {
	for _, s := range plt.Sections(m.File) {
		spans = append(spans, rangetab.Span{First: s.Addr, Last: s.Addr + s.Size - 1})
	}
	return spans
}

func (m *elfFile) stubs(ctx context.Context, ifuncName func(resolver uint64) string) ([]symtab.Symbol, error) {
	bound, release := m.Under(ctx)
	defer release()
	return plt.Symbols(bound, ifuncName)
}

func (m *elfFile) mayBeGo() bool {
	_, _, possible := m.GoSections()
	return possible
}

func (m *elfFile) goTable(ctx context.Context) (*pclntab.Table, error) {
	bound, release := m.Under(ctx)
	defer release()
	return pclntab.FromELF(bound, m.Size)
}

func (m *elfFile) missReason(hasSymbols bool) symbolize.Miss {
	switch {
	case hasSymbols:
		return symbolize.ErrBetweenSymbols
	case m.hasSection(debugLinkSection):
		return symbolize.ErrNoDebugFile
	}
	return symbolize.ErrStripped
}
