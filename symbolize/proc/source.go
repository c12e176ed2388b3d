package proc

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/internal/locate"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A source is a path, as seen from a root that it cannot leave if there is one.
type source struct{ root, path string }

// String cleans the path first, so that ".." stays below the root.
func (s source) String() string {
	if s.root == "" {
		return s.path
	}
	return filepath.Join(s.root, filepath.Join(string(filepath.Separator), s.path))
}

func (s source) open() (*os.File, fs.FileInfo, error) { return regular.OpenIn(s.root, s.path) }

// isUnchanged reports whether a and b are one file with the same contents.
func isUnchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// open is what the store calls, at first and after each eviction. The file may
// have gone since it was identified, so every candidate is checked again.
func (f *file) open(id *identity) (*objfile.File, error) {
	root := f.config.root
	if f.live != nil {
		root = f.live.place.Load().root
	}
	search := f.searchFor(id, root)
	if id.image != nil {
		return objfile.OpenBytes(id.image, search.FileOptions()...)
	}
	var cause error
	for _, s := range f.candidates(id, root) {
		obj, err := id.openAt(s, search)
		if err == nil {
			return obj, nil
		}
		cause = locate.MoreTelling(cause, err)
	}
	if len(id.buildID) > 0 {
		obj, err := search.ByBuildID(id.buildID, cause)
		if err == nil {
			return obj, nil
		}
		cause = err
	}
	if f.live != nil {
		if _, err := f.live.check(); err != nil {
			return nil, err
		}
	}
	return nil, explain(cmp.Or(cause, fs.ErrNotExist))
}

func (f *file) searchFor(id *identity, root string) *locate.Search {
	dirs := f.config.debugDirs
	if f.live != nil && id.info != nil {
		// A deleted file is opened through /proc, far from its debug file.
		if own := f.live.place.Load().inside(f.path); own != id.at {
			dir := filepath.Dir(own.path)
			dirs = append(slices.Clip(dirs), dir, filepath.Join(dir, ".debug"))
		}
	}
	return &locate.Search{Root: root, DebugDirs: dirs, Finder: f.config.finder, Options: f.config.fileOpts}
}

func (f *file) candidates(id *identity, root string) (sources []source) {
	if id.info != nil {
		sources = append(sources, id.at)
	}
	if f.live != nil {
		sources = append(sources, f.live.sources(f.fileID)...)
	} else if id.info == nil && f.path != "" && f.path != vdsoName {
		sources = append(sources, source{root, f.path})
	}
	return sources
}

func (id *identity) openAt(s source, search *locate.Search) (*objfile.File, error) {
	if len(id.buildID) > 0 {
		return search.OpenBuild(s.String(), id.buildID)
	}
	obj, err := search.Open(s.String())
	if err != nil {
		return nil, err
	}
	if err := id.checkStillAt(s); err != nil {
		obj.Close()
		return nil, err
	}
	return obj, nil
}

func (id *identity) checkStillAt(s source) error {
	r, info, err := s.open()
	if err != nil {
		return err
	}
	r.Close()
	if !isUnchanged(info, id.info) {
		return errOtherFile
	}
	return nil
}

// isOverwritten reports whether the inode has new contents. A library that is
// unloaded, rebuilt and loaded again can look the same in the maps.
func (f *file) isOverwritten() bool {
	id := f.found.Load()
	if id == nil || id.info == nil {
		return false
	}
	info, err := os.Stat(id.at.String())
	return err == nil && os.SameFile(info, id.info) && !isUnchanged(info, id.info)
}
