package store

import (
	"context"
	"io/fs"
	"slices"

	"github.com/symkit/symkit/internal/format/zipfile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/objfile"
)

// Open returns a handle for the file at path, keyed by its build ID or else by
// its identity. Each call reads the file's headers, so keep the handle.
// It takes the addresses that the file does, which in a Breakpad file and the like
// are relative: see [objfile.Layout.Relative].
//
// If the module is open already, it is shared whatever opts say, unless this file
// turns out better. If another file has taken the path by the time the handle must open it again,
// lookups fail with [objfile.ErrMismatch].
func (s *Store) Open(path string, opts ...objfile.Option) (*Module, error) {
	before, isMember, statErr := zipfile.Stat(path)
	f, err := objfile.Open(path, opts...)
	if err != nil {
		return nil, s.failed(err)
	}
	defer func() {
		if f != nil {
			f.Close()
		}
	}()

	src := &source{path: regular.Absolute(path), opts: slices.Clone(opts)}
	key := BuildIDKey(f.BuildID())
	if key == (Key{}) {
		if statErr != nil {
			return nil, s.failed(statErr)
		}
		src.info, key = before, pathKey(src.path, before)
		if isMember {
			key.path = src.path
		}
		if err := src.unchanged(); err != nil {
			return nil, s.failed(err)
		}
	}
	layout := f.Layout()
	m := s.newHandle(Build{Key: key, Open: withoutContext(src.open), Layout: layout})
	e, a, err := m.pin(context.Background(), func(context.Context) (*answers, error) {
		kept := newAnswers(f)
		f = nil
		return kept, nil
	})
	if err != nil {
		return nil, err
	}
	s.unpin(e, a)
	return &Module{view{ctx: context.Background(), handle: m, relative: layout.Relative}}, nil
}

func (s *Store) failed(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Failures++
	return err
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
	now, _, err := zipfile.Stat(s.path)
	if err == nil && !regular.Unchanged(now, s.info) {
		return &fs.PathError{Op: "open", Path: s.path, Err: objfile.ErrMismatch}
	}
	return err
}
