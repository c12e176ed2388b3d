package objfile

import (
	"maps"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
)

// An Option changes how a [File] is opened.
type Option func(*config)

type config struct {
	namesOnly    bool
	qualifies    bool
	budget       int64
	arch         string
	edits        []func([]Link) []Link
	root         string
	debugDirs    []string
	dSYMs        []string
	finders      []debugfind.Finder
	finder       debugfind.Finder // of [Finder]
	bounds       bool
	noSearch     bool
	formats      []Format
	providers    []Provider
	sectionAddrs map[string]uint64
}

func newConfig(opts []Option) config {
	c := config{debugDirs: []string{debugfind.DefaultDir}}
	for _, opt := range opts {
		opt(&c)
	}
	c.root = regular.Absolute(c.root)
	if c.root == "" { // the search may come after a change of directory
		c.debugDirs, c.dSYMs = allAbsolute(c.debugDirs), allAbsolute(c.dSYMs)
	}
	return c
}

func allAbsolute(paths []string) (full []string) {
	for _, path := range paths {
		full = append(full, regular.Absolute(path))
	}
	return full
}

// NamesOnly asks the symbol tables first, and DWARF only where they miss.
// That is for callers who need no lines or inlined frames, and spares them
// the time and memory of decoding DWARF.
func NamesOnly() Option {
	return func(c *config) { c.namesOnly = true }
}

// QualifiedNames puts its namespaces and types before the name of a function that
// has no linkage name, as gcc leaves the static and local ones that it inlines:
// "run" becomes "(anonymous namespace)::Parser::run". That costs another pass over
// the DWARF of each unit that has one.
func QualifiedNames() Option {
	return func(c *config) { c.qualifies = true }
}

// Budget sets the most memory that the file may take, with all its companions,
// in place of the limit that follows from their size. The work that it may do
// goes down or up with it. Whatever would exceed either fails with an error that
// matches [symbolize.ErrBudget], and the chain falls back on cheaper tables.
func Budget(bytes int64) Option {
	return func(c *config) { c.budget = bytes }
}

// Arch chooses among the architectures of a universal Mach-O file, by Apple's
// name or Go's: "x86_64" or "amd64", "arm64", "arm64e" and so on. Without it,
// or with "", the file's only one is taken, else that of the running program.
//
// Opening fails with [ErrArch] if the file lacks it, or is a thin Mach-O file
// for another processor. ELF and PE files ignore it.
func Arch(name string) Option {
	return func(c *config) { c.arch = name }
}

// A Link is one resolver in the chain of a [File].
type Link struct {
	// Name is what the frames of a default link have as their Source.
	Name     string
	Resolver symbolize.Resolver
}

// EditChain adds, removes, wraps or reorders links. The function gets them in
// the order of asking and returns those to use, which take link-time addresses.
//
// A link that it adds counts in [File.Info] and [File.Memory], and stays the
// caller's to close. For a source that depends on the file, use [Providers].
func EditChain(edit func(links []Link) []Link) Option {
	return func(c *config) { c.edits = append(c.edits, edit) }
}

// DebugDirs sets the folders in which to look for debug files, in place of
// /usr/lib/debug. The file's own folder is searched in any case. For a Mach-O
// file, each may hold .dSYM bundles or be one.
func DebugDirs(dirs ...string) Option {
	return func(c *config) { c.debugDirs = slices.Clone(dirs) }
}

// DSYMs sets further .dSYM bundles, or folders of them, in which to look for
// the DWARF of a Mach-O file. They come before the [DebugDirs].
func DSYMs(paths ...string) Option {
	return func(c *config) { c.dSYMs = slices.Clone(paths) }
}

// Root makes the search for debug files see dir as "/", such as a sysroot or
// /proc/PID/root. The debug folders and the paths within the file count from
// there, and neither they nor symbolic links lead outside. The path given to
// [Open] is still a path of ours, which may lie below dir.
func Root(dir string) Option {
	return func(c *config) { c.root = dir }
}

// Finders adds places to look for a debug file, a dwz supplement or a .dwp file,
// after the local ones. They are asked within the lookup that first needs the
// file, under its context, and must not call the [File].
func Finders(finders ...debugfind.Finder) Option {
	return func(c *config) { c.finders = append(c.finders, finders...) }
}

// Finder adds a last place to look for a debug file, or for its dwz
// supplement. The function returns the path of the file or .dSYM bundle with
// that build ID, which is checked like any other. It runs within the lookup that
// first needs the file, and once at most for each of the two. It must not call
// the [File].
//
// Deprecated: Use [Finders]. [debugfind.ByBuildID] makes a finder of the same function.
func Finder(find func(buildID []byte) (path string, err error)) Option {
	return func(c *config) {
		c.finder = nil
		if find == nil {
			return
		}
		var calls sync.Map // a search that a context has ended is made again
		c.finder = debugfind.ByBuildID(func(id []byte) (string, error) {
			call, _ := calls.LoadOrStore(string(id), sync.OnceValues(func() (string, error) { return find(id) }))
			return call.(func() (string, error))()
		})
	}
}

func (c *config) allFinders() debugfind.Finder {
	if c.finder == nil {
		return debugfind.Chain(c.finders...)
	}
	return debugfind.Chain(append(slices.Clip(c.finders), c.finder)...)
}

// NoSearch opens no file but the one given, and asks no finder. Use it for a file
// from a stranger, whose links could otherwise name any path of ours. [OpenBuild]
// still looks for that one file wherever it is told to.
func NoSearch() Option {
	return func(c *config) { c.noSearch = true }
}

// Formats adds kinds of file, both to open and to serve as a debug file. They
// are tried before those that are built in.
func Formats(formats ...Format) Option {
	return func(c *config) { c.formats = append(c.formats, formats...) }
}

// Providers adds sources to the chain. One that has lines comes after DWARF and
// before the symbol tables, and any other comes last.
func Providers(providers ...Provider) Option {
	return func(c *config) { c.providers = append(c.providers, providers...) }
}

// SectionAddrs says where the sections of a kernel module or .o file are, as
// /sys/module/NAME/sections does. Those not named count as not loaded.
//
// Without it, sections follow each other from 0, code first: see
// [File.SectionAddr]. Other kinds of file ignore it.
func SectionAddrs(addrs map[string]uint64) Option {
	return func(c *config) { c.sectionAddrs = maps.Clone(addrs) }
}
