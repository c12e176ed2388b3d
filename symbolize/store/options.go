package store

import (
	"time"

	"github.com/symkit/symkit/internal/regular"
)

// An Option changes how a [Store] works.
type Option func(*config)

type config struct {
	budget      int64
	maxOpen     int
	maxIndexing int
	collects    bool
	retryAfter  time.Duration
	cache       cache
	bucket      *tier // or nil
}

// Budget limits the memory of open modules, by default to 256 MiB. Eviction
// starts at three quarters of it, which leaves room for lookups under way.
//
// What is evicted is garbage until the collector runs. To bound the process too,
// set GOMEMLIMIT, or use [CollectGarbage].
//
// One module that alone outgrows that mark stays open for as long as it is in
// use, and the others then share a quarter of the budget.
func Budget(bytes int64) Option { return func(c *config) { c.budget = max(bytes, 0) } }

// CollectGarbage lets a lookup that decodes run the garbage collector, to keep
// the process under about twice the [Budget] when modules are evicted often. It
// never does if the program has set GOGC or GOMEMLIMIT, or has a live heap of
// more than twice the budget.
func CollectGarbage() Option { return func(c *config) { c.collects = true } }

// MaxIndexing limits how many builds are indexed at once, by default to 2. Each
// uses all cores, and decodes its whole file. Lookups that need another wait.
func MaxIndexing(builds int) Option { return func(c *config) { c.maxIndexing = max(builds, 1) } }

// MaxOpen limits the number of open modules, by default to 256. A module holds
// a descriptor for its file, and one for each debug file that it has needed.
func MaxOpen(modules int) Option { return func(c *config) { c.maxOpen = max(modules, 1) } }

// RetryAfter sets how long a [Module] remembers that it failed to open, by
// default 30 seconds, and the store that its bucket failed or lacked a build. It is
// also the least time between the reviews of one that is incomplete, but for a
// floor of one second.
func RetryAfter(d time.Duration) Option { return func(c *config) { c.retryAfter = d } }

// Cache names the folder in which [Store.IndexOf] keeps GSYM files, and limits
// their total size. Any number of stores and processes may share the folder,
// which is made on first need. The least recently used files go first.
func Cache(dir string, maxBytes int64) Option {
	if dir != "" {
		dir = regular.Absolute(dir)
	}
	return func(c *config) { c.cache.dir, c.cache.maxBytes = dir, maxBytes }
}

// SharedBucket puts a bucket behind the [Cache], so that a build is indexed once
// for all stores that share it. Without a Cache, the store keeps up to 1 GiB in a
// temporary folder until it is closed.
func SharedBucket(b Bucket) Option {
	return func(c *config) {
		if c.bucket = nil; b != nil {
			c.bucket = &tier{b}
		}
	}
}
