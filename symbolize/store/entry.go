package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/symbolize/objfile"
)

// An entry is one opening of a module. Handles go on pointing to it after its
// eviction, so it lets go of the file then.
type entry struct {
	answers atomic.Pointer[answers] // nil unless it is open; a review may replace them
	charged atomic.Int64            // its part of Stats.Memory; written under Store.mu
	touched atomic.Bool             // used since the last sweep
	quiet   atomic.Int32            // sampled lookups since it last grew
	key     Key
	opened  time.Time

	reviews sync.WaitGroup // under way, for Forget to wait for

	// Guarded by Store.mu.
	opening   chan struct{} // closed and set to nil when the opener has returned
	turns     map[origin]*turn
	lastSweep uint64 // the last that found it touched
	lastUse   time.Time
}

// answers is the file that an entry answers from: the module's own, or a cache entry.
type answers struct {
	*objfile.File
	layout *objfile.Layout
	// quality is known for an index, and for a module once it has been reviewed.
	quality atomic.Pointer[quality]
	cached  bool
	stored  *io.SectionReader // the contents of an entry in the folder, or nil
	remote  *object           // the entry in the bucket, or nil
	// unshared means that this store made the entry, and could not put it in the bucket.
	unshared atomic.Bool
	// interrupted means that the file is the source of an index, whose writing a
	// context has ended.
	interrupted atomic.Bool
	failed      atomic.Bool // a lookup met an error, so a cache entry may have changed on disk

	// Guarded by Store.mu.
	pins     int
	replaced bool // so the last to unpin closes it
}

func newAnswers(f *objfile.File) *answers { return &answers{File: f, layout: f.Layout()} }

// isOutdated means that the object in the bucket is no longer the one that was opened.
func (a *answers) isOutdated() bool { return a.remote != nil && a.remote.replaced.Load() }

// touch reads first, so that the cache line stays shared among cores.
func (e *entry) touch() {
	if !e.touched.Load() {
		e.touched.Store(true)
	}
}

// A loader gets the answers for an entry.
type loader func(context.Context) (*answers, error)

var errNoFile = errors.New("the module's opener gave no file")

// pin finds or opens the module, and keeps it from eviction until unpin.
func (m *handle) pin(ctx context.Context, load loader) (*entry, *answers, error) {
	s := m.store
	for {
		s.mu.Lock()
		e, failure := m.find(), m.recentFailure()
		switch {
		case s.closed:
			s.mu.Unlock()
			return nil, nil, fs.ErrClosed

		case e != nil && e.opening == nil:
			if m.entry.Swap(e) != e {
				s.stats.Shared++
			}
			m.failure.Store(nil)
			a := e.answers.Load()
			a.pins++
			s.mu.Unlock()
			return e, a, nil

		case failure != nil:
			s.mu.Unlock()
			return nil, nil, failure

		case e != nil: // if that opener fails, ours has its turn
			opening := e.opening
			s.mu.Unlock()
			select {
			case <-opening:
			case <-ctx.Done():
				return nil, nil, ctx.Err()
			}

		default:
			e = &entry{key: m.key, opening: make(chan struct{})}
			if m.key != (Key{}) {
				s.byKey[m.key] = e
			}
			m.entry.Store(e)
			s.mu.Unlock()
			a, err := m.fill(ctx, e, load)
			return e, a, err
		}
	}
}

// find returns the entry that is open or being opened for m, or nil.
func (m *handle) find() *entry {
	if e, a := m.current(); a != nil || e != nil && e.opening != nil {
		return e
	}
	return m.store.byKey[m.key]
}

// fill opens the file of e, and pins it.
func (m *handle) fill(ctx context.Context, e *entry, load loader) (kept *answers, err error) {
	var opened *answers
	err = errNoFile
	defer func() { // also if load panics, or others would wait for ever
		if err = m.publish(ctx, e, opened, err); err == nil {
			kept = opened
		} else if opened != nil { // the store has been closed
			opened.Close()
		}
	}()
	opened, err = load(ctx)
	return nil, err
}

// publish records the outcome of opening e, and wakes those who wait for it.
func (m *handle) publish(ctx context.Context, e *entry, a *answers, err error) error {
	s := m.store
	s.mu.Lock()
	close(e.opening)
	e.opening = nil
	if err == nil && s.closed {
		err = fs.ErrClosed
	}
	m.failure.Store(nil)
	if err != nil {
		if ctx.Err() == nil { // the end of one call says nothing of the next
			f, isRepeat := err.(*failure) // whose time must not start again
			if !isRepeat {
				f = &failure{err: err, at: time.Now(), forgotten: m.forgotten.Load()}
				s.stats.Failures++
			}
			m.failure.Store(f)
		}
		delete(s.byKey, e.key)
		s.mu.Unlock()
		return err
	}
	s.stats.Opens++
	s.sweep() // so that all who are open count as older
	e.opened = time.Now()
	e.turns = map[origin]*turn{m.origin(): newTurn(e, s.pause(0, 0))}
	e.answers.Store(a)
	a.pins++
	s.entries = append(s.entries, e)
	s.settleAndUnlock(e)
	return nil
}

func (s *Store) unpin(e *entry, a *answers) {
	s.mu.Lock()
	a.pins--
	if a.pins == 0 && a.replaced {
		defer a.Close()
	}
	s.settleAndUnlock(e)
}

// replace puts fresh in the place of old, which the caller has pinned, unless
// something else has taken that place.
func (s *Store) replace(e *entry, old, fresh *answers) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	swapped := e.answers.CompareAndSwap(old, fresh)
	old.replaced = old.replaced || swapped
	return swapped
}

// discard is like unpin, and has the next lookup open the module anew.
func (s *Store) discard(e *entry, a *answers) {
	s.mu.Lock()
	if i := slices.Index(s.entries, e); i >= 0 && e.answers.Load() == a {
		s.entries = slices.Delete(s.entries, i, i+1)
		s.remove(e).replaced = true
	}
	s.mu.Unlock()
	s.unpin(e, a)
}

// remove undoes publish, but for s.entries. The caller closes the answers.
func (s *Store) remove(e *entry) *answers {
	delete(s.byKey, e.key)
	s.stats.Memory -= e.charged.Swap(0)
	return e.answers.Swap(nil)
}
