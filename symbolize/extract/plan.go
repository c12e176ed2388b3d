package extract

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/format/plt"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
)

// A plan says what becomes of each section.
type plan struct {
	config
	file   *elffile.File
	raw    rawHeaders
	packer packer
	parts  []part // the original's sections by number, then Go's, then the names
}

// A part is a section of the extract.
type part struct {
	elffile.Section // as it will be, but for what compression and placing change
	entrySize       uint64
	nameAt          uint32
	contents        *contents // nil if it is dropped
	compressible    bool
}

const (
	sectionStrings            = 3
	sectionGroup              = 17
	sectionVersionDefinitions = 0x6ffffffd
	sectionVersionNeeds       = 0x6ffffffe

	goTable = ".gopclntab"
)

// neededDWARF has the sections that lookups read, without ".debug_" and ".dwo".
var neededDWARF = []string{
	"info", "abbrev", "line", "aranges", "ranges", "rnglists", "str", "line_str", "str_offsets", "addr", "cu_index", "sup",
}

func newPlan(ctx context.Context, f *elffile.File, c config) (p *plan, err error) {
	if len(f.Sections) == 0 {
		return nil, &symbolize.UnsupportedError{Section: "ELF header", Feature: "extracting from a file without section headers"}
	}
	const perSection = 300 // as a part, and as a header twice
	if err := f.Account().Fits(perSection * int64(len(f.Sections))); err != nil {
		return nil, section.Exceeded("section header table", 0, err)
	}
	p = &plan{config: c, file: f, parts: make([]part, len(f.Sections))}
	if p.raw, err = readRawHeaders(f); err != nil {
		return nil, err
	}
	for i, kept := range p.choose() {
		if err := p.addOriginal(i, kept); err != nil {
			return nil, err
		}
	}
	if err := p.checkSizes(); err != nil {
		return nil, err
	}
	if err := p.addGo(ctx); err != nil {
		return nil, err
	}
	return p, p.addNames()
}

// choose tells which sections keep their contents.
func (p *plan) choose() []bool {
	f := p.file
	kept, stubs := make([]bool, len(f.Sections)), plt.Sections(f)
	stripped := !f.HasSymbols(elffile.SectionSymbols)
	addendsInPlace := f.Section(".rel.plt") != nil || f.Section(".rel.dyn") != nil
	for i := range f.Sections {
		s := &f.Sections[i]
		switch s.Type {
		case elffile.SectionNote, elffile.SectionSymbols, elffile.SectionSymbolIndexes, elffile.SectionDynamicSymbols, elffile.SectionDynamic,
			elffile.SectionVersions, sectionVersionDefinitions, sectionVersionNeeds, sectionGroup:
			kept[i] = true
		}
		if s.IsRelocations() {
			kept[i] = len(stubs) > 0 && s.Flags&elffile.FlagAlloc != 0 ||
				uint64(s.Info) < uint64(len(kept)) && isNeededDWARF(f.Sections[s.Info].Name)
		}
		switch s.Name {
		case ".gnu_debuglink", ".gnu_debugaltlink", ".gnu_debugdata", ".opd":
			kept[i] = true
		case ".eh_frame", ".eh_frame_hdr", ".bolt.org.eh_frame":
			kept[i] = stripped && f.Type != elffile.Relocatable
		case ".got", ".got.plt": // which then have the resolvers of ifuncs
			kept[i] = len(stubs) > 0 && addendsInPlace
		}
		kept[i] = kept[i] || isNeededDWARF(s.Name) || slices.Contains(stubs, s)
	}
	for i, s := range f.Sections {
		if kept[i] && uint64(s.Link) < uint64(len(kept)) && f.Sections[s.Link].Type == sectionStrings {
			kept[s.Link] = true
		}
	}
	return kept
}

func plainName(name string) string { return strings.Replace(name, ".zdebug_", ".debug_", 1) }

func isNeededDWARF(name string) bool {
	kind, ok := strings.CutPrefix(plainName(name), ".debug_")
	return ok && slices.Contains(neededDWARF, strings.TrimSuffix(kind, ".dwo"))
}

func (p *plan) addOriginal(i int, kept bool) (err error) {
	s, to := &p.file.Sections[i], &p.parts[i]
	kept = kept && i > 0 && s.Type != elffile.SectionNoBits
	if !kept && (i == 0 || s.Flags&elffile.FlagAlloc == 0) {
		return nil
	}
	to.Section, to.entrySize = *s, p.raw.entrySize(i)
	to.Name, to.Flags = plainName(s.Name), s.Flags&^flagCompressed
	switch {
	case !kept:
		to.Type = elffile.SectionNoBits
		if s.Name == goTable { // other readers take the first section of that name
			to.Name += ".nobits"
		}
	case s.Name == ".rela.dyn" && s.Type == elffile.SectionRela || s.Name == ".rel.dyn" && s.Type == elffile.SectionRel:
		to.contents, err = p.slotRelocations(s)
	default:
		to.contents, err = storedContents(p.file, s)
		to.compressible = isNeededDWARF(s.Name) && s.Flags&elffile.FlagAlloc == 0
	}
	return err
}

// slotRelocations returns the relocations that fill the slots through which stubs
// jump. The others can take megabytes, unless they are packed.
func (p *plan) slotRelocations(s *elffile.Section) (*contents, error) {
	f := p.file
	var tables []elffile.Section
	for _, name := range []string{".got", ".got.plt"} {
		if i := slices.IndexFunc(f.Sections, func(s elffile.Section) bool { return s.Name == name }); i >= 0 {
			tables = append(tables, f.Sections[i])
		}
	}
	data, err := f.Bytes(s)
	size := 2 * f.WordSize
	if s.Type == elffile.SectionRela {
		size += f.WordSize
	}
	kept := data[:0]
	for record := range slices.Chunk(data[:len(data)-len(data)%size], size) {
		c := f.Cursor(record)
		addr := f.Word(&c)
		if slices.ContainsFunc(tables, func(t elffile.Section) bool { return addr-t.Addr < t.Size }) {
			kept = append(kept, record...)
		}
	}
	return inMemory(s.Name, bytes.Clone(kept)), err
}

// checkSizes keeps the output in proportion to the input.
func (p *plan) checkSizes() error {
	var stored, plain uint64
	limit := uint64(p.file.Account().WorkLimit())
	for i, part := range p.parts {
		if part.contents == nil {
			continue
		}
		stored += p.file.Sections[i].Size
		plain += min(part.contents.size, limit+1)
		switch {
		case stored > uint64(p.file.Size):
			return &symbolize.DamageError{Section: part.Name, Cause: "it overlaps other sections"}
		case plain > limit:
			return section.Exceeded(part.Name, 0, p.file.Account().OutOfWork())
		}
	}
	return nil
}

func (p *plan) addGo(ctx context.Context) error {
	table, err := pclntab.FromELF(p.file, p.file.Size)
	if errors.Is(err, symbolize.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if !p.chosen {
		p.method = Zstd
	}
	regions, err := table.WithContext(ctx).(*pclntab.Table).Regions()
	for i, r := range regions {
		s := elffile.Section{Name: ".go.data", Type: elffile.SectionProgram, Addr: r.Addr, Align: 1}
		if i == 0 {
			s.Name = goTable
		} else if r.Search {
			s.Name = ".go.module"
		}
		p.parts = append(p.parts, part{Section: s, contents: plainContents(s.Name, r.Data), compressible: true})
	}
	return err
}

// addNames adds a new table of section names, since the old may hold symbols' too.
func (p *plan) addNames() error {
	const name = ".shstrtab"
	p.parts = append(p.parts, part{Section: elffile.Section{Name: name, Type: sectionStrings, Align: 1}})
	names, offsets := []byte{0}, map[string]uint32{"": 0}
	for i := range p.parts {
		s := &p.parts[i]
		if _, known := offsets[s.Name]; !known {
			offsets[s.Name] = uint32(len(names))
			names = append(append(names, s.Name...), 0)
		}
		if err := p.file.Account().Fits(4 * int64(len(names))); err != nil {
			return section.Exceeded(name, 0, err)
		}
		s.nameAt = offsets[s.Name]
	}
	p.parts[len(p.parts)-1].contents = inMemory(name, names)
	return nil
}

func inMemory(name string, data []byte) *contents {
	return plainContents(name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}
