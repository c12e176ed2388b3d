package perfmap

import (
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/radix"
	"github.com/symkit/symkit/symbolize/jit"
)

const (
	// Entries in no order are collected up to this much memory, and then sorted.
	maxBatchMemory = 128 << 20
	// So many go into the map under one lock, which lookups wait for.
	groupSize = 256
	// Fewer entries than a block are not worth a goroutine.
	blockSize = 1024
)

// A loader puts entries into a map, one batch while the next is parsed.
type loader struct {
	code *jit.Map

	batch batch

	_ [128]byte // keeps the two goroutines off each other's cache lines

	// Until it is done, the rest belongs to the goroutine of loading.
	loading sync.WaitGroup
	spare   batch
	group   []jit.Code
}

// A batch is entries in the order of their lines. It grows without copying.
type batch struct {
	blocks   []*[blockSize]entry
	len      int
	names    int    // the bytes in them
	descents int    // how often its addresses fall
	latest   uint64 // the start of the last entry
}

func (b *batch) at(i uint32) *entry { return &b.blocks[i/blockSize][i%blockSize] }

func (b *batch) memory() int { return b.len*meter.Of[entry]() + b.names }

func (b *batch) scattered() bool { return b.descents > b.len/4 }

func (l *loader) add(e entry) {
	b := &l.batch
	if b.len == len(b.blocks)*blockSize {
		b.blocks = append(b.blocks, new([blockSize]entry))
	}
	if e.start < b.latest {
		b.descents++
	}
	*b.at(uint32(b.len)), b.latest = e, e.start
	b.len++
	b.names += len(e.name)
}

// endChunk starts to load the batch, if that is large enough.
func (l *loader) endChunk() {
	if l.batch.memory() < maxBatchMemory && (l.batch.len < blockSize || l.batch.scattered()) {
		return
	}
	l.loading.Wait()
	l.batch, l.spare = batch{blocks: l.spare.blocks}, l.batch
	l.loading.Go(func() { l.load(&l.spare) })
}

// finish returns once the map has every entry.
func (l *loader) finish() {
	l.loading.Wait()
	l.load(&l.batch)
	l.batch, l.spare, l.group = batch{}, batch{}, nil
}

func (l *loader) load(b *batch) {
	if b.scattered() {
		l.putSorted(b)
	} else {
		for i := range uint32(b.len) {
			l.put(b.at(i))
		}
	}
	l.flush()
}

// putSorted goes by address, which spares the map most of its cache misses.
// Order matters only among entries that overlap, and those keep theirs.
func (l *loader) putSorted(b *batch) {
	starts := make([]uint64, b.len)
	for i := range starts {
		starts[i] = b.at(uint32(i)).start
	}
	order := radix.Order(starts)
	var ahead [groupSize]entry
	first, end := 0, uint64(0) // of the entries that overlap
	var pending entry          // the one at first
	for base := 0; base < len(order); base += groupSize {
		part := order[base:min(base+groupSize, len(order))]
		for i, index := range part { // a loop of its own, so that its cache misses overlap
			ahead[i] = *b.at(index)
		}
		for i, e := range ahead[:len(part)] {
			if e.start >= end {
				l.putOverlapping(b, order[first:base+i], &pending)
				first, pending = base+i, e
			}
			end = max(end, e.start+min(e.size, ^e.start))
		}
	}
	l.putOverlapping(b, order[first:], &pending)
}

func (l *loader) putOverlapping(b *batch, indexes []uint32, first *entry) {
	if len(indexes) == 1 {
		l.put(first)
		return
	}
	slices.Sort(indexes)
	for _, i := range indexes {
		l.put(b.at(i))
	}
}

func (l *loader) put(e *entry) {
	n := len(l.group)
	l.group = slices.Grow(l.group, 1)[:n+1]
	c := &l.group[n] // its other fields are never set
	c.Start, c.Size, c.Name = e.start, e.size, e.name
	if n+1 == groupSize {
		l.flush()
	}
}

func (l *loader) flush() {
	l.code.Add(l.group...)
	l.group = l.group[:0]
}
