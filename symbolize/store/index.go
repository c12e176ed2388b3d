package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

// An Index is a [symbolize.Resolver] over the link-time addresses of one
// build, which answers from a GSYM file in the store's [Cache]. Like a [Module]
// it needs no closing, is safe for concurrent use, and counts towards [Budget]
// and [MaxOpen]. Its frames lack what GSYM cannot hold, such as columns.
type Index struct {
	ctx context.Context
	*handle
	source func() (*objfile.File, error)
}

// Index returns a handle for a build ID, in raw bytes, and opens nothing.
//
// The handle calls open, under the rules of [Store.Module], when the cache has
// no entry for the build, a damaged one, or an incomplete one that a debug file
// might improve. The lookup that does so waits for the indexing. If its context
// ends first, the file stays open and answers until a later lookup has the time.
// All users of the cache get that file's answers, so it
// should not be opened with [objfile.NamesOnly].
//
// If open is nil the handle only reads the cache, and without an entry its
// lookups fail with [fs.ErrNotExist]. If the store has no cache or cannot write
// to it, the file itself answers: see [Stats.IndexError].
func (s *Store) Index(buildID []byte, open func() (*objfile.File, error)) *Index {
	x := &Index{ctx: context.Background(), handle: &handle{store: s, key: Key{buildID: string(buildID), indexed: true}}, source: open}
	x.open = x.openIndex
	return x
}

// Resolve implements [symbolize.Resolver].
func (x *Index) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	x.renewIfDue(x.ctx)
	return x.resolve(x.ctx, dst, addr)
}

// ResolveBatch implements [symbolize.BatchResolver].
func (x *Index) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	x.renewIfDue(ctx)
	return x.resolveBatch(ctx, addrs)
}

// ResolveRanges implements [symbolize.RangeResolver].
func (x *Index) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	x.renewIfDue(x.ctx)
	return x.resolveRanges(x.ctx, start, end)
}

// WithContext implements [symbolize.ContextResolver].
func (x *Index) WithContext(ctx context.Context) symbolize.Resolver {
	return &Index{ctx: ctx, handle: x.handle, source: x.source}
}

// load returns the best answers that the cache and the source can give.
func (x *Index) load(ctx context.Context) (*answers, error) {
	id, c := x.key.buildID, &x.store.cache
	if len(id) == 0 || len(id) > maxBuildID {
		return nil, fmt.Errorf("an index needs a build ID of 1 to %d bytes, not %d: %w", maxBuildID, len(id), fs.ErrInvalid)
	}
	var old *answers
	cacheErr := fmt.Errorf("the store has no cache: %w", fs.ErrNotExist)
	if c.dir != "" {
		old, cacheErr = c.read(ctx, id)
	}
	if old == nil && ctx.Err() != nil {
		return nil, ctx.Err()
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
	}
	x.store.track(source)
	defer x.store.untrack(source)
	best := x.improve(ctx, source, old)
	if best.file != file(source) {
		source.Close()
	}
	return best, nil
}

// improve returns an entry made from source, or else the better of old and source
// itself. It closes old unless it returns it.
func (x *Index) improve(caller context.Context, source *objfile.File, old *answers) *answers {
	s := x.store
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	own := &answers{file: source, interrupted: true}
	select {
	case s.indexSlots <- struct{}{}:
		defer func() { <-s.indexSlots }()
		own.quality = assess(ctx, source)
	case <-ctx.Done():
	}
	if old != nil && (ctx.Err() != nil || !own.promises(old.quality)) {
		return old
	}
	if ctx.Err() != nil {
		own.quality = quality{} // it may be that of a part
		return own
	}
	if old != nil {
		old.Close()
	}
	if s.cache.dir != "" {
		made, err := x.build(ctx, source, own.quality)
		if err == nil {
			return made
		}
		if caller.Err() != nil {
			return own
		}
		s.noteIndexing(err)
	}
	own.interrupted = false
	return own
}

// build indexes source, which was assessed as q, unless another writer does as
// well meanwhile.
func (x *Index) build(ctx context.Context, source *objfile.File, q quality) (*answers, error) {
	id, c := x.key.buildID, &x.store.cache
	if err := os.MkdirAll(c.dir, 0o777); err != nil {
		return nil, err
	}
	defer c.tidy(id) // after the unlock, or our own lock would shield leftovers
	defer c.lock(ctx, id)()
	old, _ := c.read(ctx, id)
	if old != nil {
		if !q.promises(old.quality) {
			return old, nil
		}
		old.Close() // for Windows to let it go
	}
	err := c.write(ctx, id, source, q, old, gsym.Progress(func(int) { x.store.makeRoom() }))
	if err == nil {
		x.store.noteIndexing(nil)
	} else if !errors.Is(err, errNoBetter) {
		return nil, err
	}
	return c.read(ctx, id)
}

// track counts the memory of source until untrack.
func (s *Store) track(source *objfile.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.indexing = append(s.indexing, source)
}

func (s *Store) untrack(source *objfile.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.indexing = slices.DeleteFunc(s.indexing, func(f *objfile.File) bool { return f == source })
}

func (s *Store) noteIndexing(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stats.IndexError = err; err == nil {
		s.stats.Indexed++
	}
}
