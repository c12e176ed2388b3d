package objfile

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"

	"github.com/symkit/symkit/internal/format/machofile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/internal/candidates"
)

// Identity says which build the file is of. With an error, it still gives what
// could be read. The caller must not change its slices.
func (f *File) Identity() (debugfind.Identity, error) {
	var partial debugfind.Identity
	id, err := f.identity.Get(func(id *debugfind.Identity) (err error) {
		*id, err = f.main.Identity()
		if id.Name == "" && f.main.at.Name != "" {
			id.Name = filepath.Base(f.main.at.Name)
		}
		if err == nil && f.main.native != nil {
			id.FileHash, err = debugfind.FileHash(f.main.contents, f.main.size)
		}
		if err == io.EOF || err == io.ErrUnexpectedEOF { // the file has shrunk; a failed read would be wrapped
			err = &symbolize.DamageError{Section: "file", Offset: uint64(f.main.size), Cause: "it is cut short"}
		}
		partial = *id
		if symbolize.IsPermanent(err) { // Info reports it
			return nil
		}
		return err
	})
	if err != nil {
		return partial, err
	}
	return *id, nil
}

// Identify returns the identities in the file at path: one for each slice of a
// universal Mach-O file, and else one. It looks for no other file.
func Identify(path string, opts ...Option) ([]debugfind.Identity, error) {
	c := newConfig(opts)
	at, r, err := c.openPath(path)
	if err != nil {
		return nil, err
	}
	defer r.Reader.Close()
	ids, err := identify(c, at, r.Reader, r.Size)
	if err != nil {
		err = &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return ids, err
}

// IdentifyReader is like [Identify] for the file of size bytes in r.
func IdentifyReader(r io.ReaderAt, size int64, opts ...Option) ([]debugfind.Identity, error) {
	return identify(newConfig(opts), regular.Path{}, r, size)
}

// identify returns the slices that are readable, also if it fails on another.
func identify(c config, at regular.Path, r io.ReaderAt, size int64) (ids []debugfind.Identity, failure error) {
	for f, err := range eachSlice(c, at, r, size, nil) {
		var id debugfind.Identity
		if err == nil {
			id, err = f.Identity()
		}
		if err == nil {
			ids = append(ids, id)
		}
		failure = cmp.Or(failure, err)
	}
	return ids, failure
}

// eachSlice opens a file once for each of its architectures.
func eachSlice(c config, at regular.Path, r io.ReaderAt, size int64, info fs.FileInfo) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		archs, _ := machofile.Archs(r, size) // opening meets the same error
		if len(archs) == 0 {
			archs = []string{""}
		}
		for _, c.arch = range archs {
			if !yield(open(c, at, r, size, info)) {
				return
			}
		}
	}
}

// openSlice opens the slice of a file that belongs to the build want.
func openSlice(c config, at regular.Path, r io.ReaderAt, size int64, info fs.FileInfo, want debugfind.Identity) (_ *File, failure error) {
	for f, err := range eachSlice(c, at, r, size, info) {
		if err == nil {
			err = f.match(want)
		}
		if err == nil {
			f.wantedName = want.Name
			return f, nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, failure
}

func (f *File) match(want debugfind.Identity) error {
	if len(want.BuildID) > 0 && bytes.Equal(want.BuildID, f.BuildID()) { // which spares reading the rest
		return nil
	}
	has, err := f.Identity()
	if err != nil {
		return err
	}
	if err = debugfind.Match(want, has); err != nil {
		_, damage := f.main.buildID() // an ID that cannot be read is not another build's
		return cmp.Or(damage, err)
	}
	return nil
}

// Select returns f if it is of the build want, or else the slice of the same
// universal file that is. Closing the result closes f. If there is none, the
// error matches [ErrMismatch].
func (f *File) Select(want debugfind.Identity) (*File, error) {
	err := f.match(want)
	if err == nil {
		return f, nil
	}
	if _, isMachO := f.main.native.(*machOFile); !isMachO {
		return nil, err
	}
	other, err := openSlice(f.config, f.main.at, f.main.contents, f.main.size, nil, want)
	if err != nil {
		return nil, err
	}
	other.owned.add(f)
	return other, nil
}

// OpenFound opens a file that a finder has offered, provided that it, or one of
// its slices, is of the build want. If it succeeds, the File owns found.
func OpenFound(found *debugfind.File, want debugfind.Identity, opts ...Option) (*File, error) {
	c := newConfig(opts)
	at, info := c.locate(found)
	f, err := openSlice(c, at, found.Reader, found.Size, info, want)
	if err != nil {
		return nil, err
	}
	f.main.name = found.Path
	f.owned.add(found)
	return f, nil
}

// OpenBuild opens the build want, from its binary or a debug file in any format.
//
// It takes the first file of that build among the candidates of first, which may
// be nil, then in the [DebugDirs] by build ID, and then from the [Finders]. Lookups
// do not use ctx.
//
// The error names the first file that was refused, or else matches [fs.ErrNotExist].
// If a finder failed, it also matches [debugfind.ErrTryAgain]. If ctx ends, it is
// that of ctx.
func OpenBuild(ctx context.Context, want debugfind.Identity, first debugfind.Finder, opts ...Option) (f *File, err error) {
	c := newConfig(opts)
	s := candidates.Search{Request: debugfind.Request{Identity: want}}
	try := func(kind debugfind.Kind, finder debugfind.Finder) bool {
		s.Kind, s.Name = kind, fileName(kind, want)
		return finder != nil && s.Run(ctx, finder, func(found *debugfind.File) (_ bool, err error) {
			f, err = OpenFound(found, want, opts...)
			return true, err
		})
	}
	if want.IsAnonymous() {
		return nil, fmt.Errorf("a build needs an ID or a key to be found by: %w", fs.ErrInvalid)
	}
	dirs, finders := debugfind.BuildIDDirs(c.root, c.debugDirs...), c.allFinders()
	if try(debugfind.Binary, first) || try(debugfind.Binary, dirs) || try(debugfind.Debug, dirs) ||
		try(debugfind.Debug, finders) || try(debugfind.Binary, finders) {
		return f, nil
	}
	return nil, cmp.Or(ctx.Err(), s.Err())
}

// fileName returns what a file of the build id is likely to be called.
func fileName(kind debugfind.Kind, id debugfind.Identity) string {
	if kind == debugfind.Debug && id.DebugName != "" {
		return baseName(id.DebugName)
	}
	return baseName(id.Name)
}

// baseName takes a path or URL of any system.
func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }
