package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/symkit/symkit/internal/atomicfile"
	"github.com/symkit/symkit/symbolize"
)

// A search keeps the best of the entries that it is offered.
type search struct {
	best    *answers
	failure error // why there is none: the first cause that is no plain miss
}

func (f *search) offer(a *answers, err error) {
	switch {
	case err != nil:
		if f.failure == nil || errors.Is(f.failure, fs.ErrNotExist) && !errors.Is(err, fs.ErrNotExist) {
			f.failure = err
		}
	case f.best == nil:
		f.best = a
	case a.quality.Load().beats(*f.best.quality.Load()):
		f.best.Close()
		f.best = a
	default:
		a.Close()
	}
}

func (f *search) isDone() bool { return f.best != nil && f.best.quality.Load().complete() }

// bestEntry opens the best entry for key, in the folder or in the bucket. If whole
// is set, it verifies all of one in the bucket.
func (s *Store) bestEntry(ctx context.Context, key Key, whole bool) (*answers, error) {
	id := key.cacheID()
	var found search
	found.offer(s.cache.read(ctx, id))
	if !found.isDone() {
		if target := s.cache.readAlias(id); target != "" {
			found.offer(s.cache.read(ctx, target))
		}
	}
	if s.bucket != nil && !found.isDone() {
		if err := s.askBucket(ctx, key, whole, &found); err != nil {
			found.failure = err
		}
	}
	if found.best == nil {
		return nil, found.failure
	}
	return found.best, nil
}

// bucketPatience is how long a lookup that has an entry waits to hear of a better one.
const bucketPatience = 5 * time.Second

// askBucket offers what the bucket has for key, unless it has lately had nothing or failed.
func (s *Store) askBucket(caller context.Context, key Key, whole bool, found *search) error {
	forgotten := s.forgottenCount(key).Load()
	if f := s.misses.get(key.cacheID()); f != nil && time.Since(f.at) < s.retryAfter && f.forgotten == forgotten {
		return f
	}
	ctx := caller
	if found.best != nil && !whole {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, bucketPatience)
		defer cancel()
	}
	began := time.Now()
	alias, err := s.offerListed(ctx, key.cacheID(), whole, found)
	if err == nil && alias != "" && !found.isDone() {
		_, err = s.offerListed(ctx, alias, whole, found)
	}
	if err == nil && found.best == nil {
		if err = found.failure; errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("neither the cache nor the bucket has an index for %v: %w", key.identity(), fs.ErrNotExist)
		}
	} else if err != nil {
		began = time.Now() // a failure may have taken all the time for which it is remembered
	}
	if err != nil && caller.Err() == nil {
		s.misses.put(key.cacheID(), &failure{err: err, at: began, forgotten: forgotten})
	}
	return err
}

// offerListed offers the entries under one ID, and returns the ID that it stands for.
func (s *Store) offerListed(ctx context.Context, id string, whole bool, found *search) (alias string, err error) {
	l, err := s.bucket.list(ctx, id, whole)
	if err != nil {
		return "", err
	}
	if l.damage != nil { // which cannot be told from a response that was cut
		found.offer(nil, &bucketError{objectName(id, ""), l.damage})
	}
	for _, o := range l.objects {
		found.offer(o.answers())
	}
	for _, suffix := range l.released {
		if suffix == partialSuffix && found.best != nil && found.best.quality.Load().rank >= dwarfWeight {
			continue
		}
		a, err := s.download(ctx, id, suffix)
		if symbolize.IsPermanent(err) {
			err = &bucketError{objectName(id, suffix), err}
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		found.offer(a, err)
	}
	return l.alias, nil
}

// download copies an entry of the folder's format from the bucket, unless the
// folder has one of that name. Its one checksum needs all of it.
func (s *Store) download(ctx context.Context, id, suffix string) (*answers, error) {
	c, name := &s.cache, objectName(id, suffix)
	if err := c.create(); err != nil {
		return nil, err
	}
	defer c.tidy(id)
	defer c.lock(ctx, id)()
	if a, err := readEntry(ctx, c.path(id, suffix), id); err == nil {
		return a, nil
	}
	err := atomicfile.Replace(c.path(id, suffix), 0o666, func(f *os.File) error {
		if err := s.bucket.copyRange(ctx, f, name, 0, maxEntry); err != nil {
			return err
		}
		info, err := f.Stat()
		if err == nil {
			_, err = verify(f, info.Size(), id)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return readEntry(ctx, c.path(id, suffix), id)
}

// misses holds the latest failures to find a key in the bucket. Unlike those of a
// handle they serve all, since a server makes new handles for each request.
type misses struct {
	mu           sync.Mutex
	newer, older map[string]*failure
}

// maxMisses bounds each generation, since strangers choose the keys.
const maxMisses = 4096

func (m *misses) get(id string) *failure {
	m.mu.Lock()
	defer m.mu.Unlock()
	return cmp.Or(m.newer[id], m.older[id])
}

func (m *misses) put(id string, f *failure) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newer == nil || len(m.newer) == maxMisses {
		m.newer, m.older = map[string]*failure{}, m.newer
	}
	m.newer[id] = f
}
