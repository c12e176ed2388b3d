package objfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/debugdir"
	"github.com/symkit/symkit/internal/once"
)

// ErrMismatch means that a debug file belongs to another build.
var ErrMismatch = errors.New("it is from another build")

// A Search is one place in which a companion of a file was looked for.
type Search struct {
	For  string // "debug file", "supplement" or "split DWARF"
	Path string // "" if the caller's [Finder] gave none
	// Err is nil if the file there is in use. It matches [fs.ErrNotExist] if
	// there is none, and [ErrMismatch] if it was refused.
	Err error
}

// companions are the other files that hold a file's debug information.
type companions struct {
	debug      once.Cell[*image]
	supplement once.Cell[*image]
	dwp        once.Cell[dwarfidx.Sections]

	mu       sync.Mutex
	searches []Search
	// Files go by their identity, so that one with many names is opened and counted once.
	known map[stamp][]knownImage
	split map[place]*once.Cell[splitFile]
}

type stamp struct{ size, changed int64 }

type knownImage struct {
	*image
	info fs.FileInfo
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// recall returns the image of a file that is in use, or nil.
func (c *companions) recall(info fs.FileInfo) *image {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.known[stampOf(info)] {
		if os.SameFile(k.info, info) {
			return k.image
		}
	}
	return nil
}

func (c *companions) remember(m *image, info fs.FileInfo) {
	if info == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = make(map[stamp][]knownImage)
	}
	c.known[stampOf(info)] = append(c.known[stampOf(info)], knownImage{m, info})
}

// maxSearches bounds the record, which grows with each split unit.
const maxSearches = 1000

func (c *companions) record(what string, at place, err error) {
	if failure, ok := err.(*fs.PathError); ok { // the path is in the record already
		err = failure.Err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.searches) < maxSearches {
		c.searches = append(c.searches, Search{For: what, Path: at.String(), Err: err})
	}
}

// forget drops the record of a search that is being repeated.
func (c *companions) forget(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.searches = slices.DeleteFunc(c.searches, func(s Search) bool { return s.For == what })
}

// A search tries places in turn, and records each outcome.
type search struct {
	*File
	ctx     context.Context
	what    string
	check   func(*image) error
	tried   []place
	passing error // see isPassing
}

// try returns the file at a place if it passes the check, or else nil.
func (s *search) try(at place) *image {
	if slices.Contains(s.tried, at) {
		return nil
	}
	s.tried = append(s.tried, at)
	m, err := s.open(at)
	if isPassing(err) {
		s.passing = err
	}
	s.record(s.what, at, err)
	return m
}

// isPassing reports whether a failure says nothing of the file, as a lack of
// descriptors does.
func isPassing(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno.Temporary() || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func (s *search) open(at place) (*image, error) {
	r, info, err := at.open()
	if err != nil {
		return nil, err
	}
	if m := s.recall(info); m != nil {
		r.Close()
		if err := s.check(m); err != nil {
			return nil, err
		}
		return m, nil
	}
	m, err := s.openImage(at, r, info.Size())
	if err == nil {
		err = s.check(m)
	} else if errors.Is(err, ErrArch) {
		err = fmt.Errorf("%w: %w", ErrMismatch, err)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	s.owned.add(r)
	s.remember(m, info)
	s.account.Grant(m.stored)
	return m, nil
}

func (s *search) first(places []place) *image {
	for _, at := range places {
		if m := s.try(at); m != nil {
			return m
		}
	}
	return nil
}

func (s *search) askFinder(buildID []byte) *image {
	if s.finder == nil || len(buildID) == 0 {
		return nil
	}
	path, err := s.finder(bytes.Clone(buildID))
	if err != nil {
		s.record(s.what, place{}, fmt.Errorf("finder: %w", err))
		return nil
	}
	at := place{path: absolute(path)}
	if files := at.bundled(); len(files) > 0 {
		return s.first(files)
	}
	return s.try(at)
}

func (c *config) buildIDPlaces(id []byte) (places []place) {
	for _, path := range debugdir.ByBuildID(c.debugDirs, id) {
		places = append(places, c.inRoot(path))
	}
	return places
}

func wrongID(got, want []byte) error {
	if len(got) == 0 {
		return fmt.Errorf("%w: it has no build ID, and should have %x", ErrMismatch, want)
	}
	return fmt.Errorf("%w: its build ID is %x, not %x", ErrMismatch, got, want)
}
