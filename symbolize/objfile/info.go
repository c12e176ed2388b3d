package objfile

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/symbolize"
)

// BuildID returns what identifies the build, or nil: ELF's GNU build ID,
// Mach-O's UUID, or PE's [CodeView] GUID and age. Those take 16 and 4 bytes,
// big-endian, so that in hexadecimal they read as they are printed.
func (f *File) BuildID() []byte {
	id, _ := f.main.buildID() // Info tells an unreadable one from none
	return id
}

// Format returns "ELF", "Mach-O", "PE", "PDB", "wasm", "GSYM" or the name of a [Format].
// Unlike [File.Info], it reads nothing.
func (f *File) Format() string { return f.main.format }

// Info tells where a file's answers come from, and why some are missing.
type Info struct {
	Format    string // as [File.Format] gives it
	Arch      string // of a Mach-O file, by Apple's name
	BuildID   []byte
	GoBuildID string
	CodeView  *CodeView // of a PE file that has such a record
	Sources   []Source  // those of the chain that exist, in the default order for full frames
	HasLines  bool      // one of them has lines for all the code, as DWARF does and Go's table may not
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
	var found problems.List
	note := func(failures ...error) {
		for _, err := range failures {
			if !errors.Is(err, symbolize.ErrNotFound) {
				found.Add(err)
			}
		}
	}
	id, err := f.main.Identity()
	note(err)
	info := Info{Format: f.Format(), BuildID: id.BuildID, GoBuildID: id.GoBuildID}
	switch m := f.main.native.(type) {
	case *machOFile:
		info.Arch = m.Arch()
		note(m.CheckWhole())
	case *peFile:
		if record, _ := m.codeView(); record != nil { // the identity has the error
			info.CodeView = new(CodeView(*record))
		}
		note(m.CheckWhole())
	}
	for _, l := range f.links {
		if slices.ContainsFunc(f.asked, func(asked Link) bool { return asked.Name == l.Name }) {
			answers, failures := f.examine(l)
			note(failures...)
			if answers {
				info.Sources = append(info.Sources, l.target.Load().Source)
				info.HasLines = info.HasLines || l.target.Load().hasAllLines()
			}
		}
	}
	for _, added := range f.asked {
		if f.link(added.Name) == nil {
			info.Sources = append(info.Sources, Source{Name: added.Name})
			note(symbolize.Problems(added.Resolver)...)
		}
	}
	info.Problems = found.All()

	f.mu.Lock()
	defer f.mu.Unlock()
	info.Searches = slices.Clone(f.searches)
	return info
}

// examine opens a link, and tells whether it can answer and what is wrong with it.
func (f *File) examine(l *link) (answers bool, failures []error) {
	r, err := l.LazyResolver.Open(f.ctx)
	if err != nil {
		return false, []error{err}
	}
	switch r := r.(type) {
	case *checkedDWARF:
		return true, f.survey(r)
	case *debugMap:
		return r.survey()
	}
	_, err = r.Resolve(nil, math.MaxUint64) // which makes it read its table
	// Damage spoils a table of names whole, and one of lines only where it lies.
	return l.HasLines || err == nil || errors.Is(err, symbolize.ErrNotFound), append(symbolize.Problems(r), err)
}
