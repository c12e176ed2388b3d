package perfmap

import (
	"slices"
	"strings"
	"sync"

	"github.com/symkit/symkit/internal/radix"
	"github.com/symkit/symkit/symbolize/jit"
)

const (
	// Entries in no order are collected from this much text, and then sorted.
	maxBatchText = 32 << 20
	// So many go into the map under one lock, which lookups wait for.
	groupSize = 256
	// Names are parts of the chunks that were read, so one that lives keeps its
	// dead neighbours too. They are copied out once there is more than this much
	// text for each live name, beyond slackText.
	maxTextPerName = 512
	slackText      = 1 << 20
)

// A loader puts entries into a map, one batch while the next is parsed.
type loader struct {
	code *jit.Map

	batch     []entry
	batchText int // how many bytes it came from
	descents  int // how often its addresses fall

	// Until it is done, the rest belongs to the goroutine of loading.
	loading sync.WaitGroup
	spare   []entry
	group   []jit.Code
	pinned  int64 // bytes of text that the map's names may keep alive
}

func (l *loader) add(e entry) {
	if n := len(l.batch); n > 0 && e.start < l.batch[n-1].start {
		l.descents++
	}
	if len(l.batch) == cap(l.batch) {
		l.batch = slices.Grow(l.batch, len(l.batch)) // append grows too slowly
	}
	l.batch = append(l.batch, e)
}

// endChunk says that the entries since the last call came from size bytes.
func (l *loader) endChunk(size int) {
	const worthAGoroutine = 1000
	if l.batchText += size; l.batchText < maxBatchText && (len(l.batch) < worthAGoroutine || l.scattered()) {
		return
	}
	l.loading.Wait()
	batch, text, scattered := l.batch, l.batchText, l.scattered()
	l.batch, l.spare, l.batchText, l.descents = l.spare[:0], batch, 0, 0
	l.loading.Go(func() { l.load(batch, text, scattered) })
}

func (l *loader) scattered() bool { return l.descents > len(l.batch)/4 }

// finish returns once the map has every entry.
func (l *loader) finish() {
	l.loading.Wait()
	l.load(l.batch, l.batchText, l.scattered())
	l.batch, l.spare, l.group, l.batchText, l.descents = nil, nil, nil, 0, 0
}

func (l *loader) load(batch []entry, text int, scattered bool) {
	if scattered {
		l.putSorted(batch)
	} else {
		for i := range batch {
			l.put(&batch[i])
		}
	}
	l.flush()
	if l.pinned += int64(text); l.pinned > slackText+maxTextPerName*int64(l.code.Len()) {
		for c := range l.code.All() {
			l.put(&entry{start: c.Start, size: c.Size, name: strings.Clone(c.Name)})
		}
		l.flush()
		l.pinned = 0
	}
}

// putSorted goes by address, which spares the map most of its cache misses.
// Order matters only among entries that overlap, and those keep theirs.
func (l *loader) putSorted(batch []entry) {
	starts := make([]uint64, len(batch))
	for i := range batch {
		starts[i] = batch[i].start
	}
	order := radix.Order(starts)
	var ahead [groupSize]entry
	first, end := 0, uint64(0) // of the entries that overlap
	var pending entry          // the one at first
	for base := 0; base < len(order); base += groupSize {
		part := order[base:min(base+groupSize, len(order))]
		for i, index := range part { // a loop of its own, so that its cache misses overlap
			ahead[i] = batch[index]
		}
		for i, e := range ahead[:len(part)] {
			if e.start >= end {
				l.putOverlapping(batch, order[first:base+i], &pending)
				first, pending = base+i, e
			}
			end = max(end, e.start+min(e.size, ^e.start))
		}
	}
	l.putOverlapping(batch, order[first:], &pending)
}

func (l *loader) putOverlapping(batch []entry, indexes []uint32, first *entry) {
	if len(indexes) == 1 {
		l.put(first)
		return
	}
	slices.Sort(indexes)
	for _, i := range indexes {
		l.put(&batch[i])
	}
}

func (l *loader) put(e *entry) {
	n := len(l.group)
	l.group = slices.Grow(l.group, 1)[:n+1]
	c := &l.group[n] // its other fields are never set
	if c.Start, c.Size, c.Name = e.start, e.size, e.name; n+1 == groupSize {
		l.flush()
	}
}

func (l *loader) flush() {
	l.code.Add(l.group...)
	l.group = l.group[:0]
}
