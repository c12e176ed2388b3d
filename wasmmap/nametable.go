package wasmmap

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

// A nameTable maps function indexes to names within a text. A crash needs a
// few of many thousands, so each becomes a string only when it is asked for.
// The table's size does not depend on how great the indexes are.
type nameTable struct {
	text    []byte
	entries []nameEntry // in rising order of index and without repeats, once finished
	decode  func([]byte) string
	names   []atomic.Pointer[nameBlock]
	decoded meter.Meter
	damage  error // what may have cost it names
}

type nameEntry struct {
	index      FuncIndex
	start, end uint32
}

type nameBlock [namesPerBlock]atomic.Pointer[string]

const namesPerBlock = 256

// add takes the size bytes of text before end as a name.
func (t *nameTable) add(index FuncIndex, size, end int) {
	if size > 0 && uint64(end) < 1<<32 {
		t.entries = append(t.entries, nameEntry{index: index, start: uint32(end - size), end: uint32(end)})
	}
}

// find returns "" if there is no name.
func (t *nameTable) find(index uint64) string {
	if len(t.entries) == 0 || index > uint64(t.entries[len(t.entries)-1].index) {
		return ""
	}
	// Most tables have no gaps.
	i := index - uint64(t.entries[0].index)
	if i >= uint64(len(t.entries)) || uint64(t.entries[i].index) != index {
		at, ok := slices.BinarySearchFunc(t.entries, FuncIndex(index), func(e nameEntry, index FuncIndex) int { return cmp.Compare(e.index, index) })
		i = uint64(at)
		if !ok {
			return ""
		}
	}
	block := &t.names[i/namesPerBlock]
	if block.Load() == nil && block.CompareAndSwap(nil, new(nameBlock)) {
		t.decoded.Add(meter.Of[nameBlock]())
	}
	name := &block.Load()[i%namesPerBlock]
	if name.Load() == nil {
		if text := t.decode(t.text[t.entries[i].start:t.entries[i].end]); name.CompareAndSwap(nil, &text) {
			t.decoded.Add(meter.Of[string](), len(text))
		}
	}
	return *name.Load()
}

func (t *nameTable) resolve(dst []symbolize.Frame, index uint64, source string) ([]symbolize.Frame, error) {
	name := t.find(index)
	if name == "" {
		return dst, cmp.Or(t.damage, symbolize.ErrNotFound)
	}
	return append(dst, symbolize.Frame{Function: name, Source: source}), nil
}

func verbatim(name []byte) string { return string(name) }

// Which of two names for one index a table keeps.
const (
	firstWins = false
	lastWins  = true
)

// unlimited is for the tables of a module, which are in proportion to its bytes.
func unlimited(int) bool { return true }

// sort leaves the entries in no order once spend has refused.
func (t *nameTable) sort(last bool, spend func(work int) bool) {
	rising := true
	for i := 1; i < len(t.entries) && rising; i++ {
		rising = t.entries[i-1].index < t.entries[i].index
	}
	if rising {
		return
	}
	slices.SortFunc(t.entries, func(a, b nameEntry) int {
		if !spend(1) {
			return 0
		}
		if last {
			return cmp.Or(cmp.Compare(a.index, b.index), cmp.Compare(b.start, a.start))
		}
		return cmp.Or(cmp.Compare(a.index, b.index), cmp.Compare(a.start, b.start))
	})
	t.entries = slices.CompactFunc(t.entries, func(a, b nameEntry) bool { return a.index == b.index })
}

// finish makes the table ready for lookups, with entries that point into text.
func (t *nameTable) finish(text []byte, decode func([]byte) string, last bool, spend func(work int) bool) {
	t.sort(last, spend)
	t.text, t.decode = text, decode
	t.names = make([]atomic.Pointer[nameBlock], len(t.entries)/namesPerBlock+1)
}
