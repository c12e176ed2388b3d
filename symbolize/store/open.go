package store

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/symkit/symkit/symbolize/objfile"
)

// Open returns a handle for the file at path, keyed by its build ID or else by
// its identity. Each call reads the file's headers, so keep the handle.
//
// If the module is open already, it is shared as it is, whatever opts say. If
// another file has taken the path by the time the handle must open it again,
// lookups fail with [objfile.ErrMismatch].
func (s *Store) Open(path string, opts ...objfile.Option) (*Module, error) {
	before, statErr := os.Stat(path)
	f, err := objfile.Open(path, opts...)
	if err != nil {
		return nil, s.failed(err)
	}
	defer func() {
		if f != nil {
			f.Close()
		}
	}()

	src := &source{path: anchor(path), opts: slices.Clone(opts)}
	key := BuildIDKey(f.BuildID())
	if key == (Key{}) {
		if statErr != nil {
			return nil, s.failed(statErr)
		}
		src.info, key = before, pathKey(src.path, before)
		if err := src.unchanged(); err != nil {
			return nil, s.failed(err)
		}
	}
	m := s.Module(key, src.open)
	e, _, err := m.pin(context.Background(), func(context.Context) (kept file, _ error) {
		kept, f = f, nil
		return kept, nil
	})
	if err != nil {
		return nil, err
	}
	s.unpin(e)
	return m, nil
}

func (s *Store) failed(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Failures++
	return err
}

// anchor makes path outlast a change of directory. It does not clean it, which
// would change the meaning of ".." after a symbolic link.
func anchor(path string) string {
	if filepath.Separator != '/' { // Windows cleans paths itself
		if abs, err := filepath.Abs(path); err == nil {
			return abs
		}
	} else if !filepath.IsAbs(path) {
		if dir, err := os.Getwd(); err == nil {
			return dir + "/" + path
		}
	}
	return path
}

// A source is the way back to a file after its eviction.
type source struct {
	path string
	opts []objfile.Option
	info fs.FileInfo // nil if the build ID vouches for the file
}

func (s *source) open() (*objfile.File, error) {
	f, err := objfile.Open(s.path, s.opts...)
	if err != nil || s.info == nil {
		return f, err
	}
	if err := s.unchanged(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (s *source) unchanged() error {
	now, err := os.Stat(s.path)
	if err == nil && !(os.SameFile(now, s.info) && now.Size() == s.info.Size() && now.ModTime().Equal(s.info.ModTime())) {
		return &fs.PathError{Op: "open", Path: s.path, Err: objfile.ErrMismatch}
	}
	return err
}
