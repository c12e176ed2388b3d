package kernel

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/debugdir"
	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A debugFile is the outcome of a search. Its file is nil if none was found.
type debugFile struct {
	file     *objfile.File
	shifted  symbolize.Resolver
	path     string
	offset   uint64
	problems []error
}

// under returns the shifted file under ctx. If that cannot end, it allocates nothing.
func (d *debugFile) under(ctx context.Context) symbolize.Resolver {
	if ctx.Done() == nil {
		return d.shifted
	}
	return symbolize.WithContext(ctx, d.shifted)
}

// search takes the first file of the right build that has lines. One without
// them is of use only if the caller named it. The error is that of ctx.
func (s *snapshot) search(ctx context.Context, owner uint32) (*debugFile, error) {
	c, m, d := s.config, s.images[owner], new(debugFile)
	opts := []objfile.Option{objfile.Root(c.root), objfile.DebugDirs(c.debugDirs...), objfile.Finder(c.finder)}
	named := c.namedFile(m.name) != ""
	for path, err := range c.candidates(m.name, []byte(m.buildID)) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err != nil {
			d.problems = append(d.problems, err)
			continue
		}
		f, offset, err := s.open(ctx, owner, path, opts)
		if err != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err == nil && !named && !hasDWARF(path) {
			f.Close()
			continue
		}
		if err == nil {
			d.file, d.shifted, d.path, d.offset = f, symbolize.Shift(f, offset), path, offset
			break
		}
		d.problems = append(d.problems, err)
	}
	return d, nil
}

func (s *snapshot) open(ctx context.Context, owner uint32, path string, opts []objfile.Option) (*objfile.File, uint64, error) {
	m := s.images[owner]
	if m.name != "" {
		sections, err := s.config.sectionsOf(m.name)
		if err != nil {
			return nil, 0, err
		}
		opts = append(opts[:len(opts):len(opts)], objfile.SectionAddrs(sections))
	}
	var f *objfile.File
	var err error
	if m.unchecked != nil && m.uncheckedPath == path {
		f, m.unchecked = m.unchecked, nil
	} else if f, err = objfile.Open(path, opts...); err != nil {
		return nil, 0, err
	}
	var offset uint64
	if m.buildID != "" && !bytes.Equal(f.BuildID(), []byte(m.buildID)) {
		err = fmt.Errorf("%w: its build ID is %q, not %q", objfile.ErrMismatch, hex.EncodeToString(f.BuildID()), hex.EncodeToString([]byte(m.buildID)))
	} else {
		offset, err = s.align(owner, symbolize.WithContext(ctx, f).(*objfile.File))
		if err != nil && ctx.Err() != nil {
			m.dropUnchecked()
			m.unchecked, m.uncheckedPath = f, path
			return nil, 0, err
		}
	}
	if err != nil {
		f.Close()
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return f, offset, nil
}

// hasDWARF reads only headers. It says yes if the DWARF is in a linked file.
func hasDWARF(path string) bool {
	f, info, err := regular.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	elf, err := elffile.Open(f, info.Size())
	return err == nil && (elf.Section(".debug_info") != nil || elf.Section(".zdebug_info") != nil || elf.Section(".gnu_debuglink") != nil)
}

func (c *config) namedFile(module string) string {
	if module == "" {
		return c.vmlinux
	}
	return c.moduleFiles[module].path
}

// candidates yields the files that may belong to a module or, for "", the kernel.
func (c *config) candidates(module string, buildID []byte) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if path := c.namedFile(module); path != "" {
			yield(path, nil)
			return
		}
		files, trees := c.places(module, buildID)
		for _, place := range files {
			if path, err := regular.HostPath(c.root, place); err == nil {
				if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) && !yield(path, nil) {
					return
				}
			}
		}
		for _, tree := range trees {
			for _, path := range c.modulesIn(tree, module) {
				if !yield(path, nil) {
					return
				}
			}
		}
		if c.finder != nil && len(buildID) > 0 {
			if path, err := c.finder(buildID); path != "" || err != nil {
				yield(path, err)
			}
		}
	}
}

// places lists where distributions put a file, and the trees to walk for it.
func (c *config) places(module string, buildID []byte) (files, trees []string) {
	files = debugdir.ByBuildID(c.debugDirs, buildID)
	release := c.release()
	if release == "" {
		return files, nil
	}
	modules := "/lib/modules/" + release
	for _, dir := range append(slices.Clone(c.debugDirs), "") {
		if module != "" {
			trees = append(trees, dir+modules, dir+"/usr"+modules)
			continue
		}
		boot := dir + "/boot/vmlinux-" + release
		files = append(files, boot, boot+".debug", dir+modules+"/vmlinux", dir+"/usr"+modules+"/vmlinux")
	}
	if module == "" {
		files = append(files, modules+"/build/vmlinux")
	}
	return files, trees
}

// modulesIn follows no links, so it stays out of the build tree.
func (c *config) modulesIn(tree, module string) (paths []string) {
	tree, err := regular.HostPath(c.root, tree)
	if err != nil {
		return nil
	}
	filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if name, ok := strings.CutSuffix(strings.TrimSuffix(entry.Name(), ".debug"), ".ko"); ok && moduleName(name) == module {
				paths = append(paths, path)
			}
		}
		return nil
	})
	return paths
}
