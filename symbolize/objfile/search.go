package objfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/internal/candidates"
)

// ErrMismatch means that a debug file belongs to another build.
var ErrMismatch = debugfind.ErrMismatch

// A Search is one place in which a companion of a file was looked for.
type Search struct {
	For  string // "debug file", "supplement", "split DWARF", "object file", or the name of a [Provider]
	Path string // "" if a finder gave none
	// Err is nil if the file there is in use. It matches [fs.ErrNotExist] if
	// there is none, [ErrMismatch] if it was refused, and [debugfind.ErrTryAgain]
	// if the search failed.
	Err error
}

// companions are the other files that hold a file's debug information.
type companions struct {
	debug      once.Cell[*image]
	supplement once.Cell[*image]
	dwp        once.Cell[dwarfidx.Sections]

	foundLines   atomic.Bool // for all the code
	lacksPart    atomic.Bool // a supplement, a split unit or an object of a debug map
	failedSearch atomic.Pointer[failedSearch]

	mu       sync.Mutex
	searches []Search
	// Files go by their identity, so that one with many names is opened and counted once.
	known map[stamp][]knownImage
	split map[regular.Path]*once.Cell[splitFile]
}

type stamp struct{ size, changed int64 }

type knownImage struct {
	*image
	info fs.FileInfo
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// recall returns the image of a file that is in use, or nil.
func (c *companions) recall(info fs.FileInfo) *image {
	if info == nil {
		return nil
	}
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
	m.changed = info.ModTime()
	c.known[stampOf(info)] = append(c.known[stampOf(info)], knownImage{m, info})
}

// maxSearches bounds the record, which grows with each split unit.
const maxSearches = 1000

func (c *companions) record(what, path string, err error) {
	if failure, ok := err.(*fs.PathError); ok { // the path is in the record already
		err = failure.Err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.searches) < maxSearches {
		c.searches = append(c.searches, Search{For: what, Path: path, Err: err})
	}
}

// A search looks for one companion of a file.
type search struct {
	candidates.Search
	file *File
	what string
}

// newSearch drops the record of an earlier search that was cut short.
func (f *File) newSearch(what string, req debugfind.Request) *search {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.searches = slices.DeleteFunc(f.searches, func(s Search) bool { return s.For == what })
	return &search{Search: candidates.Search{Request: req}, file: f, what: what}
}

// run tries places, then the build ID in the debug folders, and then the finders.
// It fails only if the search must be made again.
func (s *search) run(ctx context.Context, places []regular.Path, take func(*debugfind.File) (content bool, err error)) error {
	return s.runIn(ctx, debugfind.Chain(paths(places), s.file.buildIDDirs()), take)
}

func (s *search) runIn(ctx context.Context, local debugfind.Finder, take func(*debugfind.File) (content bool, err error)) error {
	f := s.file
	if f.noSearch {
		return nil
	}
	done := s.Run(ctx, local, take)
	// A lack of descriptors passes within moments, whereas a server that has failed
	// would hold up every lookup if it were asked again.
	again := s.failure()
	if !done && again == nil {
		done = s.Run(ctx, f.allFinders(), take)
	}
	for _, attempt := range s.Attempts {
		f.record(s.what, attempt.Path, attempt.Err)
	}
	if done {
		return nil
	}
	if err := cmp.Or(ctx.Err(), again); err != nil {
		return err
	}
	if cause := s.failure(); cause != nil {
		f.failedSearch.CompareAndSwap(nil, &failedSearch{cause: fmt.Errorf("the search for its %s failed: %w", s.Kind, cause)})
	}
	return nil
}

// failure returns the first reason so far to try again, or nil.
func (s *search) failure() error {
	for _, attempt := range s.Attempts {
		if errors.Is(attempt.Err, debugfind.ErrTryAgain) {
			return attempt.Err
		}
	}
	return nil
}

// A failedSearch adds its cause to the reason for a miss.
type failedSearch struct {
	cause  error
	misses sync.Map // by reason, so that a miss that repeats allocates nothing
}

func (s *failedSearch) explain(reason symbolize.Miss) error {
	miss, ok := s.misses.Load(reason)
	if !ok {
		miss, _ = s.misses.LoadOrStore(reason, fmt.Errorf("%w: %w", reason, s.cause))
	}
	return miss.(error)
}

func paths(places []regular.Path) debugfind.Finder {
	var finders []debugfind.Finder
	for _, at := range places {
		finders = append(finders, debugfind.Path(at.Root, at.Name))
	}
	return debugfind.Chain(finders...)
}

func (c *config) buildIDDirs() debugfind.Finder { return debugfind.BuildIDDirs(c.root, c.debugDirs...) }

// inRoot takes a path from the options, or an absolute one from a file.
func (c *config) inRoot(elements ...string) regular.Path {
	return regular.Path{Root: c.root, Name: filepath.Join(elements...)}
}

// locate returns where a file that was found is on disk, if it is.
func (c *config) locate(found *debugfind.File) (at regular.Path, info fs.FileInfo) {
	if file, ok := found.Reader.(*os.File); ok {
		info, _ = file.Stat() // without it, the file is merely not known again
		at = regular.Within(c.root, cmp.Or(found.Path, file.Name()))
	}
	return at, info
}

// adopt makes a candidate one of the file's companions, if it passes the check.
func (f *File) adopt(found *debugfind.File, check func(*image) error) (*image, error) {
	at, info := f.locate(found)
	if m := f.recall(info); m != nil {
		if err := check(m); err != nil {
			return nil, err
		}
		found.Close()
		return m, nil
	}
	m, err := f.openImage(at, found.Reader, found.Size)
	if err == nil {
		m.name = found.Path
		err = check(m)
	}
	if errors.Is(err, ErrArch) {
		return nil, fmt.Errorf("%w: %w", ErrMismatch, err)
	} else if err != nil {
		return nil, err
	}
	f.owned.add(found)
	f.remember(m, info)
	f.account.Grant(m.stored)
	return m, nil
}

var (
	errNotNative   = errors.New("it is not an ELF, Mach-O or PE file")
	errNoDebugInfo = errors.New("it has no debug information")
)

// except leaves out the paths of a file, which is no companion of itself.
func except(m *image, places []regular.Path) []regular.Path {
	return slices.DeleteFunc(places, func(at regular.Path) bool { return slices.Contains(m.aliases(), at) })
}
