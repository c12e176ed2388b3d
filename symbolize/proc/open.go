package proc

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/internal/candidates"
	"github.com/symkit/symkit/symbolize/objfile"
)

// open is what the store calls, at first and after each eviction. The file may
// have gone since it was identified, so every candidate is checked again.
func (f *file) open(ctx context.Context, id *identity) (obj *objfile.File, err error) {
	root := f.config.root
	if f.live != nil {
		root = f.live.place.Load().root
	}
	opts := f.options(id, root)
	switch {
	case id.image != nil:
		return objfile.OpenBytes(id.image, opts...)
	case len(id.buildID) > 0:
		_, name := path.Split(f.path)
		obj, err = objfile.OpenBuild(ctx, debugfind.Identity{BuildID: id.buildID, Name: name}, f.places(id, root), opts...)
	default:
		obj, err = id.openSame(ctx, path.Base(f.path), f.places(id, root), opts)
	}
	if err == nil {
		return obj, nil
	}
	if f.live != nil && !f.isFromEvent {
		if _, err := f.live.check(); err != nil {
			return nil, err
		}
	}
	return nil, explain(err)
}

func (f *file) options(id *identity, root string) []objfile.Option {
	dirs := f.config.debugDirs
	if f.live != nil && id.info != nil {
		// A deleted file is opened through /proc, far from its debug file.
		if own := f.live.place.Load().inside(f.path); own != id.at {
			dir := filepath.Dir(own.Name)
			dirs = append(slices.Clip(dirs), dir, filepath.Join(dir, ".debug"))
		}
	}
	return append([]objfile.Option{objfile.Root(root), objfile.DebugDirs(dirs...)}, f.config.fileOpts...)
}

func (f *file) places(id *identity, root string) debugfind.Finder {
	var paths []regular.Path
	if id.info != nil {
		paths = append(paths, id.at)
	}
	if f.live != nil {
		paths = append(paths, f.live.sources(f.fileID)...)
	} else if id.info == nil && f.path != "" && f.path != vdsoName {
		paths = append(paths, regular.Path{Root: root, Name: f.path})
	}
	var finders []debugfind.Finder
	for _, at := range paths {
		finders = append(finders, debugfind.Path(at.Root, at.Name))
	}
	return debugfind.Chain(finders...)
}

// A statter is a file on disk, or a member of one.
type statter interface{ Stat() (fs.FileInfo, error) }

// openSame opens a file without a build ID, which must be the very one that was examined.
func (id *identity) openSame(ctx context.Context, name string, places debugfind.Finder, opts []objfile.Option) (obj *objfile.File, err error) {
	var s candidates.Search
	if s.Run(ctx, places, func(found *debugfind.File) (_ bool, err error) {
		if info, err := found.Reader.(statter).Stat(); err != nil || !regular.Unchanged(info, id.info) {
			return false, cmp.Or(err, errOtherFile)
		}
		obj, err = objfile.OpenFound(found, debugfind.Identity{Name: name}, opts...)
		return true, err
	}) {
		return obj, nil
	}
	return nil, cmp.Or(ctx.Err(), s.Err())
}

// isOverwritten reports whether the inode has new contents. A library that is
// unloaded, rebuilt and loaded again can look the same in the maps.
func (f *file) isOverwritten() bool {
	id := f.found.Load()
	if id == nil || id.info == nil {
		return false
	}
	info, err := os.Stat(id.at.String())
	return err == nil && os.SameFile(info, id.info) && !regular.Unchanged(info, id.info)
}
