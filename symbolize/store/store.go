package store

import (
	"context"
	"crypto/rand"
	"errors"
	"hash/maphash"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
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
	misses     misses

	// forgotten counts the calls of Forget by a hash of the key, which ends the
	// failures that handles remember without a list of the handles.
	forgotten [256]atomic.Uint32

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
	if s.bucket != nil && s.cache.dir == "" {
		s.cache.dir, s.cache.maxBytes, s.cache.private = filepath.Join(os.TempDir(), "symkit-"+rand.Text()), 1<<30, true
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

	// IndexError is why the latest attempt to write one, or to put it in the bucket, failed, or nil.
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

var keySeed = maphash.MakeSeed()

func (s *Store) forgottenCount(key Key) *atomic.Uint32 {
	key.indexed = false
	return &s.forgotten[maphash.Comparable(keySeed, key)%uint64(len(s.forgotten))]
}

// Forget drops all that the store knows of a build: its open files, its entries
// in the cache, and its failures to open. Handles stay valid, and start afresh.
// Entries in the bucket stay.
//
// It waits for an opening or a review that is under way, so an opener must not call it.
func (s *Store) Forget(key Key) error {
	var err error
	if id := key.cacheID(); s.cache.dir != "" && isCacheID(id) {
		s.drop(key, true) // first, for Windows to let the files go
		err = s.cache.remove(id)
	}
	s.drop(key, true)
	s.drop(key, false)
	s.forgottenCount(key).Add(1)
	return err
}

// drop closes the module or the index of a key, once no call is using it.
func (s *Store) drop(key Key, indexed bool) {
	key.indexed = indexed
	s.mu.Lock()
	e := s.byKey[key]
	if e != nil && e.opening != nil {
		opening := e.opening
		s.mu.Unlock()
		<-opening
		s.mu.Lock()
	}
	if i := slices.Index(s.entries, e); i >= 0 {
		s.entries = slices.Delete(s.entries, i, i+1)
		a := s.remove(e)
		a.replaced = true
		if a.pins == 0 {
			defer a.Close()
		}
	}
	s.mu.Unlock()
	if e != nil { // a review may yet write to the cache
		e.reviews.Wait()
	}
}

// Close closes all modules. It may run beside lookups, and later ones fail
// with [io/fs.ErrClosed]. Frames that were returned stay valid.
func (s *Store) Close() error {
	defer s.end()
	s.mu.Lock()
	s.closed = true
	var files []*answers
	for _, e := range s.entries {
		files = append(files, s.remove(e))
	}
	s.entries = nil
	s.mu.Unlock()
	err := closeAll(files)
	if s.cache.private {
		err = errors.Join(err, os.RemoveAll(s.cache.dir))
	}
	return err
}

func closeAll(files []*answers) (err error) {
	for _, f := range files {
		err = errors.Join(err, f.Close())
	}
	return err
}
