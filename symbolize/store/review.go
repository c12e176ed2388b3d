package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/symbolize"
)

// An origin stands for the handles that are likely to open the same file: it is
// that file's size. Each origin has a turn of its own to review an entry, or the
// busy handle of a stripped copy could take every one from that of a better copy.
type origin int64

const (
	unknownOrigin origin = 0
	noOrigin      origin = -1 // of handles without an opener
)

func (m *handle) origin() origin {
	if m.open == nil {
		return noOrigin
	}
	return origin(m.size.Load())
}

// A turn says when the next review is due, as an age of the entry.
type turn struct {
	entry *entry
	due   atomic.Int64
}

const never = time.Duration(1 << 62) // while a review is under way

func newTurn(e *entry, due time.Duration) *turn {
	t := &turn{entry: e}
	t.due.Store(int64(due))
	return t
}

// pause returns the time between reviews at that age. It keeps those that fail
// slowly, as on a full disk, to a tenth of the time.
func (s *Store) pause(age, took time.Duration) time.Duration {
	return min(max(s.retryAfter, time.Second, min(age/2, time.Hour), 10*took), never/2)
}

// turnIn returns the handle's turn. A copy of a new size has it at once.
func (m *handle) turnIn(e *entry) *turn {
	if t := m.turn.Load(); t != nil && t.entry == e {
		return t
	}
	m.store.mu.Lock()
	defer m.store.mu.Unlock()
	from := m.origin()
	if e.turns[from] == nil {
		due := time.Duration(0)
		if from <= unknownOrigin {
			due = m.store.pause(0, 0)
		}
		e.turns[from] = newTurn(e, due)
	}
	m.turn.Store(e.turns[from])
	return e.turns[from]
}

// isDue costs a complete module two loads, and any other a look at the clock.
func (m *handle) isDue(ctx context.Context, e *entry, a *answers) bool {
	if !m.key.indexed && (m.open == nil || !a.Incomplete()) {
		return false
	}
	due := time.Duration(m.turnIn(e).due.Load())
	if a.interrupted.Load() && m.open != nil && due != never {
		// Calls with deadlines wait for their turn, or each might spend its time on indexing.
		if _, hurried := ctx.Deadline(); !hurried {
			return true
		}
	}
	return time.Since(e.opened) >= due
}

// watches reports whether an upload to another store could improve on a. Reviews
// that call an opener grow rare, and such an upload must not wait for them.
func (m *handle) watches(a *answers) bool {
	return m.watcher != nil && !a.quality.Load().complete()
}

// reviewIfDue reports whether the entry has other answers now.
func (m *handle) reviewIfDue(ctx context.Context, e *entry, a *answers) bool {
	if !m.isDue(ctx, e, a) {
		return false
	}
	if e, a, err := m.pin(ctx, m.load); err == nil {
		m.reviewPinned(ctx, e, a)
		m.store.unpin(e, a)
	}
	return true
}

// reviewPinned is like reviewIfDue for answers that are pinned. One lookup makes
// the review, while the others go on with the answers that there are.
func (m *handle) reviewPinned(ctx context.Context, e *entry, old *answers) bool {
	t := m.turnIn(e)
	due, began := t.due.Load(), time.Since(e.opened)
	if ctx.Err() != nil || due == int64(never) || !m.isDue(ctx, e, old) || !t.due.CompareAndSwap(due, int64(never)) {
		return false
	}
	defer func() {
		now := time.Since(e.opened)
		age := now
		if q := old.quality.Load(); old.cached && q.complete() { // so that its last use stays known
			age = 0
		}
		if m.open == nil { // to look costs little, and is how uploads spread
			age = 0
		}
		t.due.Store(int64(now + m.store.pause(age, now-began)))
		m.joinOrigin(e, t)
	}()
	if !m.store.beginReview(e, old) {
		return true
	}
	defer e.reviews.Done()
	fresh := m.better(ctx, old)
	if fresh == nil {
		return false
	}
	if !m.store.replace(e, old, fresh) {
		fresh.Close()
	}
	return true
}

// beginReview refuses answers that are gone, since forgotten ones must not reach the cache.
func (s *Store) beginReview(e *entry, old *answers) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.answers.Load() != old {
		return false
	}
	e.reviews.Add(1)
	return true
}

// joinOrigin moves a handle whose review has shown its origin on from the turn t.
func (m *handle) joinOrigin(e *entry, t *turn) {
	m.store.mu.Lock()
	defer m.store.mu.Unlock()
	if e.turns[m.origin()] == nil {
		e.turns[m.origin()] = newTurn(e, time.Duration(t.due.Load()))
	}
	m.turn.Store(e.turns[m.origin()])
}

// better returns answers that are better than old, or nil.
func (m *handle) better(ctx context.Context, old *answers) *answers {
	if old.interrupted.Load() && m.open != nil { // it has kept all that it had decoded
		best, interrupted := m.improve(ctx, old, nil)
		if best != old {
			return best
		}
		old.interrupted.Store(interrupted)
		return nil
	}
	if old.unshared.Load() {
		m.share(ctx, old)
	}
	if old.cached && old.quality.Load().complete() && !old.failed.Load() {
		m.store.cache.markUsed(m.key.cacheID(), *old.quality.Load())
		return nil
	}
	load := m.load
	if old.remote != nil && old.remote.damaged.Load() && m.open != nil { // so that it is made again
		load = func(ctx context.Context) (*answers, error) { return m.loadIndex(ctx, true) }
	}
	fresh, err := load(ctx)
	if err != nil {
		return nil
	}
	was, is := old.assessed(ctx), fresh.assessed(ctx)
	// A module whose assessment a context has cut short may seem better than it is.
	isSure := m.key.indexed || ctx.Err() == nil
	isGone := old.failed.Load() && old.remote == nil
	isPreferred := old.failed.Load() || fresh.cached && !old.cached
	if isSure && fresh.canStandFor(old) && (is.beats(was) || isGone || isPreferred && !was.beats(is)) {
		return fresh
	}
	fresh.Close()
	return nil
}

// assessed returns the quality of a, and works it out if need be.
func (a *answers) assessed(ctx context.Context) quality {
	if known := a.quality.Load(); known != nil {
		return *known
	}
	q := assess(ctx, a.File)
	if ctx.Err() == nil {
		a.quality.Store(&q)
	}
	return q
}

// canStandFor is false if a would lose the base that link-time addresses need.
func (a *answers) canStandFor(old *answers) bool { return !a.layout.Relative || old.layout.Base == 0 }

// judge notes the error of a lookup, and returns it for the caller. It keeps a
// miss from vouching for a cache entry that had to leave code out, which GSYM
// cannot tell from a gap between functions.
func (a *answers) judge(err error) error {
	if err == nil || !a.cached || err == fs.ErrClosed {
		return err
	}
	isOutage := a.remote != nil && !a.remote.damaged.Load() // after which the same entry answers again
	if !errors.Is(err, symbolize.ErrNotFound) && !isOutage {
		a.failed.Store(true)
	}
	if err == symbolize.ErrBetweenSymbols && a.quality.Load().problems > 0 {
		return errDoubtfulMiss
	}
	return err
}

var errDoubtfulMiss = fmt.Errorf("%w, in an index that was made from damaged or missing files", symbolize.ErrBetweenSymbols)
