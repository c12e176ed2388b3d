package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// An Index is a [symbolize.Resolver] over the link-time addresses of one
// build, which answers from a GSYM file in the store's [Cache]. Like a [Module]
// it needs no closing, is safe for concurrent use, and counts towards [Budget]
// and [MaxOpen]. Its frames lack what GSYM cannot hold, such as columns.
type Index struct {
	handle
	source func() (*objfile.File, error)
}

// Index returns a handle for a build ID, in raw bytes, and opens nothing.
//
// The handle calls open, under the rules of [Store.Module], when the cache has
// no entry for the build, a damaged one, or an incomplete one that a debug file
// might improve. The lookup that does so waits for the indexing, which only
// [Store.Close] cancels. All users of the cache get that file's answers, so it
// should not be opened with [objfile.NamesOnly].
//
// If open is nil the handle only reads the cache, and without an entry its
// lookups fail with [fs.ErrNotExist]. If the store has no cache or cannot write
// to it, the file itself answers: see [Stats.IndexError].
func (s *Store) Index(buildID []byte, open func() (*objfile.File, error)) *Index {
	x := &Index{handle: handle{store: s, key: Key{buildID: string(buildID), indexed: true}}, source: open}
	x.open = x.openIndex
	return x
}

// Resolve implements [symbolize.Resolver].
func (x *Index) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	x.renewIfDue()
	return x.resolve(dst, addr)
}

// ResolveBatch implements [symbolize.BatchResolver].
func (x *Index) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	x.renewIfDue()
	return x.resolveBatch(ctx, addrs)
}

// ResolveRanges implements [symbolize.RangeResolver].
func (x *Index) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	x.renewIfDue()
	return x.resolveRanges(start, end)
}

// load returns the best answers that the cache and the source can give.
func (x *Index) load() (*answers, error) {
	id, c := x.key.buildID, &x.store.cache
	if len(id) == 0 || len(id) > maxBuildID {
		return nil, fmt.Errorf("an index needs a build ID of 1 to %d bytes, not %d: %w", maxBuildID, len(id), fs.ErrInvalid)
	}
	var old *answers
	cacheErr := fmt.Errorf("the store has no cache: %w", fs.ErrNotExist)
	if c.dir != "" {
		old, cacheErr = c.read(id)
	}
	if x.source == nil || old != nil && old.complete() {
		return old, cacheErr
	}
	source, err := x.key.open(x.source)
	switch {
	case err != nil && old != nil:
		return old, nil
	case err != nil && !errors.Is(cacheErr, fs.ErrNotExist):
		return nil, fmt.Errorf("%w, and it cannot be made again: %w", cacheErr, err)
	case err != nil:
		return nil, err
	case c.dir == "":
		return &answers{file: source, quality: assess(source)}, nil
	case old != nil && !assess(source).promises(old.quality):
		source.Close()
		return old, nil
	case old != nil:
		old.Close()
	}
	made, err := x.build(source)
	if err != nil {
		x.store.noteIndexing(err)
		return &answers{file: source, quality: assess(source)}, nil
	}
	source.Close()
	return made, nil
}

// build indexes source, unless another writer does as well meanwhile.
func (x *Index) build(source *objfile.File) (*answers, error) {
	id, c := x.key.buildID, &x.store.cache
	if err := os.MkdirAll(c.dir, 0o777); err != nil {
		return nil, err
	}
	defer c.tidy(id) // after the unlock, or our own lock would shield leftovers
	defer c.lock(x.store.life, id)()

	old, _ := c.read(id)
	if old != nil && old.complete() {
		return old, nil
	}
	q := assess(source)
	if old != nil {
		if !q.promises(old.quality) {
			return old, nil
		}
		old.Close() // for Windows to let it go
	}
	if err := c.write(x.store.life, id, source, q, old); err == nil {
		x.store.noteIndexing(nil)
	} else if !errors.Is(err, errNoBetter) {
		return nil, err
	}
	return c.read(id)
}

func (s *Store) noteIndexing(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stats.IndexError = err; err == nil {
		s.stats.Indexed++
	}
}
