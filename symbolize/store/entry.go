package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/symbolize"
)

// A file is what an entry keeps open: an objfile.File, or an openIndex.
type file interface {
	symbolize.MemoryReporter
	io.Closer // after which Resolve gives fs.ErrClosed itself
}

// An entry is one opening of a module. Handles go on pointing to it after its
// eviction, so it lets go of the file then.
type entry struct {
	file    atomic.Pointer[file]
	charged atomic.Int64 // its part of Stats.Memory; written under Store.mu
	touched atomic.Bool  // used since the last sweep
	quiet   atomic.Int32 // sampled lookups since it last grew
	key     Key

	// Guarded by Store.mu.
	opening   chan struct{} // closed and set to nil when the opener has returned
	pins      int
	lastSweep uint64 // the last that found it touched
	lastUse   time.Time
}

// touch reads first, so that the cache line stays shared among cores.
func (e *entry) touch() {
	if !e.touched.Load() {
		e.touched.Store(true)
	}
}

// held returns nil unless e is open.
func (e *entry) held() file {
	if f := e.file.Load(); f != nil {
		return *f
	}
	return nil
}

type opener func(context.Context) (file, error)

var errNoFile = errors.New("the module's opener gave no file")

// pin finds or opens the module, and keeps it from eviction until unpin.
func (m *handle) pin(ctx context.Context, open opener) (*entry, file, error) {
	s := m.store
	for {
		s.mu.Lock()
		e := m.find()
		switch {
		case s.closed:
			s.mu.Unlock()
			return nil, nil, fs.ErrClosed

		case e != nil && e.opening == nil:
			if m.entry.Load() != e {
				m.entry.Store(e)
				s.stats.Shared++
			}
			m.failure = nil
			e.pins++
			f := e.held()
			s.mu.Unlock()
			return e, f, nil

		case m.failure != nil && time.Since(m.failedAt) < s.retryAfter:
			err := m.failure
			s.mu.Unlock()
			return nil, nil, err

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
			f, err := m.fill(ctx, e, open)
			return e, f, err
		}
	}
}

// find returns the entry that is open or being opened for m, or nil.
func (m *handle) find() *entry {
	if e, f := m.current(); f != nil || e != nil && e.opening != nil {
		return e
	}
	return m.store.byKey[m.key]
}

// fill opens the file of e, and pins it.
func (m *handle) fill(ctx context.Context, e *entry, open opener) (kept file, err error) {
	var opened file
	err = errNoFile
	defer func() { // also if open panics, or others would wait for ever
		if err = m.publish(ctx, e, opened, err); err == nil {
			kept = opened
		} else if opened != nil { // the store has been closed
			opened.Close()
		}
	}()
	opened, err = open(ctx)
	return nil, err
}

// publish records the outcome of opening e, and wakes those who wait for it.
func (m *handle) publish(ctx context.Context, e *entry, f file, err error) error {
	s := m.store
	s.mu.Lock()
	close(e.opening)
	e.opening = nil
	if err == nil && s.closed {
		err = fs.ErrClosed
	}
	m.failure = nil
	if err != nil {
		if ctx.Err() == nil { // the end of one call says nothing of the next
			m.failure, m.failedAt = err, time.Now()
			s.stats.Failures++
		}
		delete(s.byKey, e.key)
		s.mu.Unlock()
		return err
	}
	s.stats.Opens++
	s.sweep() // so that all who are open count as older
	e.file.Store(&f)
	e.pins++
	s.entries = append(s.entries, e)
	s.settleAndUnlock(e)
	return nil
}

func (s *Store) unpin(e *entry) {
	s.mu.Lock()
	e.pins--
	s.settleAndUnlock(e)
}

// forget undoes publish, but for s.entries. The caller closes the file.
func (s *Store) forget(e *entry) file {
	delete(s.byKey, e.key)
	s.stats.Memory -= e.charged.Swap(0)
	return *e.file.Swap(nil)
}
