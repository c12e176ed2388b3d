package objfile

import (
	"maps"
	"slices"

	"github.com/symkit/symkit/symbolize"
)

// An Option changes how a [File] is opened.
type Option func(*config)

type config struct {
	namesOnly    bool
	edits        []func([]Link) []Link
	root         string
	debugDirs    []string
	finder       func(buildID []byte) (string, error)
	sectionAddrs map[string]uint64
}

const defaultDebugDir = "/usr/lib/debug"

func newConfig(opts []Option) config {
	c := config{debugDirs: []string{defaultDebugDir}}
	for _, opt := range opts {
		opt(&c)
	}
	if c.root = absolute(c.root); c.root == "" { // the search may come after a change of directory
		dirs := c.debugDirs
		c.debugDirs = nil
		for _, dir := range dirs {
			c.debugDirs = append(c.debugDirs, absolute(dir))
		}
	}
	return c
}

// NamesOnly asks the symbol tables first, and DWARF only where they miss.
// That is for callers who need no lines or inlined frames, and spares them
// the time and memory of decoding DWARF.
func NamesOnly() Option {
	return func(c *config) { c.namesOnly = true }
}

// A Link is one resolver in the chain of a [File].
type Link struct {
	// Name is what the frames of a default link have as their Source.
	Name     string
	Resolver symbolize.Resolver
}

// EditChain adds, removes, wraps or reorders links. The function gets them in
// the order of asking and returns those to use, which take link-time addresses.
func EditChain(edit func(links []Link) []Link) Option {
	return func(c *config) { c.edits = append(c.edits, edit) }
}

// DebugDirs sets the folders in which to look for debug files, in place of
// /usr/lib/debug. The file's own folder is searched in any case.
func DebugDirs(dirs ...string) Option {
	return func(c *config) { c.debugDirs = slices.Clone(dirs) }
}

// Root makes the search for debug files see dir as "/", such as a sysroot or
// /proc/PID/root. The debug folders and the paths within the file count from
// there, and neither they nor symbolic links lead outside. The path given to
// [Open] is still a path of ours, which may lie below dir.
func Root(dir string) Option {
	return func(c *config) { c.root = dir }
}

// Finder adds a last place to look for a debug file, or for its dwz
// supplement. The function returns the path of the file with that build ID,
// which is checked like any other. It runs within the lookup that first needs
// the file, and once at most for each of the two. It must not call the [File].
func Finder(find func(buildID []byte) (path string, err error)) Option {
	return func(c *config) { c.finder = find }
}

// SectionAddrs says where the sections of a kernel module or .o file are, as
// /sys/module/NAME/sections does. Those not named count as not loaded.
//
// Without it, sections follow each other from 0, code first: see
// [File.SectionAddr]. Other kinds of file ignore it.
func SectionAddrs(addrs map[string]uint64) Option {
	return func(c *config) { c.sectionAddrs = maps.Clone(addrs) }
}
