package kernel

import (
	"maps"
	"slices"

	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

// An Option changes how a Kernel is opened.
type Option func(*config)

type config struct {
	running     bool
	root        string
	namesOnly   bool
	vmlinux     string
	buildID     []byte
	moduleList  string
	moduleFiles map[string]moduleFile
	debugDirs   []string
	finders     []debugfind.Finder
	finder      debugfind.Finder
	fileOpts    []objfile.Option
	bpfSize     uint64
}

type moduleFile struct {
	path     string
	sections map[string]uint64
}

// NamesOnly answers from the symbol list alone, and opens no debug file.
func NamesOnly() Option { return func(c *config) { c.namesOnly = true } }

// Vmlinux names the kernel's ELF file, in place of a search. Opening fails if
// it is from another build, with an error that matches objfile.ErrMismatch.
func Vmlinux(path string) Option { return func(c *config) { c.vmlinux = path } }

// BuildID gives the build ID of the kernel that a saved list came from, by
// which its vmlinux is found and checked.
func BuildID(id []byte) Option { return func(c *config) { c.buildID = slices.Clone(id) } }

// ModuleList names a copy of /proc/modules, whose sizes bound the modules of a
// saved list.
func ModuleList(path string) Option { return func(c *config) { c.moduleList = path } }

// ModuleFile names the .ko file of a module, in place of a search. For a saved
// list, sections has what /sys/module/NAME/sections said. For the running
// kernel it may be nil.
func ModuleFile(module, path string, sections map[string]uint64) Option {
	return func(c *config) { c.moduleFiles[moduleName(module)] = moduleFile{path, maps.Clone(sections)} }
}

// DebugDirs sets the folders in which to look for debug files, in place of
// /usr/lib/debug.
func DebugDirs(dirs ...string) Option { return func(c *config) { c.debugDirs = slices.Clone(dirs) } }

// Finder adds a last place to look for a vmlinux or a module, such as a
// debuginfod client. The function returns the path of the file with that build
// ID, and runs within the lookup that first needs it.
//
// Deprecated: Use [Finders]. [debugfind.ByBuildID] makes a finder of the same function.
func Finder(find func(buildID []byte) (path string, err error)) Option {
	return func(c *config) { c.finder = debugfind.ByBuildID(find) }
}

// Finders adds places to look for a vmlinux or a module, after the local ones.
// They are asked within the lookup that first needs the file, under its context.
func Finders(finders ...debugfind.Finder) Option {
	return func(c *config) { c.finders = append(c.finders, finders...) }
}

// FileOptions gives options for each file that is opened, such as [objfile.Budget].
func FileOptions(opts ...objfile.Option) Option {
	return func(c *config) { c.fileOpts = append(c.fileOpts, opts...) }
}

// Root takes /proc, /sys and the folders that are searched from below dir, as
// when a container has its host's files at /host. Paths given to [Load],
// [Vmlinux], [ModuleList] and [ModuleFile] are used as they are.
func Root(dir string) Option { return func(c *config) { c.root = dir } }

// MaxBPFSize sets how many bytes a BPF program may cover, in place of 16 KiB.
func MaxBPFSize(bytes uint64) Option { return func(c *config) { c.bpfSize = bytes } }
