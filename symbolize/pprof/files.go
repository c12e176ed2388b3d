package pprof

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof/internal/convert"
	"github.com/symkit/symkit/symbolize/store"
)

// use calls do with the file of m and the layout of what m maps, or fails if the
// file cannot be opened.
func (c *config) use(ctx context.Context, m *profile.Mapping, do func(*objfile.File, convert.Offsets) error) error {
	build, err := c.buildOf(m)
	if err != nil {
		return err
	}
	if c.store != nil {
		module := symbolize.WithContext(ctx, c.store.ModuleOf(build)).(*store.Module)
		return module.Use(func(f *objfile.File) error { return do(f, module) })
	}
	f, err := build.Open(ctx)
	if err != nil {
		return err
	}
	defer f.Close()
	return do(f, f)
}

func (c *config) buildOf(m *profile.Mapping) (store.Build, error) {
	id, err := buildID(m)
	if err != nil {
		return store.Build{}, err
	}
	if len(id) > 0 {
		want := debugfind.Identity{BuildID: id, Name: baseName(m)}
		return store.Build{Key: store.BuildIDKey(id), Open: func(ctx context.Context) (*objfile.File, error) {
			return objfile.OpenBuild(ctx, want, c.candidates(m, want), c.fileOpts...)
		}}, nil
	}
	path, err := c.pathByName(m)
	if err != nil {
		return store.Build{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return store.Build{}, err
	}
	open := func(context.Context) (*objfile.File, error) { return c.openSame(path, info) }
	return store.Build{Key: store.FileKey(info), Open: open}, nil
}

func buildID(m *profile.Mapping) ([]byte, error) {
	// On Windows, Go writes the file's path and time in place of an ID.
	if strings.Contains(m.File, `\`) && strings.HasPrefix(m.BuildID, m.File) {
		return nil, nil
	}
	if strings.Count(m.BuildID, "/") == 3 { // a Go build ID, which others write in hexadecimal
		return []byte(m.BuildID), nil
	}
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
	f, err := objfile.Open(path, c.fileOpts...)
	if err != nil {
		return nil, err
	}
	if now, err := os.Stat(path); err != nil || !regular.Unchanged(now, before) {
		f.Close()
		return nil, fmt.Errorf("%s changed while it was opened", path)
	}
	return f, nil
}

// candidates offers the caller's files, and then the mapped path.
func (c *config) candidates(m *profile.Mapping, want debugfind.Identity) debugfind.Finder {
	var paths []debugfind.Finder
	for _, path := range c.files {
		// The files that are meant for other mappings would only cloud the error.
		if sameBase(path, m) || c.holds(path, want) {
			paths = append(paths, debugfind.Path("", path))
		}
	}
	if !m.Unsymbolizable() {
		paths = append(paths, debugfind.Path(c.root, m.File))
	}
	return debugfind.Chain(paths...)
}

func (c *config) holds(path string, want debugfind.Identity) bool {
	ids, _ := objfile.Identify(path, c.fileOpts...) // what cannot be read holds nothing
	return slices.ContainsFunc(ids, func(has debugfind.Identity) bool { return debugfind.Match(want, has) == nil })
}

func (c *config) pathByName(m *profile.Mapping) (string, error) {
	for _, path := range c.files {
		if sameBase(path, m) {
			return path, nil
		}
	}
	if m.Unsymbolizable() {
		return "", fs.ErrNotExist
	}
	return regular.HostPath(c.root, m.File)
}

func sameBase(path string, m *profile.Mapping) bool { return filepath.Base(path) == baseName(m) }

func baseName(m *profile.Mapping) string { return m.File[strings.LastIndexAny(m.File, `/\`)+1:] }
