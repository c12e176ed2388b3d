package objfile

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/symkit/symkit/internal/regular"
)

// A place is a path, as seen from a root that it cannot leave if there is one.
type place struct{ root, path string }

// placeOf takes a path from the caller. It makes that absolute, since the
// search for debug files comes later, perhaps from another directory.
func (c *config) placeOf(path string) place {
	path = absolute(path)
	if c.root != "" {
		if inside, err := filepath.Rel(c.root, path); err == nil && filepath.IsLocal(inside) {
			return place{root: c.root, path: string(filepath.Separator) + inside}
		}
	}
	return place{path: path}
}

// absolute does not clean path: after a symbolic link, ".." is not what it seems.
func absolute(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	if dir, err := os.Getwd(); err == nil && filepath.VolumeName(dir) == "" {
		return dir + string(filepath.Separator) + path
	}
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

// inRoot takes a path from the options, or an absolute one from a file.
func (c *config) inRoot(elements ...string) place {
	return place{root: c.root, path: filepath.Join(elements...)}
}

// String returns the path by which we would reach the place.
func (p place) String() string { return filepath.Join(p.root, p.path) }

func (p place) beside(elements ...string) place {
	return place{root: p.root, path: filepath.Join(filepath.Dir(p.path), filepath.Join(elements...))}
}

func (p place) open() (*os.File, fs.FileInfo, error) { return regular.OpenIn(p.root, p.path) }

// aliases returns the place, and the one that its symbolic links lead to.
// Companions may lie beside either.
func (p place) aliases() []place {
	if p.path == "" {
		return nil
	}
	real, err := regular.Resolve(p.root, p.path)
	if err != nil || real == p.path {
		return []place{p}
	}
	return []place{{root: p.root, path: real}, p}
}
