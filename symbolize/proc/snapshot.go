package proc

import (
	"context"
	"strings"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// A Snapshot is a [symbolize.Resolver] over a [Space] as it was at one time. It is
// a small value that needs no closing, and later events do not change it. Only JIT
// code is named as it is at the lookup.
type Snapshot struct {
	space *Space
	view  *view
	// earlier is the reading before view, if the time lies between the two.
	earlier *view
}

var (
	forgottenView = &view{failure: ErrForgotten}
	futureView    = &view{failure: errFuture}
)

// Now returns the space as [Space.Resolve] sees it.
func (s *Space) Now() Snapshot { return s.present(context.Background()) }

// At returns the space as it was at a time, which includes the events of that very
// time. Before all that it remembers, lookups fail with [ErrForgotten].
//
// For a live process that gets no events, the time is in nanoseconds of
// CLOCK_MONOTONIC. If it is after the latest reading of the maps, At makes another,
// unless the [Interval] is negative. Where the readings before and after the time
// differ, lookups fail with [ErrUncertain].
func (s *Space) At(time uint64) Snapshot {
	h := s.past.history.Load()
	if h == nil {
		return Snapshot{space: s, view: s.view.Load()}
	}
	if !h.isPolled {
		s.fresh(context.Background()) // for the code of a live process's JIT
	} else if time > h.confirmed {
		if time > monotonicNow() {
			return Snapshot{space: s, view: futureView}
		}
		s.catchUp(time)
		h = s.past.history.Load()
	}
	i := h.indexAfter(time)
	switch {
	case i == 0:
		return Snapshot{space: s, view: forgottenView}
	case i < len(h.versions) && h.isPolled && time > h.versions[i].since:
		return Snapshot{space: s, view: h.versions[i].view, earlier: h.versions[i-1].view}
	}
	return Snapshot{space: s, view: h.versions[i-1].view}
}

// catchUp makes a reading that begins after time, unless another goroutine has.
func (s *Space) catchUp(time uint64) {
	if s.config.interval < 0 {
		return
	}
	s.live.refreshing.Lock()
	defer s.live.refreshing.Unlock()
	if time > s.past.history.Load().confirmed {
		s.live.refresh(context.Background())
	}
}

// open returns the view, unless the space has been closed.
func (n Snapshot) open() *view {
	if n.space.view.Load() == closedView {
		return closedView
	}
	return n.view
}

// hasJIT is false for a program that the live process has since replaced.
func (n Snapshot) hasJIT() bool {
	if n.view == forgottenView || n.view == futureView {
		return false
	}
	h := n.space.past.history.Load()
	return n.space.config.jit != nil || h == nil || h.latest().view.program == n.view.program
}

// locate returns the region of addr in v, if any, provided that it held at the time.
func (n Snapshot) locate(v *view, addr uint64) (*region, error) {
	r := v.locate(addr)
	if n.earlier == nil || v == closedView {
		return r, nil
	}
	was := n.earlier.locate(addr)
	switch {
	case was == nil || was.file == nil && !was.Executable: // what ran there can only be the newcomer
	case n.earlier.program != v.program:
		return nil, n.space.errorAt(addr, Location{}, errExeced)
	case r == nil || !was.hasSameAt(addr, r):
		return nil, n.space.errorAt(addr, Location{}, errChanged)
	}
	return r, nil
}

func (r *region) hasSameAt(addr uint64, other *region) bool {
	if r.file == nil || other.file == nil {
		return r.file == other.file
	}
	isSameMember := r.file.member.Name != "" && r.file.fileID == other.file.fileID
	return (r.file == other.file || isSameMember) && r.offsetOf(addr) == other.offsetOf(addr)
}

// Resolve is like [Space.Resolve].
func (n Snapshot) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	v := n.open()
	r, err := n.locate(v, addr)
	if err != nil {
		return dst, err
	}
	if r != nil && r.file != nil {
		var frames []symbolize.Frame
		if frames, err = r.resolve(dst, addr); err == nil {
			return frames, nil
		}
	}
	var jit symbolize.Resolver
	if n.hasJIT() {
		jit = n.space.jit
	}
	return n.space.fallBack(jit, dst, v, r, addr, err)
}

func (r *region) resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	frames, linked, err := r.file.resolve(dst, r.positionOf(addr))
	if err != nil {
		return dst, err
	}
	shiftEntries(frames[len(dst):], addr-linked)
	return frames, nil
}

// identify finds the file at addr. With an error it still gives the region, if any.
func (n Snapshot) identify(addr uint64) (*region, *identity, error) {
	v := n.open()
	r, err := n.locate(v, addr)
	if err != nil {
		return nil, nil, err
	}
	if r == nil || r.file == nil {
		return r, nil, n.space.failure(v, r, addr, nil)
	}
	found := r.file.identify()
	if found.err != nil {
		return r, nil, n.space.failure(v, r, addr, found.err)
	}
	return r, found, nil
}

// Normalize is like [Space.Normalize].
func (n Snapshot) Normalize(addr uint64) (Location, error) {
	r, found, err := n.identify(addr)
	if err != nil {
		return Location{}, err
	}
	loc := r.file.location(r.offsetOf(addr))
	if n.space.live == nil || found.layout == nil {
		loc.Relative = r.positionOf(addr).relative
	} else if linked, err := found.layout.AddrOfOffset(loc.Offset); err == nil {
		loc.Addr, loc.Relative = linked, linked-found.layout.Base
	}
	return loc, nil
}

// Mappings is like [Space.Mappings].
func (n Snapshot) Mappings() []Mapping {
	regions := n.open().refined()
	for _, r := range regions {
		if r.file != nil && r.Executable {
			r.file.identify()
		}
	}
	mappings := make([]Mapping, len(regions))
	var imageStart uint64
	for i, r := range regions {
		mappings[i] = r.Mapping
		if r.file == nil {
			continue
		}
		mappings[i].BuildID = r.file.location(0).BuildID
		if i == 0 || regions[i-1].file != r.file {
			imageStart = r.imageStart()
		}
		if n.space.live != nil {
			mappings[i].ImageStart = imageStart
		}
	}
	return mappings
}

// A Pin is a [symbolize.Resolver] over the process addresses of one mapping of a
// file. It outlasts the mapping and the process, and with the caller's [Store] also
// the [Space].
type Pin struct {
	Mapping Mapping   // with the build ID, if there is one
	Key     store.Key // tells apart the files that have had one path
	region  *region
}

// Pin returns the mapping that holds addr, to resolve its addresses later. The first
// pin of a file opens it, so that it answers even if it is then deleted, until the
// store evicts it. Later ones take no lock and allocate nothing.
//
// The errors are those of [Space.Normalize]. With one, the Pin has only its Mapping,
// if there is any.
func (n Snapshot) Pin(addr uint64) (Pin, error) {
	r, found, err := n.identify(addr)
	if r == nil {
		return Pin{}, err
	}
	pin := Pin{Mapping: r.Mapping}
	if err != nil {
		return pin, err
	}
	if !r.file.opened.Load() {
		r.file.keepOpen(found, r.positionOf(addr))
	}
	pin.Mapping.BuildID, pin.Key, pin.region = found.hexID, found.module.Key(), r
	return pin, nil
}

// keepOpen leaves its errors for the lookups to meet again.
func (f *file) keepOpen(found *identity, at position) {
	found.module.Use(func(*objfile.File) error { return nil })
	found.convert(at) // which learns the layout
	if p := f.live; p != nil && (p.place.Load().root != "" || strings.HasPrefix(found.at.Name, p.dir)) {
		f.resolve(nil, at) // the way to its debug file ends with the process too
	}
	f.opened.Store(true)
}

func (p Pin) holds(addr uint64) bool {
	return p.region != nil && p.region.Start <= addr && addr < p.region.End
}

func (p Pin) failure(addr uint64, cause error) error {
	return &AddrError{Addr: addr, Location: p.region.file.location(p.region.offsetOf(addr)), Err: cause}
}

// Resolve implements [symbolize.Resolver]. Its errors are of type [*AddrError].
func (p Pin) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if !p.holds(addr) {
		return dst, &AddrError{Addr: addr, Err: symbolize.ErrUnmapped}
	}
	frames, err := p.region.resolve(dst, addr)
	if err != nil {
		return dst, p.failure(addr, err)
	}
	return frames, nil
}

// ResolveBatch implements [symbolize.BatchResolver].
func (p Pin) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	results := make([]symbolize.Result, len(addrs))
	work := batch{unshare: true}
	for i, addr := range addrs {
		if p.holds(addr) {
			work.add(p.region.file, i, p.region.positionOf(addr))
		} else {
			results[i].Err = &AddrError{Addr: addr, Err: symbolize.ErrUnmapped}
		}
	}
	err := work.run(ctx, func(i int, linked uint64, r symbolize.Result) {
		if r.Err != nil {
			r.Err = p.failure(addrs[i], r.Err)
		}
		shiftEntries(r.Frames, addrs[i]-linked)
		results[i] = r
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
