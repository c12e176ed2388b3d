package objfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/regular"
)

const (
	dSYMSuffix = ".dSYM"
	// maxBundled bounds the files that are tried in one bundle, which as a rule has one.
	maxBundled = 64
)

// wrappers are the folders whose .dSYM lies beside them, and not beside the
// executable within.
var wrappers = []string{".app", ".appex", ".bundle", ".dext", ".framework", ".kext", ".plugin", ".systemextension", ".xpc"}

// dSYMPlaces returns where the DWARF of a Mach-O file may be.
func (f *File) dSYMPlaces() (places []place) {
	dirs := slices.Concat(f.dSYMs, f.debugDirs)
	add := func(bundle place, name string) {
		if name != "" {
			places = append(places, bundle.inBundle(name))
		}
		places = append(places, bundle.bundled()...) // the file may have been renamed
	}
	for _, at := range f.main.aliases() {
		name := filepath.Base(at.path)
		for owner := at; filepath.Dir(owner.path) != owner.path; owner.path = filepath.Dir(owner.path) {
			if owner != at && !slices.Contains(wrappers, filepath.Ext(owner.path)) {
				continue
			}
			bundle := filepath.Base(owner.path) + dSYMSuffix
			add(owner.beside(bundle), name)
			for _, dir := range dirs {
				if !isBundle(dir) {
					add(f.inRoot(dir, bundle), name)
				}
			}
		}
	}
	for _, dir := range dirs {
		if isBundle(dir) {
			bundle, name := f.inRoot(dir), ""
			if f.main.at.path != "" {
				name = filepath.Base(f.main.at.path)
			}
			add(bundle, name)
		}
	}
	return places
}

func isBundle(path string) bool {
	return strings.EqualFold(filepath.Ext(filepath.Clean(path)), dSYMSuffix)
}

func (p place) inBundle(name string) place {
	return place{root: p.root, path: filepath.Join(p.path, "Contents", "Resources", "DWARF", name)}
}

// bundled returns the files of debug information in p, if it is a .dSYM bundle.
func (p place) bundled() (files []place) {
	if p.path == "" {
		return nil
	}
	folder, err := regular.Resolve(p.root, p.inBundle("").path)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Join(p.root, folder)) // the usual name is tried in any case
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") && len(files) < maxBundled { // as .DS_Store is hidden
			files = append(files, p.inBundle(entry.Name()))
		}
	}
	return files
}

// openFileOrBundle opens p, or else the one file in it, and returns which.
func (p place) openFileOrBundle() (place, *os.File, fs.FileInfo, error) {
	r, info, err := p.open()
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return p, r, info, err
	}
	switch files := p.bundled(); len(files) {
	case 0:
	case 1:
		p = files[0]
		r, info, err = p.open()
	default:
		err = &fs.PathError{Op: "open", Err: fmt.Errorf("it holds several files: name one, such as %s", files[0])}
	}
	return p, r, info, err
}
