// Package locate finds the file of a mapping that was recorded earlier or
// elsewhere, whose path is only a hint.
package locate

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/symkit/symkit/internal/debugdir"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A Search says where to look, and how to open what is found.
type Search struct {
	Root      string
	DebugDirs []string
	Finder    func(buildID []byte) (path string, err error)
	Options   []objfile.Option
}

// Open opens the file at a path of ours.
func (s *Search) Open(path string) (*objfile.File, error) {
	return objfile.Open(path, s.FileOptions()...)
}

// FileOptions makes a file look for its companions in the same places.
func (s *Search) FileOptions() []objfile.Option {
	return append([]objfile.Option{objfile.Root(s.Root), objfile.DebugDirs(s.DebugDirs...), objfile.Finder(s.Finder)}, s.Options...)
}

// OpenBuild is like Open, and refuses a file of another build.
func (s *Search) OpenBuild(path string, id []byte) (*objfile.File, error) {
	f, err := s.Open(path)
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

// ByBuildID looks for a binary or its debug file in the debug folders, and then
// asks the finder. cause is why the caller's own paths failed, or nil.
func (s *Search) ByBuildID(id []byte, cause error) (*objfile.File, error) {
	for _, debug := range debugdir.ByBuildID(s.DebugDirs, id) {
		for _, name := range []string{strings.TrimSuffix(debug, debugdir.Suffix), debug} {
			path, err := regular.HostPath(s.Root, name)
			if err == nil {
				var f *objfile.File
				if f, err = s.OpenBuild(path, id); err == nil {
					return f, nil
				}
			}
			cause = MoreTelling(cause, err)
		}
	}
	var finderErr error
	if s.Finder != nil {
		var path string
		if path, finderErr = s.Finder(bytes.Clone(id)); finderErr == nil && path != "" {
			f, err := s.OpenBuild(path, id)
			if err == nil {
				return f, nil
			}
			cause = MoreTelling(cause, err)
		}
	}
	if cause == nil || errors.Is(cause, fs.ErrNotExist) {
		cause = fmt.Errorf("%w, nor a debug file with build ID %.40x", fs.ErrNotExist, id)
	}
	if finderErr != nil {
		cause = fmt.Errorf("%w; by build ID: %w", cause, finderErr)
	}
	return nil, cause
}

// MoreTelling chooses between two failures, of which either may be nil. A file
// that was refused or could not be read says more than one that is missing.
func MoreTelling(earlier, later error) error {
	if earlier == nil || errors.Is(earlier, fs.ErrNotExist) && later != nil && !errors.Is(later, fs.ErrNotExist) {
		return later
	}
	return earlier
}
