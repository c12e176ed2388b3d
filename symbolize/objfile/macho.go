package objfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"io"
	"io/fs"
	"math"
	"strings"

	"github.com/symkit/symkit/internal/format/inflate"
	"github.com/symkit/symkit/internal/format/machofile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

type machOFile struct {
	*machofile.File
	inflated *inflate.Group
}

func (f *File) openMachO(r io.ReaderAt, size int64) (Container, error) {
	file, err := machofile.Open(r, size, f.arch)
	if err == machofile.ErrNotMachO {
		return nil, ErrFormat
	} else if err != nil {
		return nil, err
	}
	f.memory.Add(meter.Slice(file.Sections), 2*machofile.NameSize*len(file.Sections), meter.Slice(file.Segments))
	return &machOFile{File: file, inflated: &f.inflated}, nil
}

func (m *machOFile) buildID() ([]byte, error) { return bytes.Clone(m.UUID), nil }
func (m *machOFile) checkWhole() error        { return m.CheckWhole() }

func (m *machOFile) byteOrder() binary.ByteOrder {
	if m.BigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (m *machOFile) Identity() (debugfind.Identity, error) {
	id := debugfind.Identity{Format: "Mach-O", Arch: m.Arch(), BuildID: bytes.Clone(m.UUID), CodeID: hex.EncodeToString(m.UUID)}
	if s := m.File.Section("__text"); s != nil && m.goModule() != nil {
		if code, err := m.Contents(s); err == nil {
			id.GoBuildID = goBuildIDIn(code)
		}
	}
	return id, nil
}

func (m *machOFile) Providers() []Provider {
	return append(nativeProviders(m.goModule() != nil, exportsSource), debugMapProvider)
}

func (m *machOFile) Layout() Layout {
	l := Layout{Base: m.Base()}
	for _, s := range m.Segments {
		if s.IsLoaded() {
			l.Segments = append(l.Segments, Segment{Addr: s.Addr, MemSize: s.MemSize, Offset: m.Start + s.Offset, FileSize: s.FileSize})
		}
	}
	if m.Type == machofile.DSYM {
		m.restoreOffsets(l.Segments)
	}
	return l
}

// restoreOffsets gives segments their places in the thin original, which mirrors
// memory up to the first byte that is zero-filled.
func (m *machOFile) restoreOffsets(segments []Segment) {
	base, end := m.Base(), uint64(0)
	for _, s := range m.Sections {
		if s.Segment != machofile.DWARFSegment && !s.IsZeroFilled() {
			end = max(end, s.Addr+s.Size)
		}
	}
	for _, s := range m.Sections {
		if s.IsZeroFilled() {
			end = min(end, s.Addr)
		}
	}
	for i := range segments {
		s := &segments[i]
		s.Offset, s.FileSize = s.Addr-base, min(s.MemSize, end-min(end, s.Addr))
	}
}

func (m *machOFile) sectionAddr(name string) (addr uint64, ok bool) {
	segment, name, qualified := strings.Cut(name, ",")
	if !qualified {
		name = segment
	}
	for _, s := range m.Sections {
		if s.Name == name && s.Segment != machofile.DWARFSegment && (!qualified || s.Segment == segment) {
			return s.Addr, true
		}
	}
	return 0, false
}

func (m *machOFile) codeRange() (start, end uint64) {
	start = math.MaxUint64
	for i := range m.Sections {
		if s := &m.Sections[i]; s.IsCode() && s.Size > 0 {
			start, end = min(start, s.Addr), max(end, s.Addr+s.Size)
		}
	}
	return start, end
}

// elfName returns the name that a section of debug information has in ELF, or "".
func elfName(s *machofile.Section) string {
	name := "." + strings.TrimPrefix(s.Name, "__")
	plain := plainName(name)
	if s.Segment != machofile.DWARFSegment || !strings.HasPrefix(plain, ".debug_") {
		return ""
	}
	for _, whole := range [...]string{".debug_str_offsets", ".debug_line_str", ".debug_rnglists", ".debug_loclists"} {
		if rest, cut := strings.CutPrefix(whole, plain); cut && len(s.Name) == machofile.NameSize {
			return name + rest
		}
	}
	return name
}

func (m *machOFile) find(name string) *machofile.Section {
	for i := range m.Sections {
		if s := &m.Sections[i]; s.Segment == machofile.DWARFSegment && plainName(elfName(s)) == name {
			return s
		}
	}
	return m.File.Section(name)
}

func (m *machOFile) Section(name string) (*io.SectionReader, error) {
	s := m.find(name)
	if s == nil {
		return nil, fs.ErrNotExist
	}
	stored, err := m.Contents(s)
	if err != nil {
		return nil, err
	}
	return inflated(elfName(s), stored, m.inflated)
}

func (m *machOFile) hasSection(name string) bool { return m.find(name) != nil }

func (m *machOFile) symbolCount() uint64 { return uint64(m.Defined) }
func (m *machOFile) exports(ctx context.Context) (*symtab.Table, error) {
	bound, release := m.Under(ctx)
	defer release()
	return bound.Exports(exportsSource)
}

func (m *machOFile) symbols(ctx context.Context, program native) (*symtab.Table, error) {
	original, _ := program.(*machOFile)
	bound, release := m.Under(ctx)
	defer release()
	running, release := cmp.Or(original, m).Under(ctx)
	defer release()
	return bound.Symbols(symtab.StaticSource, running)
}

// goModule returns the section that holds the runtime's module record, or nil.
func (m *machOFile) goModule() *machofile.Section {
	if m.Type == machofile.DSYM || m.Type == machofile.Object {
		return nil
	}
	return cmp.Or(m.File.Section("__go_module"), m.File.Section("__noptrdata"))
}

func (m *machOFile) goTable(ctx context.Context) (*pclntab.Table, error) {
	bound, release := m.Under(ctx)
	defer release()
	home := m.goModule()
	if home == nil {
		return nil, symbolize.ErrStripped
	}
	readers, err := bound.Loaded(maxGoRegions)
	if err != nil {
		return nil, err
	}
	image := pclntab.Image{WordSize: m.WordSize, ByteOrder: m.byteOrder()}
	if table := m.File.Section("__gopclntab"); table != nil {
		image.TableAddr = table.Addr
	}
	for i, data := range readers {
		s := &m.Segments[i]
		if !s.IsLoaded() {
			continue
		}
		image.Regions = append(image.Regions, pclntab.Region{Addr: s.Addr, Data: data})
		if offset, size := home.Addr-s.Addr, uint64(data.Size()); s.Name == home.Segment && offset < size {
			part := io.NewSectionReader(data, int64(offset), int64(min(home.Size, size-offset)))
			image.Regions = append(image.Regions, pclntab.Region{Addr: home.Addr, Data: part, Search: true})
		}
	}
	return pclntab.New(image)
}

func (m *machOFile) missReason(hasSymbols bool) symbolize.Miss {
	// Stripping leaves the exported symbols, and Apple's adds one local marker.
	if hasSymbols && m.Locals > 1 {
		return symbolize.ErrBetweenSymbols
	}
	return symbolize.ErrStripped
}
