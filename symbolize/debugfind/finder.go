// Package debugfind looks for the files of a build: its executable, its debug
// file, and their companions.
//
// An [Identity] says which build is meant. A [Finder] offers files that may
// belong to it, from folders, a server or a bucket, and finders [Chain] as
// resolvers do. Whoever asks checks each file with [Match], so a finder need not.
//
// Packages objfile, proc, pprof and kernel take finders as an option, and
// objfile.OpenBuild opens a build by its identity alone.
package debugfind

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"

	"github.com/symkit/symkit/internal/format/zipfile"
	"github.com/symkit/symkit/internal/regular"
)

// ErrTryAgain means that a search failed for a reason that may pass, such as a
// server's timeout. It says nothing of whether the file exists.
var ErrTryAgain = errors.New("the search failed")

// A Kind is the part that a file plays in a build.
type Kind string

// The kinds of file.
const (
	Binary     Kind = "binary"      // the executable or library
	Debug      Kind = "debug file"  // in any format
	Supplement Kind = "supplement"  // what dwz moved out of debug files; it has a build ID of its own
	Split      Kind = "split DWARF" // a .dwp file, by the identity of its program
)

// A Request asks for one file.
type Request struct {
	Kind Kind
	// Name is what the file is called, without a folder, or "". It and the
	// identity come from inputs, so a finder must not trust them in a path.
	Name     string
	Identity Identity
}

// A File is a candidate that a [Finder] offers.
type File struct {
	// Reader is read by ranges, from several goroutines at once.
	Reader io.ReaderAt
	Size   int64
	// Path is for messages. If Reader is an *os.File, companions are looked for beside it.
	Path string
}

// Close closes the reader, if it is an [io.Closer].
func (f *File) Close() error {
	if closer, ok := f.Reader.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// A Finder is a place in which files may be. It is safe for concurrent use.
type Finder interface {
	// Find yields the candidates for req, the likeliest first, and fetches each
	// only when it is asked for. The caller closes those that it gets.
	//
	// To yield nothing, or an error that matches [io/fs.ErrNotExist], means "not
	// there". An [*io/fs.PathError] tells why one candidate cannot be opened. Any
	// other error means "try again".
	Find(ctx context.Context, req Request) iter.Seq2[*File, error]
}

// FinderFunc makes a [Finder] of a function that gives one answer: a file, an
// error, or neither for "not there".
type FinderFunc func(ctx context.Context, req Request) (*File, error)

// Find calls f.
func (f FinderFunc) Find(ctx context.Context, req Request) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		if file, err := f(ctx, req); file != nil || err != nil {
			yield(file, err)
		}
	}
}

// Chain returns a finder that offers the candidates of each of finders in turn.
func Chain(finders ...Finder) Finder { return chain(slices.Clone(finders)) }

type chain []Finder

func (c chain) Find(ctx context.Context, req Request) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		for _, finder := range c {
			if ctx.Err() != nil {
				return
			}
			for file, err := range finder.Find(ctx, req) {
				if !yield(file, err) {
					return
				}
			}
		}
	}
}

// Path returns a finder that offers one file whatever the request, or each file
// of a .dSYM bundle. Unless root is "", name counts from there, and neither it
// nor a symbolic link leads outside. Only regular files are opened. A name such as
// "base.apk!/lib/libx.so" is that of an uncompressed member of a zip archive.
func Path(root, name string) Finder { return path{Root: root, Name: name} }

type path regular.Path

func (p path) Find(context.Context, Request) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		at := regular.Path(p)
		file, err := open(at)
		var bundled []regular.Path
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			bundled = at.Bundled()
		}
		if len(bundled) == 0 {
			yield(file, err)
		}
		for _, at := range bundled {
			if !yield(open(at)) {
				return
			}
		}
	}
}

func open(at regular.Path) (*File, error) {
	f, err := zipfile.Open(at)
	if err != nil {
		return nil, err
	}
	return &File{Reader: f.Reader, Size: f.Size, Path: at.String()}, nil
}

// A layout is a finder that works out from each request where to look.
type layout func(Request) Finder

func (l layout) Find(ctx context.Context, req Request) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) { l(req).Find(ctx, req)(yield) }
}

// DefaultDir is the folder of debug files that is searched unless the caller names others.
const DefaultDir = "/usr/lib/debug"

// BuildIDDirs returns a finder for folders that are laid out as GDB expects:
// DIR/.build-id/ab/cdef.debug, and the executable without that suffix. They count
// from root as in [Path].
func BuildIDDirs(root string, dirs ...string) Finder {
	dirs = slices.Clone(dirs)
	return layout(func(req Request) Finder {
		suffix, known := buildIDSuffixes[req.Kind]
		var paths chain
		if id := hex.EncodeToString(req.Identity.BuildID); known && len(id) > 2 {
			for _, dir := range dirs {
				paths = append(paths, Path(root, filepath.Join(dir, ".build-id", id[:2], id[2:]+suffix)))
			}
		}
		return paths
	})
}

var buildIDSuffixes = map[Kind]string{Binary: "", Debug: ".debug", Supplement: ".debug"}

// ByBuildID makes a finder of a function that returns the path of the debug file
// or supplement with a build ID, or "" if there is none. The function may be nil.
func ByBuildID(find func(buildID []byte) (path string, err error)) Finder {
	return layout(func(req Request) Finder {
		if find == nil || len(req.Identity.BuildID) == 0 || req.Kind != Debug && req.Kind != Supplement {
			return chain{}
		}
		name, err := find(bytes.Clone(req.Identity.BuildID))
		if err != nil {
			return FinderFunc(func(context.Context, Request) (*File, error) { return nil, fmt.Errorf("finder: %w", err) })
		}
		if name == "" {
			return chain{}
		}
		return Path("", regular.Absolute(name))
	})
}
