package pprof

import (
	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// An Option changes where [Symbolize] gets its files.
type Option func(*config)

type config struct {
	root     string
	fileOpts []objfile.Option
	store    *store.Store
	files    []string
	main     *profile.Mapping // the first mapping, if binary stands in for its file
	binary   string
}

func newConfig(opts []Option) *config {
	c := new(config)
	for _, opt := range opts {
		opt(c)
	}
	return c
}

// Store keeps files open in s for later profiles. Without it, each is closed
// before the next is opened.
func Store(s *store.Store) Option { return func(c *config) { c.store = s } }

// FileOptions gives options for each file that is opened, such as
// [objfile.NamesOnly].
func FileOptions(opts ...objfile.Option) Option {
	return func(c *config) { c.fileOpts = append(c.fileOpts, opts...) }
}

// Root makes the paths in mappings and the debug folders count from dir.
// Neither they nor symbolic links lead outside.
func Root(dir string) Option {
	return func(c *config) { c.root, c.fileOpts = dir, append(c.fileOpts, objfile.Root(dir)) }
}

// DebugDirs sets the folders in which to look for debug files, in place of
// /usr/lib/debug. Their .build-id trees also stand in for missing binaries.
func DebugDirs(dirs ...string) Option {
	return FileOptions(objfile.DebugDirs(dirs...))
}

// Files adds binaries or debug files to try first, for a profile from another
// machine. One serves the mappings that have its build ID, Go build ID or file
// hash, and those without an ID that have its base name.
//
// If exactly one serves no mapping in that way, it is the program, as on pprof's
// command line. It then takes the place of the first mapping's file, unless
// another of paths serves that.
func Files(paths ...string) Option {
	return func(c *config) { c.files = append(c.files, paths...) }
}

// Finder adds a last place to look for a mapping's binary or debug file, as
// [objfile.Finder] does. The build ID of the file that it names is checked.
//
// Deprecated: Use [Finders]. [debugfind.ByBuildID] makes a finder of the same function.
func Finder(find func(buildID []byte) (path string, err error)) Option {
	return FileOptions(objfile.Finder(find))
}

// Finders adds places to look for a mapping's binary or debug file, as
// [objfile.Finders] does.
func Finders(finders ...debugfind.Finder) Option { return FileOptions(objfile.Finders(finders...)) }
