package objfile

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

// BuildID returns what identifies the build, or nil: ELF's GNU build ID,
// Mach-O's UUID, or PE's [CodeView] GUID and age. Those take 16 and 4 bytes,
// big-endian, so that in hexadecimal they read as they are printed.
func (f *File) BuildID() []byte {
	id, _ := f.main.buildID() // Info tells an unreadable one from none
	return id
}

// Format returns "ELF", "Mach-O" or "PE". Unlike [File.Info], it reads nothing.
func (f *File) Format() string { return f.main.name() }

// Info tells where a file's answers come from, and why some are missing.
type Info struct {
	Format    string // "ELF", "Mach-O" or "PE"
	Arch      string // of a Mach-O file, by Apple's name
	BuildID   []byte
	GoBuildID string
	CodeView  *CodeView // of a PE file that has such a record
	Sources   []Source  // those that exist, in the default order for full frames
	Searches  []Search  // in the order tried, up to the first thousand
	Problems  []error   // damage, and what could not be read or found
}

// CodeView is the identity of a PE file, by which its PDB is matched.
type CodeView struct {
	GUID [16]byte // in the order in which it is printed
	Age  uint32
	Path string // of the PDB as the linker wrote it; "" if there is none
}

// A Source is a table that a file's answers can come from.
type Source struct {
	Name string // as in [symbolize.Frame.Source]
	Path string // of the file that holds it; "" for one opened without a path
}

// Info makes every search that a lookup could, opens each source, reads the
// start of each unit and verifies the checksums of compressed DWARF, so it is for
// diagnosis and not for a hot path. Damage deeper within a unit is among the
// problems once a lookup has met it.
func (f *File) Info() Info {
	if f.owned.closed.Load() {
		return Info{Problems: []error{fs.ErrClosed}}
	}
	info := Info{Format: f.Format(), Arch: f.main.arch()}
	note := func(err error) {
		if err != nil && !errors.Is(err, symbolize.ErrNotFound) {
			info.Problems = append(info.Problems, err)
		}
	}
	var err error
	info.BuildID, err = f.main.buildID()
	note(err)
	note(f.main.describe(&info))

	table, err := f.golang.get(f.ctx)
	if note(err); err == nil {
		info.Sources = append(info.Sources, Source{Name: pclntab.Source, Path: f.main.at.String()})
		info.Problems = append(info.Problems, table.Problems()...)
	}
	index, err := f.dwarf.get(f.ctx)
	if note(err); err == nil {
		m := f.dwarfImage(f.ctx)
		info.Sources = append(info.Sources, Source{Name: dwarfidx.Source, Path: m.at.String()})
		_, err := f.supplementFile(f.ctx)
		note(err)
		note(index.index.Survey())
		sections, _ := m.sections() // which opening the index has read
		var found problems.List
		for _, err := range slices.Concat(index.Problems(), verify(f.ctx, sections)) {
			found.Add(err)
		}
		info.Problems = append(info.Problems, found.All()...)
	}
	static := Source{Name: miniDebugSource, Path: f.main.at.String()}
	if m := f.staticImage(f.ctx); m != nil {
		static = Source{Name: symtab.StaticSource, Path: m.at.String()}
	}
	add := func(s Source, from *source[*symtab.Table]) {
		table, err := from.get(f.ctx)
		if err == nil {
			_, err = table.ByAddr(math.MaxUint64) // which reads the table
		}
		if note(err); table != nil && errors.Is(err, symbolize.ErrNotFound) {
			info.Sources = append(info.Sources, s)
		}
	}
	add(static, &f.static)
	add(Source{Name: f.main.exportsSource(), Path: f.main.at.String()}, &f.dynamic)
	add(Source{Name: pltSource, Path: f.main.at.String()}, &f.stubs)

	f.mu.Lock()
	defer f.mu.Unlock()
	info.Searches = slices.Clone(f.searches)
	return info
}
