package pprof

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/internal/locate"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// use calls do with the file of m, or fails if that cannot be opened.
func (c *config) use(ctx context.Context, m *profile.Mapping, do func(*objfile.File) error) error {
	id, err := buildID(m)
	if err != nil {
		return err
	}
	key, open := store.BuildIDKey(id), func() (*objfile.File, error) { return c.openByID(m, id) }
	if len(id) == 0 {
		path, err := c.pathByName(m)
		if err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		key, open = store.FileKey(info), func() (*objfile.File, error) { return c.openSame(path, info) }
	}
	if c.store != nil {
		return symbolize.WithContext(ctx, c.store.Module(key, open)).(*store.Module).Use(do)
	}
	f, err := open()
	if err != nil {
		return err
	}
	defer f.Close()
	return do(f)
}

func buildID(m *profile.Mapping) ([]byte, error) {
	// On Windows, Go writes the file's path and time in place of an ID.
	if strings.Contains(m.File, `\`) && strings.HasPrefix(m.BuildID, m.File) {
		return nil, nil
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
	f, err := c.search.Open(path)
	if err != nil {
		return nil, err
	}
	if now, err := os.Stat(path); err != nil || store.FileKey(now) != store.FileKey(before) {
		f.Close()
		return nil, fmt.Errorf("%s changed while it was opened", path)
	}
	return f, nil
}

func (c *config) openByID(m *profile.Mapping, id []byte) (*objfile.File, error) {
	var cause error
	for _, path := range c.files {
		f, err := c.search.OpenBuild(path, id)
		if err == nil {
			return f, nil
		}
		if sameBase(path, m) { // the others are meant for other mappings
			cause = locate.MoreTelling(cause, err)
		}
	}
	path, err := c.mappedPath(m)
	if err == nil {
		var f *objfile.File
		if f, err = c.search.OpenBuild(path, id); err == nil {
			return f, nil
		}
	}
	return c.search.ByBuildID(id, locate.MoreTelling(cause, err))
}

func (c *config) pathByName(m *profile.Mapping) (string, error) {
	for _, path := range c.files {
		if sameBase(path, m) {
			return path, nil
		}
	}
	return c.mappedPath(m)
}

func sameBase(path string, m *profile.Mapping) bool {
	return filepath.Base(path) == filepath.Base(strings.ReplaceAll(m.File, `\`, "/"))
}

func (c *config) mappedPath(m *profile.Mapping) (string, error) {
	if m.Unsymbolizable() {
		return "", fs.ErrNotExist
	}
	return regular.HostPath(c.search.Root, m.File)
}
