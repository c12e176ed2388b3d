package proc

import (
	"errors"
	"math"
	"math/bits"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
)

// A timeline has the views of a space over time. Writers take turns, and readers
// take no lock.
type timeline struct {
	history atomic.Pointer[history] // nil for recorded mappings, until their first event

	mu    sync.Mutex
	forks []fork // those that a late event can still change
}

// A history never changes, though a later one may append to the same versions.
type history struct {
	versions []version // by rising time, and never empty
	cost     int       // of all versions but the first

	isPolled  bool   // the versions are readings of the maps
	confirmed uint64 // when the latest of those began
}

// A version is the view from a time on.
type version struct {
	time  uint64
	view  *view
	event *event // what made it of the version before; nil for a reading
	since uint64 // for a reading: until when the version before is known to have held
}

func (v version) cost() int { return 1 + len(v.view.regions)/4 }

func (h *history) latest() *version { return &h.versions[len(h.versions)-1] }

// indexAfter returns the index of the first version that is later than time.
func (h *history) indexAfter(time uint64) int {
	return sort.Search(len(h.versions), func(i int) bool { return h.versions[i].time > time })
}

func (h *history) viewAt(time uint64) *view {
	if i := h.indexAfter(time); i > 0 {
		return h.versions[i-1].view
	}
	return forgottenView
}

// publish forgets what is over the limit, but keeps at least that many versions.
func (t *timeline) publish(h history, limit, least int) {
	for h.cost > limit && len(h.versions) > least {
		h.versions = h.versions[1:]
		h.cost -= h.versions[0].cost()
	}
	t.history.Store(&h)
}

// addReading notes that the maps, read from begun until now, gave v.
func (t *timeline) addReading(v *view, begun uint64, limit int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := history{versions: []version{{view: v}}, isPolled: true}
	if old := t.history.Load(); old != nil {
		h = *old
	}
	switch {
	case !h.isPolled:
		return
	case errors.Is(v.failure, ErrExited):
		begun = math.MaxUint64 // there will be no more to read
	case v.failure != nil:
		begun = h.confirmed
	}
	if v != h.latest().view {
		h.versions = append(h.versions, version{time: monotonicNow(), view: v, since: h.confirmed})
		h.cost += h.latest().cost()
	}
	h.confirmed = begun
	t.publish(h, limit, 2)
}

// insert puts an event in its place, and applies the later ones again. The caller
// holds the lock.
func (t *timeline) insert(h history, time uint64, e *event, limit int) error {
	i := h.indexAfter(time)
	if i == 0 {
		return ErrForgotten
	}
	if i < len(h.versions) {
		h.versions = slices.Clip(h.versions) // so that readers keep theirs
	}
	h.versions = slices.Insert(h.versions, i, version{time: time, event: e})
	h.cost++
	h.replay(i)
	t.publish(h, limit, 1)
	return nil
}

func (h *history) replay(from int) {
	for i := from; i < len(h.versions); i++ {
		h.versions[i].view = h.versions[i].event.apply(h.versions[i-1].view)
	}
}

// memory is an estimate, since versions share most of their trees.
func (t *timeline) memory() int64 {
	h := t.history.Load()
	switch {
	case h == nil:
		return 0
	case h.isPolled:
		return int64(h.cost * 4 * meter.Of[region]())
	}
	regions := int(h.latest().view.tree.size())
	path := 2 * bits.Len(uint(regions)) * meter.Of[node]()
	perEvent := meter.Of[version]() + meter.Of[view]() + meter.Of[event]() + meter.Of[region]() + path
	return int64(len(h.versions)*perEvent + regions*(meter.Of[node]()+meter.Of[region]()))
}
