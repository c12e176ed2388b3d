package objfile

import (
	"bytes"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/debugdir"
	"github.com/symkit/symkit/symbolize"
)

const forSupplement = "supplement"

func (f *File) supplementSections() (dwarfidx.Sections, error) {
	m, err := f.supplementFile()
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, fmt.Errorf("no matching file was found: %w", fs.ErrNotExist)
	}
	return m.dwarfSections()
}

// supplementFile returns the file that dwz moved shared DWARF to, or nil. It
// fails only if another try may do better.
func (f *File) supplementFile() (*image, error) {
	m, err := f.supplement.Get(f.findSupplement)
	if err != nil {
		return nil, err
	}
	return *m, nil
}

func (f *File) findSupplement(found **image) error {
	from := f.dwarfImage()
	if from == nil {
		return nil
	}
	name, id, err := from.supplementLink()
	if err != nil && !symbolize.IsPermanent(err) {
		return err
	}
	if f.forget(forSupplement); err != nil {
		f.record(forSupplement, from.at, err)
	}
	if len(id) == 0 {
		return nil
	}
	s := search{File: f, what: forSupplement, tried: from.at.aliases(), check: func(m *image) error {
		own, _ := m.buildID()
		if name, checksum, _ := m.supplementLink(); name == "" && len(checksum) > 0 { // it says that it is one
			own = checksum
		}
		if !bytes.Equal(own, id) {
			return wrongID(own, id)
		}
		return m.checkWhole()
	}}
	if *found = s.first(append(f.namedPlaces(from, name), f.buildIDPlaces(id)...)); *found != nil {
		return nil
	}
	if s.passing != nil {
		return s.passing
	}
	*found = s.askFinder(id)
	return nil
}

// supplementLink reads GNU's section or the standard one.
func (m *image) supplementLink() (name string, id []byte, err error) {
	in := ".gnu_debugaltlink"
	standard := !m.hasSection(in)
	if standard {
		if in = ".debug_sup"; !m.hasSection(in) {
			return "", nil, nil
		}
	}
	c, err := m.read(in)
	if err != nil {
		return "", nil, err
	}
	if standard {
		c.Skip(3) // version, and whether this is the supplement
		name = string(c.CString())
		id = c.Bytes(c.ULEB())
	} else {
		name = string(c.CString())
		id = c.Bytes(uint64(c.Left()))
	}
	if len(id) == 0 {
		return "", nil, &symbolize.DamageError{Section: in, Cause: "it has no ID to check a file against"}
	}
	return name, id, nil
}

// namedPlaces returns where a file may be that the debug information in from
// calls name: there, or moved along with from, or in a debug folder.
func (f *File) namedPlaces(from *image, name string) (places []place) {
	if name == "" {
		return nil
	}
	rooted := filepath.IsAbs(name) || name[0] == '/'
	if rooted {
		places = append(places, f.inRoot(name))
	}
	for _, at := range from.at.aliases() {
		if !rooted {
			places = append(places, at.beside(name))
		}
		places = append(places, at.beside(filepath.Base(name)))
	}
	tail, installed := strings.CutPrefix(name, debugdir.Default+"/")
	if !installed {
		tail = filepath.Base(name)
	}
	for _, dir := range f.debugDirs {
		places = append(places, f.inRoot(dir, tail))
	}
	return places
}
