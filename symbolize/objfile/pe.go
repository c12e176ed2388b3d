package objfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"math"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/inflate"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/pefile"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

type peFile struct {
	*pefile.File
	withoutPLT
	inflated *inflate.Group
	identity once.Cell[*pefile.CodeView]
}

func openPE(f *File, r io.ReaderAt, size int64) (format, error) {
	file, err := pefile.Open(r, size)
	if err == pefile.ErrNotPE {
		return nil, errOtherFormat
	} else if err != nil {
		return nil, err
	}
	f.memory.Add(meter.Slice(file.Sections), 16*len(file.Sections)) // with their names
	return &peFile{File: file, inflated: &f.inflated}, nil
}

// codeView returns nil for a file that has no such record.
func (m *peFile) codeView() (*pefile.CodeView, error) {
	record, err := m.identity.Get(func(record **pefile.CodeView) (err error) {
		*record, err = m.CodeView()
		return err
	})
	if err != nil {
		return nil, err
	}
	return *record, nil
}

func (m *peFile) buildID() ([]byte, error) {
	record, err := m.codeView()
	if record == nil {
		return nil, err
	}
	return binary.BigEndian.AppendUint32(bytes.Clone(record.GUID[:]), record.Age), nil
}

func (m *peFile) name() string                { return "PE" }
func (m *peFile) arch() string                { return "" }
func (m *peFile) byteOrder() binary.ByteOrder { return binary.LittleEndian }
func (m *peFile) checkWhole() error           { return m.CheckWhole() }
func (m *peFile) base() uint64                { return m.ImageBase }
func (m *peFile) isFixed() bool               { return false }

func (m *peFile) describe(info *Info) error {
	if record, _ := m.codeView(); record != nil { // buildID has the error
		info.CodeView = new(CodeView(*record))
	}
	if s := m.Section(".text"); s != nil {
		if code, err := m.Contents(s); err == nil {
			info.GoBuildID = goBuildIDIn(code)
		}
	}
	return m.CheckWhole()
}

func (m *peFile) addrOf(s *pefile.Section) uint64 { return m.ImageBase + uint64(s.RVA) }

// segments leaves out the offsets that a debug-only file has dropped.
func (m *peFile) segments() []segment {
	segments := []segment{{addr: m.ImageBase, memSize: uint64(m.HeaderSize), fileSize: uint64(m.HeaderSize)}}
	for i := range m.Sections {
		if s := &m.Sections[i]; !s.IsDiscardable() {
			segments = append(segments, segment{addr: m.addrOf(s), memSize: uint64(s.MemSize), offset: uint64(s.Offset), fileSize: uint64(s.FileSize)})
		}
	}
	return segments
}

func (m *peFile) sectionAddr(name string) (addr uint64, ok bool) {
	if s := m.Section(name); s != nil && !s.IsDiscardable() {
		return m.addrOf(s), true
	}
	return 0, false
}

func (m *peFile) codeRange() (start, end uint64) {
	start = math.MaxUint64
	for i := range m.Sections {
		if s := &m.Sections[i]; s.IsCode() && s.MemSize > 0 {
			start, end = min(start, m.addrOf(s)), max(end, m.addrOf(s)+uint64(s.MemSize))
		}
	}
	return start, end
}

func (m *peFile) find(name string) *pefile.Section {
	for i := range m.Sections {
		if s := &m.Sections[i]; s.FileSize > 0 && plainName(s.Name) == name {
			return s
		}
	}
	return nil
}

func (m *peFile) contents(s *pefile.Section) (*io.SectionReader, error) {
	stored, err := m.Contents(s)
	if err != nil {
		return nil, err
	}
	return inflated(s.Name, stored, m.inflated)
}

func (m *peFile) hasSection(name string) bool { return m.find(name) != nil }

func (m *peFile) sectionBytes(ctx context.Context, name string) ([]byte, error) {
	r, err := m.contents(m.find(name))
	if err != nil {
		return nil, err
	}
	w := section.Window{Context: ctx}
	return w.Read(section.New(name, r), 0, uint64(r.Size()), 0)
}

func (m *peFile) dwarfSections() (dwarfidx.Sections, error) {
	sections := make(dwarfidx.Sections)
	for i := range m.Sections {
		s := &m.Sections[i]
		if name := plainName(s.Name); strings.HasPrefix(name, ".debug_") && sections[name] == nil {
			r, err := m.contents(s)
			if err := addSection(sections, name, r, err); err != nil {
				return nil, err
			}
		}
	}
	return sections, nil
}

func (m *peFile) debugPlaces(*File) []place { return nil }
func (m *peFile) symbolCount() uint64       { return uint64(m.SymbolCount) }
func (m *peFile) exports(ctx context.Context) (*symtab.Table, error) {
	bound, release := m.Under(ctx)
	defer release()
	return bound.Exports(exportsSource)
}

func (m *peFile) symbols(ctx context.Context, program format) (*symtab.Table, error) {
	original, _ := program.(*peFile)
	bound, release := m.Under(ctx)
	defer release()
	running, release := cmp.Or(original, m).Under(ctx)
	defer release()
	return bound.Symbols(symtab.StaticSource, running)
}

// mayBeGo cannot tell, since Go gives its sections the usual names.
func (m *peFile) mayBeGo() bool { return true }

func (m *peFile) goTable(ctx context.Context) (*pclntab.Table, error) {
	bound, release := m.Under(ctx)
	defer release()
	image := pclntab.Image{WordSize: m.WordSize}
	for i := range m.Sections {
		s := &m.Sections[i]
		if left := m.Size - int64(s.Offset); left > 0 && !s.IsDiscardable() && len(image.Regions) < maxGoRegions { // what is left of a cut file still answers
			data := io.NewSectionReader(bound, int64(s.Offset), min(int64(s.FileSize), left))
			image.Regions = append(image.Regions, pclntab.Region{Addr: m.addrOf(s), Data: data, Search: s.Name == ".data" && s.IsWritable()})
		}
	}
	return pclntab.New(image)
}

func (m *peFile) missReason(hasSymbols bool) symbolize.Miss {
	if hasSymbols {
		return symbolize.ErrBetweenSymbols
	}
	if m.Section(debugLinkSection) != nil {
		return symbolize.ErrNoDebugFile
	}
	if record, _ := m.codeView(); record != nil && record.Path != "" { // MinGW writes a record without one, as a build ID
		return symbolize.ErrNeedsPDB
	}
	return symbolize.ErrStripped
}
