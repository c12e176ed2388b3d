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
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
)

const (
	forSplit     = string(debugfind.Split)
	packageIndex = ".debug_cu_index"
)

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
	if f.noSearch {
		places = nil
	}
	for i, at := range places {
		if slices.Contains(places[:i], at) {
			continue
		}
		err := f.trySplit(ctx, at, try)
		if regular.IsTransient(err) {
			return askAgain(err)
		}
		if errors.Is(err, symbolize.ErrBudget) {
			return err
		}
		f.record(forSplit, at.String(), err)
		if err == nil {
			return nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failure = fmt.Errorf("%s: %w", at, err)
		}
	}
	f.lacksPart.Store(true)
	return failure
}

// buildFolderPlaces guesses what a relative name counts from, as reproducible
// builds record it: a folder above the program, or the working directory.
func (f *File) buildFolderPlaces(name string) (places []regular.Path) {
	for _, at := range f.main.aliases() {
		for filepath.Dir(at.Name) != at.Name {
			places = append(places, at.Beside(name))
			at.Name = filepath.Dir(at.Name)
		}
	}
	if f.root == "" {
		places = append(places, f.inRoot(regular.Absolute(name)))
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

func (f *File) trySplit(ctx context.Context, at regular.Path, try func(dwarfidx.Sections) error) error {
	if err := f.account.Bulk().Spend(namingWork + int64(len(at.Name))/2); err != nil {
		return section.Exceeded(forSplit, 0, err)
	}
	f.mu.Lock()
	cell := f.split[at]
	if cell == nil {
		if f.split == nil {
			f.split = make(map[regular.Path]*once.Cell[splitFile])
		}
		cell = new(once.Cell[splitFile])
		f.split[at] = cell
		f.memory.Add(256, len(at.Name))
		f.account.Spend(lookingWork) // the next place gets the refusal
	}
	f.mu.Unlock()
	found, err := cell.GetContext(ctx, func(found *splitFile) error {
		found.sections, found.err = f.openSplit(at)
		if regular.IsTransient(found.err) {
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

func (f *File) openSplit(at regular.Path) (dwarfidx.Sections, error) {
	r, info, err := at.Open()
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
	if m.native == nil {
		return nil, errNotNative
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

// splitPackage returns the sections of the .dwp file, or nil. The file that has
// the DWARF may hold them itself.
func (f *File) splitPackage(ctx context.Context) (dwarfidx.Sections, error) {
	sections, err := f.dwp.GetContext(ctx, func(sections *dwarfidx.Sections) error {
		from := f.dwarfImage(ctx)
		m, err := from, error(nil)
		if !from.hasSection(packageIndex) {
			m, err = f.findPackage(ctx, from)
		}
		if m != nil {
			*sections, err = m.sections()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return *sections, nil
}

func (f *File) findPackage(ctx context.Context, from *image) (found *image, err error) {
	var places []regular.Path
	for _, at := range slices.Concat(f.main.aliases(), from.aliases()) {
		name := filepath.Base(at.Name) + ".dwp"
		places = append(places, at.Beside(name))
		for _, dir := range f.debugDirs {
			places = append(places, f.inRoot(dir, name))
		}
	}
	req := debugfind.Request{Kind: debugfind.Split}
	if req.Identity, err = f.Identity(); err != nil {
		return nil, err
	}
	if req.Identity.Name != "" {
		req.Name = req.Identity.Name + ".dwp"
	}
	err = f.newSearch(forSplit, req).run(ctx, places, func(candidate *debugfind.File) (_ bool, err error) {
		found, err = f.adopt(candidate, func(m *image) error {
			if !m.hasSection(packageIndex) { // each unit is checked by its own ID
				return errors.New("it is no package: it has no " + packageIndex)
			}
			return nil
		})
		return true, err
	})
	return found, err
}

// A reopener opens its file for each read. A program can have more .dwo files
// than a process has descriptors, and each is read only a few times.
type reopener struct {
	at   regular.Path
	was  fs.FileInfo
	held *os.File // only while the headers are read
}

func (r *reopener) ReadAt(p []byte, offset int64) (int, error) {
	if r.held != nil {
		return r.held.ReadAt(p, offset)
	}
	file, is, err := r.at.Open()
	if err == nil {
		defer file.Close()
		if regular.Unchanged(is, r.was) {
			return file.ReadAt(p, offset)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	return 0, &symbolize.DamageError{Section: r.at.String(), Offset: uint64(offset), Cause: "the file was changed or removed while in use"}
}
