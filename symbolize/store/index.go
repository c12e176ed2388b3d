package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

// An Index is a [symbolize.Resolver] over the link-time addresses of one
// build, which answers from a GSYM file in the store's [Cache]. Like a [Module]
// it needs no closing, is safe for concurrent use, and counts towards [Budget]
// and [MaxOpen]. Its frames lack what GSYM cannot hold, such as columns.
type Index struct{ v view }

// Index is like [Store.IndexOf], for a build ID in raw bytes.
//
// Deprecated: Use [Store.IndexOf] with a [BuildIDKey].
func (s *Store) Index(buildID []byte, open func() (*objfile.File, error)) *Index {
	return s.IndexOf(Build{Key: BuildIDKey(buildID), Open: withoutContext(open)})
}

// IndexOf returns a handle for a key from [IdentityKey] or [BuildIDKey], and opens nothing.
//
// The handle calls [Build.Open], under the rules of [Store.ModuleOf], when the cache
// has no entry for the build, a damaged one, or an incomplete one that a debug file
// might improve. The lookup that does so waits for the indexing. If its context
// ends first, the file stays open and answers until a later lookup has the time.
// All users of the cache get that file's answers, so it should not be opened with
// [objfile.NamesOnly].
//
// Without an opener the handle only reads the cache and the [SharedBucket], and
// without an entry its lookups fail with [fs.ErrNotExist]. If the store has no
// cache or cannot write to it, the file itself answers: see [Stats.IndexError].
func (s *Store) IndexOf(b Build) *Index {
	b.Key.indexed = true
	x := s.newHandle(b)
	if s.bucket != nil && b.Open != nil {
		x.watcher = s.newHandle(Build{Key: b.Key})
	}
	return &Index{view{ctx: context.Background(), handle: x}}
}

// Resolve implements [symbolize.Resolver].
func (x *Index) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	return x.v.Resolve(dst, addr)
}

// ResolveBatch implements [symbolize.BatchResolver].
func (x *Index) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	return x.v.ResolveBatch(ctx, addrs)
}

// ResolveRanges implements [symbolize.RangeResolver].
func (x *Index) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return x.v.ResolveRanges(start, end)
}

// WithContext implements [symbolize.ContextResolver].
func (x *Index) WithContext(ctx context.Context) symbolize.Resolver {
	return &Index{x.v.WithContext(ctx).(view)}
}

// AddrOfOffset returns the link-time address of the byte at a file offset, by the
// handle's layout or else by that of the file that was indexed. If neither is
// known and the handle cannot open the file, the error is [objfile.ErrNoLayout].
func (x *Index) AddrOfOffset(offset uint64) (uint64, error) { return x.v.addrOfOffset(offset) }

// Relative is like [Module.Relative].
func (x *Index) Relative() symbolize.Resolver {
	return view{handle: x.v.handle, ctx: x.v.ctx, relative: true}
}

// loadIndex returns the best answers that the cache and the source can give. If
// whole is set, it verifies all of an entry in the bucket.
func (x *handle) loadIndex(ctx context.Context, whole bool) (*answers, error) {
	id, c := x.key.cacheID(), &x.store.cache
	if !isCacheID(id) {
		return nil, fmt.Errorf("an index needs a build ID of 1 to %d bytes, not %d: %w", maxBuildID, len(id), fs.ErrInvalid)
	}
	var old *answers
	cacheErr := fmt.Errorf("the store has no cache: %w", fs.ErrNotExist)
	if c.dir != "" {
		old, cacheErr = x.store.bestEntry(ctx, x.key, whole)
	}
	if old == nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if x.open == nil || old != nil && old.quality.Load().complete() {
		return old, cacheErr
	}
	source, err := x.openOwn(ctx)
	switch {
	case err != nil && old != nil:
		return old, nil
	case err != nil && errors.Is(cacheErr, debugfind.ErrTryAgain): // which must not pass for a miss
		return nil, cacheErr
	case err != nil && !errors.Is(cacheErr, fs.ErrNotExist):
		return nil, fmt.Errorf("%w, and it cannot be made again: %w", cacheErr, err)
	case err != nil:
		return nil, err
	}
	x.store.track(source.File)
	defer x.store.untrack(source.File)
	best, interrupted := x.improve(ctx, source, old)
	source.interrupted.Store(interrupted)
	if best != source {
		source.Close()
	}
	return best, nil
}

// improve returns an entry made from source, or else the better of old and source
// itself, and whether the context has cut that short. It closes old unless it
// returns it.
func (x *handle) improve(caller context.Context, source, old *answers) (best *answers, interrupted bool) {
	s := x.store
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	var own quality
	select {
	case s.indexSlots <- struct{}{}:
		defer func() { <-s.indexSlots }()
		own = assess(ctx, source.File)
	case <-ctx.Done():
	}
	if old != nil && (ctx.Err() != nil || !own.promises(*old.quality.Load()) || !source.canStandFor(old)) {
		return old, false
	}
	if ctx.Err() != nil {
		source.quality.Store(new(quality)) // own may be that of a part
		return source, true
	}
	source.quality.Store(&own)
	if old != nil {
		old.Close()
	}
	if s.cache.dir != "" {
		made, err := s.build(ctx, x.key.cacheID(), source.File, own)
		if err == nil {
			x.share(ctx, made)
			return made, false
		}
		if caller.Err() != nil {
			return source, true
		}
		s.noteIndexing(err)
	}
	return source, false
}

// share puts an entry that the handle has made into the bucket, if there is one.
// Should that fail, the entry answers all the same, and its reviews try again.
func (x *handle) share(ctx context.Context, made *answers) {
	s := x.store
	if s.bucket == nil {
		return
	}
	err := s.bucket.share(ctx, x.key.cacheID(), made)
	made.unshared.Store(err != nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.IndexError = err
}

// build indexes source, which was assessed as q, unless another writer does as
// well meanwhile.
func (s *Store) build(ctx context.Context, id string, source *objfile.File, q quality) (*answers, error) {
	c := &s.cache
	if err := c.create(); err != nil {
		return nil, err
	}
	defer c.tidy(id) // after the unlock, or our own lock would shield leftovers
	defer c.lock(ctx, id)()
	old, _ := c.read(ctx, id)
	if old != nil && q.complete() && !hasBase(old.layout) && !old.layout.Relative && hasSegments(source.Layout()) {
		old.Close() // of the first release, which would pass its lack of a layout on to the bucket
		old = nil
	}
	if old != nil {
		if !q.promises(*old.quality.Load()) {
			return old, nil
		}
		old.Close() // for Windows to let it go
	}
	err := c.write(ctx, id, source, q, old, gsym.Progress(func(int) { s.makeRoom() }))
	if err == nil {
		s.noteIndexing(nil)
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
	s.stats.IndexError = err
	if err == nil {
		s.stats.Indexed++
	}
}
