// Package store shares open executables and libraries among the processes that
// map them, within a budget of memory and descriptors.
//
// A [Module] is a cheap handle. It opens its file on first use, unless another
// handle with the same [Key] has. When the [Store] is full it closes the files
// that were used least recently, and their handles open them again on demand.
// The lookups do that work themselves: a Store has no goroutine.
//
// An [Index] is a handle that answers from a GSYM file in the store's [Cache]
// folder, so that a build is decoded once for all processes, and still answers
// when its files are gone.
package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/symkit/symkit/symbolize/objfile"
)

// A Store holds open modules. All its methods are safe for concurrent use.
type Store struct {
	config
	reclaimer  reclaimer
	life       context.Context // ends with Close
	end        context.CancelFunc
	indexSlots chan struct{}

	mu       sync.Mutex
	byKey    map[Key]*entry  // open or being opened, so nothing is kept of a module that is gone
	entries  []*entry        // open
	indexing []*objfile.File // sources that are no entry's, while they are indexed
	sweeps   uint64
	stats    Stats
	closed   bool
}

// New returns an empty store.
func New(opts ...Option) *Store {
	s := &Store{config: config{budget: 256 << 20, maxOpen: 256, maxIndexing: 2, retryAfter: 30 * time.Second}, byKey: map[Key]*entry{}}
	s.life, s.end = context.WithCancel(context.Background())
	for _, opt := range opts {
		opt(&s.config)
	}
	s.indexSlots = make(chan struct{}, s.maxIndexing)
	return s
}

// Stats describes a [Store], for metrics. It has no count of lookups, which
// would make all cores write to one cache line.
type Stats struct {
	Modules int   // open now
	Memory  int64 // bytes that they hold, with the builds that are being indexed
	Budget  int64

	// These only rise.
	Opens     uint64 // files opened and kept, also after eviction
	Shared    uint64 // times that a handle found its module opened by another
	Failures  uint64 // failed opens, without the repeats of a remembered one
	Evictions uint64
	Indexed   uint64 // GSYM files written to the cache

	// IndexError is why the latest attempt to write one failed, or nil.
	IndexError error
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Modules, stats.Budget = len(s.entries), s.budget
	stats.Memory += s.indexingMemory()
	return stats
}

// Close closes all modules. It may run beside lookups, and later ones fail
// with [io/fs.ErrClosed]. Frames that were returned stay valid.
func (s *Store) Close() error {
	defer s.end()
	s.mu.Lock()
	s.closed = true
	var files []file
	for _, e := range s.entries {
		files = append(files, s.forget(e))
	}
	s.entries = nil
	s.mu.Unlock()
	return closeAll(files)
}

func closeAll(files []file) (err error) {
	for _, f := range files {
		err = errors.Join(err, f.Close())
	}
	return err
}
