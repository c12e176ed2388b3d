package pprof

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// An Option changes where [Symbolize] gets its files.
type Option func(*config)

type config struct {
	store *store.Store
	root  string
	dirs  []string
	files []string
	find  func(buildID []byte) (string, error)
}

func newConfig(opts []Option) *config {
	c := &config{dirs: []string{"/usr/lib/debug"}}
	for _, opt := range opts {
		opt(c)
	}
	return c
}

// Store keeps files open in s for later profiles. Without it, each is closed
// before the next is opened.
func Store(s *store.Store) Option { return func(c *config) { c.store = s } }

// Root makes the paths in mappings and the debug folders count from dir.
// Neither they nor symbolic links lead outside.
func Root(dir string) Option { return func(c *config) { c.root = dir } }

// DebugDirs sets the folders in which to look for debug files, in place of
// /usr/lib/debug. Their .build-id trees also stand in for missing binaries.
func DebugDirs(dirs ...string) Option { return func(c *config) { c.dirs = dirs } }

// Files adds binaries or debug files to try first, for a profile from another
// machine. One serves the mappings that have its build ID, and those without a
// build ID that have its base name.
func Files(paths ...string) Option {
	return func(c *config) { c.files = append(c.files, paths...) }
}

// Finder adds a last place to look for a mapping's binary or debug file, as
// [objfile.Finder] does. The build ID of the file that it names is checked.
func Finder(find func(buildID []byte) (path string, err error)) Option {
	return func(c *config) { c.find = find }
}

// use calls do with the file of m, or fails if that cannot be opened.
func (c *config) use(m *profile.Mapping, do func(*objfile.File) error) error {
	id, err := buildID(m)
	if err != nil {
		return err
	}
	key, open := store.BuildIDKey(id), func() (*objfile.File, error) { return c.openByID(m, id) }
	if len(id) == 0 {
		path, err := c.pathByName(m)
		if err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		key, open = store.FileKey(info), func() (*objfile.File, error) { return c.openSame(path, info) }
	}
	if c.store != nil {
		return c.store.Module(key, open).Use(do)
	}
	f, err := open()
	if err != nil {
		return err
	}
	defer f.Close()
	return do(f)
}

func buildID(m *profile.Mapping) ([]byte, error) {
	id, err := hex.DecodeString(m.BuildID)
	if err != nil {
		return nil, fmt.Errorf("the mapping's build ID %.80q is not hexadecimal", m.BuildID)
	}
	// Older versions of perf pad the shorter kinds of ID to 20 bytes.
	for _, size := range []int{8, 16} {
		if len(id) == 20 && len(bytes.TrimRight(id, "\x00")) <= size {
			return id[:size], nil
		}
	}
	return id, nil
}

// openSame keeps a file that was just replaced from getting the old one's key.
func (c *config) openSame(path string, before fs.FileInfo) (*objfile.File, error) {
	f, err := c.openPath(path)
	if err != nil {
		return nil, err
	}
	if now, err := os.Stat(path); err != nil || store.FileKey(now) != store.FileKey(before) {
		f.Close()
		return nil, fmt.Errorf("%s changed while it was opened", path)
	}
	return f, nil
}

// openByID fails with the most telling cause: a file that was refused or could
// not be read says more than one that is missing.
func (c *config) openByID(m *profile.Mapping, id []byte) (*objfile.File, error) {
	var failure error
	try := func(path string, err error) (f *objfile.File) {
		if err == nil {
			f, err = c.openBuild(path, id)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failure = cmp.Or(failure, err)
		}
		return f
	}
	for _, path := range c.files {
		f, err := c.openBuild(path, id)
		if err == nil {
			return f, nil
		}
		if sameBase(path, m) { // the others are meant for other mappings
			failure = cmp.Or(failure, err)
		}
	}
	if f := try(c.mappedPath(m)); f != nil {
		return f, nil
	}
	name := hex.EncodeToString(id)
	for _, dir := range c.dirs {
		if f := try(c.inRoot(filepath.Join(dir, ".build-id", name[:2], name[2:]+".debug"))); f != nil {
			return f, nil
		}
	}
	if c.find != nil {
		if f := try(c.find(id)); f != nil {
			return f, nil
		}
	}
	return nil, cmp.Or(failure, fmt.Errorf("%w, nor a debug file with build ID %.80s", fs.ErrNotExist, name))
}

func (c *config) openBuild(path string, id []byte) (*objfile.File, error) {
	f, err := c.openPath(path)
	if err != nil {
		return nil, err
	}
	has := f.BuildID()
	if bytes.Equal(has, id) {
		return f, nil
	}
	f.Close()
	return nil, fmt.Errorf("refused %s: %w: its build ID is %s, not %.40x", path, objfile.ErrMismatch, cmp.Or(hex.EncodeToString(has), "missing"), id)
}

func (c *config) openPath(path string) (*objfile.File, error) {
	opts := []objfile.Option{objfile.Root(c.root), objfile.DebugDirs(c.dirs...)}
	if c.find != nil {
		opts = append(opts, objfile.Finder(c.find))
	}
	return objfile.Open(path, opts...)
}

func (c *config) pathByName(m *profile.Mapping) (string, error) {
	for _, path := range c.files {
		if sameBase(path, m) {
			return path, nil
		}
	}
	return c.mappedPath(m)
}

func sameBase(path string, m *profile.Mapping) bool {
	return filepath.Base(path) == filepath.Base(m.File)
}

func (c *config) mappedPath(m *profile.Mapping) (string, error) {
	if m.Unsymbolizable() {
		return "", fs.ErrNotExist
	}
	return c.inRoot(m.File)
}

func (c *config) inRoot(name string) (string, error) {
	if c.root == "" {
		return name, nil
	}
	resolved, err := regular.Resolve(c.root, name)
	return filepath.Join(c.root, resolved), err
}
