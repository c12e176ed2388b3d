package pprof

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/format/zipfile"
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
	if id := buildID(m); len(id) > 0 {
		want := debugfind.Identity{BuildID: id, Name: baseName(m)}
		candidates := c.candidates(m, want)
		return store.Build{Key: store.BuildIDKey(id), Open: func(ctx context.Context) (*objfile.File, error) {
			return objfile.OpenBuild(ctx, want, candidates, c.fileOpts...)
		}}, nil
	}
	path, err := c.pathByName(m)
	if err != nil {
		return store.Build{}, err
	}
	info, isMember, err := zipfile.Stat(path)
	if err != nil {
		return store.Build{}, err
	}
	open := func(context.Context) (*objfile.File, error) { return c.openSame(path, info) }
	if isMember { // whose info is that of all in its archive
		return store.Build{Open: open}, nil
	}
	return store.Build{Key: store.FileKey(info), Open: open}, nil
}

// buildID returns nil unless m has an ID by which a file can be found.
func buildID(m *profile.Mapping) []byte {
	id, err := hex.DecodeString(m.BuildID)
	if err != nil {
		if strings.Count(m.BuildID, "/") == 3 && !isPathAndTime(m) { // a Go build ID, which others write in hexadecimal
			return []byte(m.BuildID)
		}
		return nil
	}
	// Older versions of perf pad the shorter kinds of ID to 20 bytes.
	for _, size := range []int{8, 16} {
		if len(id) == 20 && len(bytes.TrimRight(id, "\x00")) <= size {
			return id[:size]
		}
	}
	return id
}

// isPathAndTime recognizes what Go writes on Windows in place of an ID.
func isPathAndTime(m *profile.Mapping) bool {
	return strings.ContainsAny(m.File, `/\`) && strings.HasPrefix(m.BuildID, m.File)
}

// checkOtherID judges a file that was found by name, for a mapping whose ID is of
// no kind that we know. Like pprof, it refuses a file only for an ID that differs.
func checkOtherID(m *profile.Mapping, f *objfile.File) error {
	if m.BuildID == "" || len(buildID(m)) > 0 || isPathAndTime(m) {
		return nil
	}
	has, _ := f.Identity() // what cannot be read refuses nothing
	uuid, err := hex.DecodeString(strings.ReplaceAll(m.BuildID, "-", ""))
	isUUID := err == nil
	switch {
	case len(has.BuildID) == 0, m.BuildID == has.GoBuildID, isUUID && bytes.Equal(uuid, has.BuildID):
		return nil
	case has.Format != "ELF" && !isUUID: // pprof knows only ELF's IDs, so producers write anything for the others
		return nil
	}
	return fmt.Errorf("%w: its build ID is %x, not %.80q", objfile.ErrMismatch, has.BuildID, m.BuildID)
}

// chooseBinary finds the one file of the caller's that no mapping asks for, and
// gives it to the first mapping.
func (c *config) chooseBinary(mappings []*profile.Mapping) {
	var spare []string
	for _, path := range c.files {
		ids, _ := objfile.Identify(path, c.fileOpts...) // what cannot be read holds nothing
		served := slices.IndexFunc(mappings, func(m *profile.Mapping) bool {
			id := buildID(m)
			return sameBase(path, m) || len(id) > 0 && hasBuild(ids, debugfind.Identity{BuildID: id})
		})
		if served == 0 {
			return
		}
		if served < 0 && !slices.Contains(spare, path) {
			spare = append(spare, path)
		}
	}
	if len(spare) == 1 {
		c.main, c.binary = mappings[0], spare[0]
	}
}

// isMain reports whether m maps the program that chooseBinary has found.
func (c *config) isMain(m *profile.Mapping) bool {
	return c.main != nil && (m == c.main || m.File != "" && m.File == c.main.File)
}

// openSame keeps a file that was just replaced from getting the old one's key.
func (c *config) openSame(path string, before fs.FileInfo) (*objfile.File, error) {
	f, err := objfile.Open(path, c.fileOpts...)
	if err != nil {
		return nil, err
	}
	if now, _, err := zipfile.Stat(path); err != nil || !regular.Unchanged(now, before) {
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
	if c.isMain(m) { // which is of another build, as the error should say
		paths = append(paths, debugfind.Path("", c.binary))
	}
	return debugfind.Chain(paths...)
}

func (c *config) holds(path string, want debugfind.Identity) bool {
	ids, _ := objfile.Identify(path, c.fileOpts...) // what cannot be read holds nothing
	return hasBuild(ids, want)
}

func hasBuild(ids []debugfind.Identity, want debugfind.Identity) bool {
	return slices.ContainsFunc(ids, func(has debugfind.Identity) bool { return debugfind.Match(want, has) == nil })
}

func (c *config) pathByName(m *profile.Mapping) (string, error) {
	if c.isMain(m) {
		return c.binary, nil
	}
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
