package objfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"math"

	"github.com/symkit/symkit/internal/format/inflate"
	"github.com/symkit/symkit/internal/format/pefile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/pdb"
	"github.com/symkit/symkit/symbolize/symtab"
)

type peFile struct {
	*pefile.File
	inflated *inflate.Group
	identity once.Cell[*pefile.CodeView]
}

func (f *File) openPE(r io.ReaderAt, size int64) (Container, error) {
	file, err := pefile.Open(r, size)
	if err == pefile.ErrNotPE {
		return nil, ErrFormat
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

func (m *peFile) byteOrder() binary.ByteOrder { return binary.LittleEndian }
func (m *peFile) checkWhole() error           { return m.CheckWhole() }

func (m *peFile) Identity() (debugfind.Identity, error) {
	id := debugfind.Identity{Format: "PE", Arch: m.Arch(), CodeID: fmt.Sprintf("%08X%x", m.TimeStamp, m.ImageSize)}
	var err error
	id.BuildID, err = m.buildID()
	if record, _ := m.codeView(); record != nil {
		id.DebugName = baseName(record.Path)
	}
	if code, err := m.Section(".text"); err == nil {
		id.GoBuildID = goBuildIDIn(code)
	}
	return id, err
}

// Providers cannot rule Go out, since it gives its sections the usual names.
func (m *peFile) Providers() []Provider {
	return append(nativeProviders(true, exportsSource), Provider{Name: pdb.Source, HasLines: true, Open: m.findPDB})
}

func (m *peFile) addrOf(s *pefile.Section) uint64 { return m.ImageBase + uint64(s.RVA) }

// Layout leaves out the offsets that a debug-only file has dropped.
func (m *peFile) Layout() Layout {
	headers := Segment{Addr: m.ImageBase, MemSize: uint64(m.HeaderSize), FileSize: uint64(m.HeaderSize)}
	l := Layout{Base: m.ImageBase, Segments: []Segment{headers}}
	for i := range m.Sections {
		if s := &m.Sections[i]; !s.IsDiscardable() {
			l.Segments = append(l.Segments, Segment{Addr: m.addrOf(s), MemSize: uint64(s.MemSize), Offset: uint64(s.Offset), FileSize: uint64(s.FileSize)})
		}
	}
	return l
}

func (m *peFile) sectionAddr(name string) (addr uint64, ok bool) {
	if s := m.File.Section(name); s != nil && !s.IsDiscardable() {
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
		if s := &m.Sections[i]; s.FileSize > 0 && isSection(s.Name, name) {
			return s
		}
	}
	return nil
}

func (m *peFile) Section(name string) (*io.SectionReader, error) {
	s := m.find(name)
	if s == nil {
		return nil, fs.ErrNotExist
	}
	stored, err := m.Contents(s)
	if err != nil {
		return nil, err
	}
	return inflated(s.Name, stored, m.inflated)
}

func (m *peFile) hasSection(name string) bool { return m.find(name) != nil }

func (m *peFile) symbolCount() uint64 { return uint64(m.SymbolCount) }
func (m *peFile) exports(ctx context.Context) (*symtab.Table, error) {
	bound, release := m.Under(ctx)
	defer release()
	return bound.Exports(exportsSource)
}

func (m *peFile) symbols(ctx context.Context, program native) (*symtab.Table, error) {
	original, _ := program.(*peFile)
	bound, release := m.Under(ctx)
	defer release()
	running, release := cmp.Or(original, m).Under(ctx)
	defer release()
	return bound.Symbols(symtab.StaticSource, running)
}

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
	if m.File.Section(debugLinkSection) != nil {
		return symbolize.ErrNoDebugFile
	}
	if record, _ := m.codeView(); record != nil && record.Path != "" { // MinGW writes a record without one, as a build ID
		return symbolize.ErrNeedsPDB
	}
	return symbolize.ErrStripped
}
