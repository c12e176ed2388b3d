package objfile

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
)

func (f *File) supplementSections(ctx context.Context) (dwarfidx.Sections, error) {
	m, err := f.supplementFile(ctx)
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, fmt.Errorf("no matching file was found: %w", fs.ErrNotExist)
	}
	return m.sections()
}

// supplementFile returns the file that dwz moved shared DWARF to, or nil. It
// fails only if another try may do better.
func (f *File) supplementFile(ctx context.Context) (*image, error) {
	m, err := f.supplement.GetContext(ctx, func(m **image) error { return f.findSupplement(ctx, m) })
	if err != nil {
		return nil, err
	}
	return *m, nil
}

func (f *File) findSupplement(ctx context.Context, found **image) error {
	from := f.dwarfImage(ctx)
	if from == nil {
		return nil
	}
	name, id, err := from.supplementLink(ctx)
	if err != nil && !symbolize.IsPermanent(err) {
		return err
	}
	want := debugfind.Identity{BuildID: id}
	s := f.newSearch(string(debugfind.Supplement), debugfind.Request{Kind: debugfind.Supplement, Name: baseName(name), Identity: want})
	if err != nil {
		f.record(s.what, from.name, err)
	}
	if len(id) == 0 {
		return nil
	}
	check := func(m *image) error {
		if m.native == nil {
			return errNotNative
		}
		own, _ := m.buildID()
		name, checksum, err := m.supplementLink(ctx)
		if err != nil && !symbolize.IsPermanent(err) {
			return err
		}
		if name == "" && len(checksum) > 0 { // it says that it is one
			own = checksum
		}
		if err := debugfind.Match(want, debugfind.Identity{BuildID: own}); err != nil {
			return err
		}
		return m.native.checkWhole()
	}
	err = s.run(ctx, except(from, f.namedPlaces(from, name)), func(candidate *debugfind.File) (_ bool, err error) {
		*found, err = f.adopt(candidate, check)
		return true, err
	})
	if err == nil && *found == nil {
		f.lacksPart.Store(true)
	}
	return err
}

// supplementLink reads GNU's section or the standard one.
func (m *image) supplementLink(ctx context.Context) (name string, id []byte, err error) {
	in := ".gnu_debugaltlink"
	standard := !m.hasSection(in)
	if standard {
		in = ".debug_sup"
		if !m.hasSection(in) {
			return "", nil, nil
		}
	}
	c, err := m.read(ctx, in)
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
	if len(id) == 0 && standard && !c.Short() {
		return "", nil, &symbolize.UnsupportedError{Section: in, Feature: "a supplement without a checksum to check a file against"}
	}
	if len(id) == 0 {
		return "", nil, &symbolize.DamageError{Section: in, Cause: "it has no ID to check a file against"}
	}
	return name, id, nil
}

// namedPlaces returns where a file may be that the debug information in from
// calls name: there, or moved along with from, or in a debug folder.
func (f *File) namedPlaces(from *image, name string) (places []regular.Path) {
	if name == "" {
		return nil
	}
	rooted := filepath.IsAbs(name) || name[0] == '/'
	if rooted {
		places = append(places, f.inRoot(name))
	}
	for _, at := range from.aliases() {
		if !rooted {
			places = append(places, at.Beside(name))
		}
		places = append(places, at.Beside(filepath.Base(name)))
	}
	tail, installed := strings.CutPrefix(name, debugfind.DefaultDir+"/")
	if !installed {
		tail = filepath.Base(name)
	}
	for _, dir := range f.debugDirs {
		places = append(places, f.inRoot(dir, tail))
	}
	return places
}
