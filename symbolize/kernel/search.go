package kernel

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/internal/candidates"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A debugFile is the outcome of a search. Its file is nil if none was found.
type debugFile struct {
	file     *objfile.File
	shifted  symbolize.Resolver
	path     string
	offset   uint64
	problems []error
	retryAt  time.Time // if there is no file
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
	want := debugfind.Identity{Format: "ELF", Name: "vmlinux", BuildID: []byte(m.buildID)}
	if m.name != "" {
		want.Name = m.name + ".ko"
	}
	named := c.namedFile(m.name) != ""
	search := candidates.Search{Request: debugfind.Request{Kind: debugfind.Debug, Name: want.Name, Identity: want}}
	search.Run(ctx, c.candidates(m.name, want), func(found *debugfind.File) (bool, error) {
		lacksLines := !named && !hasDWARF(found)
		f, offset, err := s.open(ctx, owner, found, want)
		if err != nil {
			return false, err
		}
		if lacksLines {
			return false, f.Close()
		}
		d.file, d.shifted, d.path, d.offset = f, symbolize.Shift(f, offset), found.Path, offset
		return true, nil
	})
	if d.file == nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for _, a := range search.Attempts {
		switch {
		case a.Err == nil:
		case a.Path == "":
			d.problems = append(d.problems, a.Err)
		case named || !errors.Is(a.Err, fs.ErrNotExist):
			d.problems = append(d.problems, &fs.PathError{Op: "open", Path: a.Path, Err: a.Err})
		}
	}
	return d, nil
}

// open takes the reader out of found, since its file may outlast a failure here.
func (s *snapshot) open(ctx context.Context, owner uint32, found *debugfind.File, want debugfind.Identity) (f *objfile.File, offset uint64, err error) {
	c, m := s.config, s.images[owner]
	opts := []objfile.Option{objfile.Root(c.root), objfile.DebugDirs(c.debugDirs...), objfile.Finders(c.finders...), objfile.Finders(c.finder)}
	if m.name != "" {
		sections, err := c.sectionsOf(m.name)
		if err != nil {
			return nil, 0, err
		}
		opts = append(opts, objfile.SectionAddrs(sections))
	}
	own := *found
	found.Reader = nil
	if m.unchecked != nil && m.uncheckedPath == own.Path {
		own.Close()
		f, m.unchecked = m.unchecked, nil
	} else if f, err = objfile.OpenFound(&own, want, append(opts, c.fileOpts...)...); err != nil {
		own.Close()
		return nil, 0, err
	}
	offset, err = s.align(owner, f.WithContext(ctx).(*objfile.File))
	switch {
	case err == nil:
		return f, offset, nil
	case ctx.Err() != nil:
		m.dropUnchecked()
		m.unchecked, m.uncheckedPath = f, own.Path
	default:
		f.Close()
	}
	return nil, 0, err
}

// hasDWARF reads only headers. It says yes if the DWARF is in a linked file.
func hasDWARF(f *debugfind.File) bool {
	elf, err := elffile.Open(f.Reader, f.Size)
	return err == nil && (elf.Section(".debug_info") != nil || elf.Section(".zdebug_info") != nil || elf.Section(".gnu_debuglink") != nil)
}

func (c *config) namedFile(module string) string {
	if module == "" {
		return c.vmlinux
	}
	return c.moduleFiles[module].path
}

// candidates offers the files that may belong to a module or, for "", the kernel.
func (c *config) candidates(module string, want debugfind.Identity) debugfind.Finder {
	if path := c.namedFile(module); path != "" {
		return debugfind.Path("", path)
	}
	finders := []debugfind.Finder{debugfind.BuildIDDirs(c.root, c.debugDirs...)}
	if release := c.release(); release != "" {
		finders = append(finders, c.installed(module, release)...)
	}
	if !want.IsAnonymous() {
		finders = append(append(finders, c.finders...), c.finder)
	}
	return debugfind.Chain(finders...)
}

// installed lists where distributions put the files of a release.
func (c *config) installed(module, release string) (finders []debugfind.Finder) {
	add := func(paths ...string) {
		for _, path := range paths {
			finders = append(finders, debugfind.Path(c.root, path))
		}
	}
	modules := "/lib/modules/" + release
	for _, dir := range append(slices.Clone(c.debugDirs), "") {
		if module != "" {
			finders = append(finders, moduleTree{c.root, dir + modules, module}, moduleTree{c.root, dir + "/usr" + modules, module})
			continue
		}
		boot := dir + "/boot/vmlinux-" + release
		add(boot, boot+".debug", dir+modules+"/vmlinux", dir+"/usr"+modules+"/vmlinux")
	}
	if module == "" {
		add(modules + "/build/vmlinux")
	}
	return finders
}

// A moduleTree finds a module by walking a folder. It follows no links, so it
// stays out of the build tree.
type moduleTree struct{ root, dir, module string }

func (t moduleTree) Find(ctx context.Context, req debugfind.Request) iter.Seq2[*debugfind.File, error] {
	var paths []debugfind.Finder
	if dir, err := regular.HostPath(t.root, t.dir); err == nil {
		filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if name, ok := strings.CutSuffix(strings.TrimSuffix(entry.Name(), ".debug"), ".ko"); ok && moduleName(name) == t.module {
					paths = append(paths, debugfind.Path("", path))
				}
			}
			return ctx.Err()
		})
	}
	return debugfind.Chain(paths...).Find(ctx, req)
}
