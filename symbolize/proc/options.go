package proc

import (
	"slices"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// An Option changes how a [Space] or an [Offline] finds and opens files.
type Option func(*config)

type config struct {
	store     *store.Store
	ownsStore bool
	fileOpts  []objfile.Option
	root      string
	debugDirs []string
	procDir   string
	interval  time.Duration
	jit       symbolize.Resolver
	history   int
	exited    int
	files     *eventFiles
}

const systemProcDir = "/proc"

func newConfig(opts []Option) *config {
	c := &config{debugDirs: []string{debugfind.DefaultDir}, procDir: systemProcDir, interval: 100 * time.Millisecond}
	c.history, c.exited, c.files = 4096, 1024, new(eventFiles)
	for _, opt := range opts {
		opt(c)
	}
	if c.store == nil {
		c.store, c.ownsStore = store.New(), true
	}
	return c
}

func (c *config) close() error {
	if c.ownsStore {
		return c.store.Close()
	}
	return nil
}

// Store keeps open files in s, which many processes can share and which the
// caller closes. A shared file has the options of whoever opened it first.
// The default is a private store.
func Store(s *store.Store) Option {
	return func(c *config) { c.store = s }
}

// FileOptions gives options for each file that is opened, such as
// [objfile.NamesOnly].
func FileOptions(opts ...objfile.Option) Option {
	return func(c *config) { c.fileOpts = append(c.fileOpts, opts...) }
}

// Root makes recorded paths and the debug folders count from dir, such as a
// sysroot. A live process has its own root, and ignores this.
func Root(dir string) Option {
	return func(c *config) { c.root = dir }
}

// DebugDirs is like [objfile.DebugDirs]. The folders are also searched by
// build ID for a binary that is missing.
func DebugDirs(dirs ...string) Option {
	return func(c *config) { c.debugDirs = slices.Clone(dirs) }
}

// Finder is like [objfile.Finder], and is also asked for a binary that is
// missing. It may answer with the binary or with its debug-only file. Calls
// may be concurrent.
//
// Deprecated: Use [Finders]. [debugfind.ByBuildID] makes a finder of the same function.
func Finder(find func(buildID []byte) (path string, err error)) Option {
	return FileOptions(objfile.Finder(find))
}

// Finders is like [objfile.Finders]. They are also asked for a binary that is
// missing, and may answer with it or with its debug file in any format.
func Finders(finders ...debugfind.Finder) Option { return FileOptions(objfile.Finders(finders...)) }

// Interval sets the least time between the refreshes that lookups in a live
// process make, which is 100 ms by default. If it is negative they make none:
// call [Space.Refresh].
func Interval(d time.Duration) Option {
	return func(c *config) { c.interval = d }
}

// History sets how many events a [Space] remembers, which is 4,096 by default. Each
// takes about 1 KiB. A reading of the maps counts as one for every 4 mappings.
// What is mapped now is not forgotten with its event.
func History(events int) Option {
	return func(c *config) { c.history = max(events, 0) }
}

// KeepExited sets how many processes that have exited [Processes] keeps for
// samples that arrive late. The default is 1,024.
func KeepExited(processes int) Option {
	return func(c *config) { c.exited = max(processes, 0) }
}

// Dir sets where the proc file system is mounted, such as /host/proc in a
// container that watches its host.
func Dir(dir string) Option {
	return func(c *config) { c.procDir = dir }
}

// JIT sets the resolver for the process addresses that no file answers, in
// place of what a live process itself tells of its JIT code.
func JIT(r symbolize.Resolver) Option {
	return func(c *config) { c.jit = r }
}
