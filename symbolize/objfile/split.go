package objfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/symbolize"
)

const forSplit = "split DWARF"

// findSplit tries the package first, then the unit's own file.
func (f *File) findSplit(dir, name string, try func(dwarfidx.Sections) error) error {
	failure := errors.New("no such file was found")
	// The index asks again only if it could not read a candidate.
	askAgain := func(err error) error {
		stand := io.NewSectionReader(unreadable{err: err}, 0, unknownSize)
		return try(dwarfidx.Sections{".debug_info.dwo": stand, ".debug_abbrev.dwo": stand})
	}
	sections, err := f.splitPackage()
	if err != nil {
		return askAgain(err)
	}
	if sections != nil {
		err := try(sections)
		if err == nil {
			return nil
		}
		failure = fmt.Errorf("the .dwp file: %w", err)
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	places := append(f.namedPlaces(f.dwarfImage(), name), f.namedPlaces(f.main, name)...)
	if !filepath.IsAbs(name) {
		places = append(places, f.buildFolderPlaces(name)...)
	}
	for i, at := range places {
		if slices.Contains(places[:i], at) {
			continue
		}
		err := f.trySplit(at, try)
		if isPassing(err) {
			return askAgain(err)
		}
		if f.record(forSplit, at, err); err == nil {
			return nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failure = fmt.Errorf("%s: %w", at, err)
		}
	}
	return failure
}

// buildFolderPlaces guesses what a relative name counts from, as reproducible
// builds record it: a folder above the program, or the working directory.
func (f *File) buildFolderPlaces(name string) (places []place) {
	for _, at := range f.main.at.aliases() {
		for filepath.Dir(at.path) != at.path {
			places = append(places, at.beside(name))
			at.path = filepath.Dir(at.path)
		}
	}
	if f.root == "" {
		places = append(places, f.inRoot(absolute(name)))
	}
	return places
}

func (f *File) trySplit(at place, try func(dwarfidx.Sections) error) error {
	r, info, err := at.open()
	if err != nil {
		return err
	}
	defer r.Close()
	file := &reopener{at: at, was: info, held: r}
	m, err := f.openImage(at, file, info.Size())
	if err != nil {
		return err
	}
	file.held = nil
	sections, err := m.dwarfSections()
	if err != nil {
		return err
	}
	if err = try(sections); errors.Is(err, dwarfidx.ErrMismatch) {
		return fmt.Errorf("%w: %w", ErrMismatch, err)
	}
	return err
}

// splitPackage returns the sections of the .dwp file, or nil.
func (f *File) splitPackage() (dwarfidx.Sections, error) {
	sections, err := f.dwp.Get(func(sections *dwarfidx.Sections) error {
		var places []place
		for _, at := range append(f.main.at.aliases(), f.dwarfImage().at.aliases()...) {
			name := filepath.Base(at.path) + ".dwp"
			places = append(places, at.beside(name))
			for _, dir := range f.debugDirs {
				places = append(places, f.inRoot(dir, name))
			}
		}
		s := search{File: f, what: forSplit, check: func(m *image) (err error) {
			if !m.hasSection(".debug_cu_index") {
				return errors.New("it is no package: it has no .debug_cu_index")
			}
			*sections, err = m.dwarfSections()
			return err
		}}
		if f.forget(forSplit); s.first(places) == nil {
			return s.passing
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return *sections, nil
}

// A reopener opens its file for each read. A program can have more .dwo files
// than a process has descriptors, and each is read only a few times.
type reopener struct {
	at   place
	was  fs.FileInfo
	held *os.File // only while the headers are read
}

func (r *reopener) ReadAt(p []byte, offset int64) (int, error) {
	if r.held != nil {
		return r.held.ReadAt(p, offset)
	}
	file, is, err := r.at.open()
	if err == nil {
		defer file.Close()
		if os.SameFile(is, r.was) && is.Size() == r.was.Size() && is.ModTime().Equal(r.was.ModTime()) {
			return file.ReadAt(p, offset)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	return 0, &symbolize.DamageError{Section: r.at.String(), Offset: uint64(offset), Cause: "the file was changed or removed while in use"}
}
