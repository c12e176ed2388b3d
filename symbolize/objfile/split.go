package objfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

const forSplit = "split DWARF"

// findSplit tries the package first, then the unit's own file.
func (f *File) findSplit(ctx context.Context, dir, name string, try func(dwarfidx.Sections) error) error {
	failure := errors.New("no such file was found")
	// The index asks again only if it could not read a candidate.
	askAgain := func(err error) error {
		stand := io.NewSectionReader(unreadable{err: err}, 0, unknownSize)
		return try(dwarfidx.Sections{".debug_info.dwo": stand, ".debug_abbrev.dwo": stand})
	}
	sections, err := f.splitPackage(ctx)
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
	places := append(f.namedPlaces(f.dwarfImage(ctx), name), f.namedPlaces(f.main, name)...)
	if !filepath.IsAbs(name) {
		places = append(places, f.buildFolderPlaces(name)...)
	}
	for i, at := range places {
		if slices.Contains(places[:i], at) {
			continue
		}
		err := f.trySplit(ctx, at, try)
		if isPassing(err) {
			return askAgain(err)
		}
		if errors.Is(err, symbolize.ErrBudget) {
			return err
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
	for _, at := range f.main.aliases() {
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

// A splitFile is the outcome of looking in one place, which many units may name.
type splitFile struct {
	sections dwarfidx.Sections
	err      error
}

// What a place costs when a unit names it, and when it is first looked into, in
// the budget's units of work.
const namingWork, lookingWork = 32, 512

func (f *File) trySplit(ctx context.Context, at place, try func(dwarfidx.Sections) error) error {
	if err := f.account.Bulk().Spend(namingWork + int64(len(at.path))/2); err != nil {
		return section.Exceeded(forSplit, 0, err)
	}
	f.mu.Lock()
	cell := f.split[at]
	if cell == nil {
		if f.split == nil {
			f.split = make(map[place]*once.Cell[splitFile])
		}
		cell = new(once.Cell[splitFile])
		f.split[at] = cell
		f.memory.Add(256, len(at.path))
		f.account.Spend(lookingWork) // the next place gets the refusal
	}
	f.mu.Unlock()
	found, err := cell.GetContext(ctx, func(found *splitFile) error {
		if found.sections, found.err = f.openSplit(at); isPassing(found.err) {
			return found.err
		}
		return nil
	})
	if err != nil {
		return err
	}
	if found.err != nil {
		return found.err
	}
	if err = try(found.sections); errors.Is(err, dwarfidx.ErrMismatch) {
		return fmt.Errorf("%w: %w", ErrMismatch, err)
	}
	return err
}

func (f *File) openSplit(at place) (dwarfidx.Sections, error) {
	r, info, err := at.open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if m := f.recall(info); m != nil {
		return m.sections()
	}
	file := &reopener{at: at, was: info, held: r}
	m, err := f.openImage(at, file, info.Size())
	if err != nil {
		return nil, err
	}
	sections, err := m.sections()
	if err != nil {
		return nil, err
	}
	// Naming some large file of the host's must not earn a budget.
	if sections[".debug_info.dwo"] != nil {
		f.account.Grant(section.Stored(r, info.Size()))
	}
	file.held = nil
	f.remember(m, info)
	return sections, nil
}

// splitPackage returns the sections of the .dwp file, or nil.
func (f *File) splitPackage(ctx context.Context) (dwarfidx.Sections, error) {
	sections, err := f.dwp.GetContext(ctx, func(sections *dwarfidx.Sections) error {
		var places []place
		for _, at := range slices.Concat(f.main.aliases(), f.dwarfImage(ctx).aliases()) {
			name := filepath.Base(at.path) + ".dwp"
			places = append(places, at.beside(name))
			for _, dir := range f.debugDirs {
				places = append(places, f.inRoot(dir, name))
			}
		}
		s := search{File: f, ctx: ctx, what: forSplit, check: func(m *image) (err error) {
			if !m.hasSection(".debug_cu_index") {
				return errors.New("it is no package: it has no .debug_cu_index")
			}
			*sections, err = m.sections()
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
