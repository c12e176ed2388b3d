package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/internal/addrbits"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A Build tells a store how to get at one build.
type Build struct {
	Key Key
	// Open returns a new File, which the store will close. It gets the context of
	// the lookup, must not keep it, and must not use a handle with the same key.
	// It may be nil, for a handle that only shares what others have opened.
	Open func(ctx context.Context) (*objfile.File, error)
	// Layout is that of the very file that addresses come from, as far as it is
	// known. Without it, the handle calls Open when it needs one.
	Layout *objfile.Layout
}

type opener func(context.Context) (*objfile.File, error)

// withoutContext adapts an opener, which may be nil.
func withoutContext(open func() (*objfile.File, error)) opener {
	if open == nil {
		return nil
	}
	return func(context.Context) (*objfile.File, error) { return open() }
}

// A handle is what a Module and an Index have in common.
type handle struct {
	store     *Store
	key       Key
	open      opener  // may be nil
	fallback  *handle // the cached index that answers if the module cannot be opened, or nil
	watcher   *handle // the same index without the opener, which looks in the bucket more often, or nil
	forgotten *atomic.Uint32

	entry atomic.Pointer[entry] // the last that it used
	turn  atomic.Pointer[turn]
	// A failure belongs to the handle, since another with the same key may have a
	// way to the file. So does the layout, since another may have a patched copy.
	failure atomic.Pointer[failure]
	given   *objfile.Layout // by the caller, or nil
	look    atomic.Pointer[look]
	size    atomic.Int64 // of its own file, or 0
}

// A look is an attempt to open the handle's own file. It holds until the build is
// forgotten, since another file may then take its place.
type look struct {
	layout    *objfile.Layout // nil if it showed no segments
	forgotten uint32
}

type failure struct {
	err       error
	at        time.Time
	forgotten uint32
}

func (f *failure) Error() string { return f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

func (s *Store) newHandle(b Build) *handle {
	m := &handle{store: s, key: b.Key, open: b.Open, given: b.Layout, forgotten: s.forgottenCount(b.Key)}
	if b.Layout != nil {
		m.size.Store(b.Layout.FileSize)
	}
	return m
}

// recentFailure returns the error that stands in for another try, or nil.
func (m *handle) recentFailure() error {
	f := m.failure.Load()
	if f == nil || time.Since(f.at) >= m.store.retryAfter || f.forgotten != m.forgotten.Load() {
		return nil
	}
	return f.err
}

// openOwn opens the handle's own file, and notes how that is laid out.
func (m *handle) openOwn(ctx context.Context) (*answers, error) {
	if m.open == nil {
		return nil, fmt.Errorf("the module is not open, and has no opener: %w", fs.ErrNotExist)
	}
	forgotten := m.forgotten.Load()
	f, err := m.key.open(ctx, m.open)
	if err != nil {
		if ctx.Err() == nil {
			m.note(&look{forgotten: forgotten})
		}
		return nil, err
	}
	a := newAnswers(f)
	m.size.Store(a.layout.FileSize)
	seen := &look{forgotten: forgotten}
	if hasSegments(a.layout) {
		seen.layout = a.layout
	}
	m.note(seen)
	return a, nil
}

// note keeps the first look that shows a layout.
func (m *handle) note(seen *look) {
	for {
		old := m.look.Load()
		holds := old != nil && old.layout != nil && old.forgotten == m.forgotten.Load()
		if holds || m.look.CompareAndSwap(old, seen) {
			return
		}
	}
}

// knownLayout returns the layout of the handle's own file or nil, and whether
// opening that file would tell no more.
func (m *handle) knownLayout() (l *objfile.Layout, isFinal bool) {
	if hasSegments(m.given) || m.open == nil {
		return m.given, true
	}
	if seen := m.look.Load(); seen != nil && seen.forgotten == m.forgotten.Load() {
		return cmp.Or(seen.layout, m.given), true
	}
	return m.given, false
}

func hasSegments(l *objfile.Layout) bool { return l != nil && len(l.Segments) > 0 }

// ownLayout returns the layout of the handle's own file, or nil. Unless that has
// been tried, it opens the file to learn it.
func (m *handle) ownLayout(ctx context.Context) *objfile.Layout {
	l, isFinal := m.knownLayout()
	if isFinal {
		return l
	}
	if own, err := m.openOwn(ctx); err == nil {
		own.Close()
	}
	l, _ = m.knownLayout()
	return l
}

func (m *handle) load(ctx context.Context) (*answers, error) {
	if m.key.indexed {
		return m.loadIndex(ctx, false)
	}
	return m.openOwn(ctx)
}

// current returns nil answers if the module must be found or opened first.
func (m *handle) current() (*entry, *answers) {
	if e := m.entry.Load(); e != nil {
		return e, e.answers.Load()
	}
	return nil, nil
}

// ready is current after any review that is due. It takes no lock unless it makes one.
func (m *handle) ready(ctx context.Context) (*entry, *answers) {
	e, a := m.current()
	switch {
	case a == nil && m.fallback != nil && m.recentFailure() != nil:
		return m.fallback.ready(ctx)
	case a != nil && (m.reviewIfDue(ctx, e, a) || m.watches(a) && m.watcher.reviewIfDue(ctx, e, a)):
		return m.current()
	}
	return e, a
}

// acquire pins the best answers that there are, until unpin.
func (m *handle) acquire(ctx context.Context) (*entry, *answers, error) {
	e, a, err := m.pin(ctx, m.load)
	if err != nil && m.fallback != nil {
		if e, a, err := m.fallback.acquire(ctx); err == nil {
			return e, a, nil
		}
	}
	switch {
	case err != nil:
		return nil, nil, err
	case a.isOutdated():
		m.store.discard(e, a)
	case m.reviewPinned(ctx, e, a), m.watches(a) && m.watcher.reviewPinned(ctx, e, a):
		m.store.unpin(e, a)
	default:
		return e, a, nil
	}
	return m.pin(ctx, m.load)
}

// A view is a handle, with the context and the kind of address of its lookups.
type view struct {
	*handle
	ctx      context.Context
	relative bool
}

// bias returns how far the addresses of the view lie above those of a, and the
// last address of the view for which that is known.
func (v view) bias(a *answers) (bias, last uint64, err error) {
	if v.relative == a.layout.Relative {
		return 0, math.MaxUint64, nil
	}
	own, _ := v.knownLayout()
	if v.relative {
		if !hasBase(own) {
			own = a.layout
		}
		base, err := own.AddrOfRelative(0)
		return -base, math.MaxUint64, err
	}
	if !hasBase(own) {
		own = v.ownLayout(v.ctx)
	}
	switch {
	case hasBase(own):
		return own.Base, math.MaxUint64, nil
	case v.ctx.Err() != nil: // which may be why the base is not known
		return 0, 0, v.ctx.Err()
	case a.layout.SameBelow == 0:
		return 0, 0, objfile.ErrNoLayout
	}
	return 0, a.layout.SameBelow - 1, nil
}

func hasBase(l *objfile.Layout) bool { return hasSegments(l) || l != nil && l.Base != 0 }

// Resolve implements [symbolize.Resolver].
func (v view) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	// Pinning would write to memory that all cores share. So this runs the risk
	// of an eviction, which the File reports, and then starts again with a pin.
	if e, a := v.ready(v.ctx); a != nil {
		if frames, err := v.resolveIn(a, dst, addr); err == nil || err != fs.ErrClosed && !a.isOutdated() {
			v.store.used(e, a)
			return frames, err
		}
	}
	e, a, err := v.acquire(v.ctx)
	if err != nil {
		return dst, err
	}
	defer v.store.unpin(e, a)
	return v.resolveIn(a, dst, addr)
}

// resolveIn shifts by hand, since a wrapper would be an allocation.
func (v view) resolveIn(a *answers, dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	bias, last, err := v.bias(a)
	if err != nil {
		return dst, err
	}
	if addr > last {
		return dst, objfile.ErrNoLayout
	}
	frames, err := under(v.ctx, a.File).Resolve(dst, addr-bias)
	for i := len(dst); i < len(frames) && bias != 0; i++ {
		if frames[i].Entry != 0 {
			frames[i].Entry += bias
		}
	}
	return frames, a.judge(err)
}

// ResolveBatch implements [symbolize.BatchResolver].
func (v view) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	v.ctx = ctx
	var results []symbolize.Result
	var outdated bool
	resolve := func(a *answers, r symbolize.Resolver, last uint64) (err error) {
		results, err = symbolize.Batch(ctx, r, addrs)
		outdated = a.isOutdated()
		for i := range results {
			results[i].Err = a.judge(results[i].Err)
			if addrs[i] > last {
				results[i] = symbolize.Result{Err: objfile.ErrNoLayout}
			}
		}
		return err
	}
	err := v.with(resolve)
	if err == nil && outdated {
		err = v.with(resolve)
	}
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return slices.Repeat([]symbolize.Result{{Err: err}}, len(addrs)), nil
	}
	return results, nil
}

// ResolveRanges implements [symbolize.RangeResolver].
func (v view) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		start := start
		err := v.with(func(_ *answers, r symbolize.Resolver, last uint64) error {
			if start >= end || end-1 <= last {
				symbolize.Ranges(r, start, end)(yield)
				return nil
			}
			for known := range symbolize.Ranges(r, min(start, last+1), last+1) {
				if !yield(known) {
					return nil
				}
			}
			start = max(start, last+1)
			return objfile.ErrNoLayout
		})
		if err != nil && !errors.Is(err, symbolize.ErrNotFound) {
			yield(symbolize.Range{Start: start, End: end, Result: symbolize.Result{Err: err}})
		}
	}
}

// WithContext implements [symbolize.ContextResolver].
func (v view) WithContext(ctx context.Context) symbolize.Resolver {
	v.ctx = ctx
	return v
}

// IgnoredBits implements [addrbits.Source].
func (v view) IgnoredBits() (addrbits.Ignored, error) {
	e, a, err := v.acquire(v.ctx)
	if err != nil {
		return addrbits.Ignored{}, err
	}
	defer v.store.unpin(e, a)
	return addrbits.Of(a.File), nil
}

// with keeps the answers from eviction while it calls do, which gets them in the
// terms of the view, and the last address for which those hold.
func (v view) with(do func(a *answers, r symbolize.Resolver, last uint64) error) error {
	e, a, err := v.acquire(v.ctx)
	if err != nil {
		return err
	}
	defer v.store.unpin(e, a)
	bias, last, err := v.bias(a)
	if err != nil {
		return err
	}
	var r symbolize.Resolver = under(v.ctx, a.File)
	if bias != 0 {
		r = symbolize.Shift(r, bias)
	}
	return do(a, r, last)
}

// addrOfOffset converts by the handle's own file. Only where that is out of reach
// does it go by the copy of the build that is open.
func (v view) addrOfOffset(offset uint64) (addr uint64, err error) {
	if own, _ := v.knownLayout(); hasSegments(own) {
		return own.AddrOfOffset(offset)
	}
	_, a := v.ready(v.ctx)
	if a == nil {
		var e *entry
		if e, a, err = v.acquire(v.ctx); err != nil {
			return 0, err
		}
		v.store.unpin(e, a)
	}
	// An index is there to spare opening the file.
	if !v.key.indexed || !hasSegments(a.layout) {
		if own := v.ownLayout(v.ctx); hasSegments(own) {
			return own.AddrOfOffset(offset)
		}
	}
	if err := v.ctx.Err(); err != nil {
		return 0, err
	}
	return a.layout.AddrOfOffset(offset)
}

// under spares a lookup without a context the copy.
func under(ctx context.Context, f *objfile.File) *objfile.File {
	if ctx.Done() == nil {
		return f
	}
	return f.WithContext(ctx).(*objfile.File)
}
