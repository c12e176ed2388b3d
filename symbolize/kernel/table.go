package kernel

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A table holds symbols in order of address, with the preferred alias last, at
// nine bytes each beside the names. The names are one string, so that a lookup
// can return a piece of it.
type table struct {
	runs     []run
	offsets  []uint32 // from the start of the symbol's run
	nameEnds []uint32
	kinds    []byte
	names    string
	owners   []string

	sortNames sync.Once
	byName    []uint32
	indexed   atomic.Bool
}

// A run is symbols of one owner, each of which reaches to the next.
type run struct {
	span
	first, owner uint32
}

// paddingPrefix is the length of "__pfx_" and "__cfi_". Many kernels put such
// a symbol before every function, which then needs no name of its own.
const paddingPrefix = 6

func newTable(l *listing, modules map[string]span, bpfSize uint64) *table {
	records := l.records
	slices.SortFunc(records, func(a, b record) int {
		if a.addr != b.addr {
			return cmp.Compare(a.addr, b.addr)
		}
		return cmp.Or(cmp.Compare(l.demerit(b), l.demerit(a)), cmp.Compare(b.start, a.start))
	})
	t := &table{
		offsets:  make([]uint32, len(records)),
		nameEnds: make([]uint32, len(records)),
		kinds:    make([]byte, len(records)),
		owners:   l.owners,
	}
	bounds := newBounds(l, modules, bpfSize)
	names := make([]byte, 0, len(l.names))
	var stored []byte
	for i, r := range records {
		if name := l.name(r); len(stored) > paddingPrefix && bytes.Equal(stored[paddingPrefix:], name) {
			stored = nil
		} else {
			names, stored = append(names, name...), name
		}
		t.nameEnds[i], t.kinds[i] = uint32(len(names)), r.kind

		if n := len(t.runs) - 1; n < 0 || t.runs[n].owner != r.owner || t.runs[n].end < r.addr || r.addr-t.runs[n].start > math.MaxUint32 {
			t.runs = append(t.runs, run{span{r.addr, r.addr}, uint32(i), r.owner})
		}
		last := &t.runs[len(t.runs)-1]
		t.offsets[i] = uint32(r.addr - last.start)
		if i+1 == len(records) {
			last.end = bounds.end(r, nil)
		} else if next := &records[i+1]; next.addr > r.addr {
			last.end = bounds.end(r, next)
		}
	}
	t.names, t.runs = string(names), slices.Clone(t.runs)
	return t
}

// demerit orders aliases much as the kernel does for its own backtraces.
func (l *listing) demerit(r record) int {
	name := l.name(r)
	n := min(len(name)-len(bytes.TrimLeft(name, "_")), 15)
	if r.kind|0x20 == 'w' {
		n += 16
	}
	if isMarker(name) {
		n += 32
	}
	if !isCode(r.kind) {
		n += 64
	}
	return n
}

// isMarker spots the names that linker scripts give to the edges of sections.
func isMarker(name []byte) bool {
	switch string(name) {
	case "_text", "_stext", "_etext", "_sinittext", "_einittext", "__init_begin", "__init_end":
		return true
	}
	return bytes.HasPrefix(name, []byte("__start_")) || bytes.HasPrefix(name, []byte("__stop_")) ||
		bytes.HasPrefix(name, []byte("__")) && (bytes.HasSuffix(name, []byte("text_start")) || bytes.HasSuffix(name, []byte("text_end")))
}

func (t *table) nameStart(i int) uint32 {
	if i == 0 {
		return 0
	}
	return t.nameEnds[i-1]
}

func (t *table) name(i int) string {
	start, end := t.nameStart(i), t.nameEnds[i]
	if start == end {
		start = t.nameStart(i-1) + paddingPrefix
	}
	return t.names[start:end]
}

// symbolsOf returns the range of indexes in run n.
func (t *table) symbolsOf(n int) (first, end int) {
	if n+1 < len(t.runs) {
		return int(t.runs[n].first), int(t.runs[n+1].first)
	}
	return int(t.runs[n].first), len(t.offsets)
}

// find returns the code symbol that covers addr and its run, or a nil run.
func (t *table) find(addr uint64) (int, *run) {
	n := sort.Search(len(t.runs), func(n int) bool { return t.runs[n].start > addr }) - 1
	if n < 0 || addr >= t.runs[n].end {
		return 0, nil
	}
	offset := uint32(min(addr-t.runs[n].start, math.MaxUint32))
	i, end := t.symbolsOf(n)
	for size := end - i; size > 1; {
		half := size / 2
		if t.offsets[i+half] <= offset {
			i += half
		}
		size -= half
	}
	if !isCode(t.kinds[i]) {
		return 0, nil
	}
	return i, &t.runs[n]
}

func (t *table) runOf(i int) *run {
	return &t.runs[sort.Search(len(t.runs), func(n int) bool { return int(t.runs[n].first) > i })-1]
}

func (t *table) symbol(i int, r *run) Symbol {
	return Symbol{Name: t.name(i), Module: t.owners[r.owner], Addr: r.start + uint64(t.offsets[i]), Type: t.kinds[i]}
}

// named returns the symbols of that name, in order of address.
func (t *table) named(name string) []uint32 {
	t.sortNames.Do(func() {
		t.byName = make([]uint32, len(t.offsets))
		for i := range t.byName {
			t.byName[i] = uint32(i)
		}
		slices.SortFunc(t.byName, func(a, b uint32) int {
			return cmp.Or(strings.Compare(t.name(int(a)), t.name(int(b))), cmp.Compare(a, b))
		})
		t.indexed.Store(true)
	})
	rest := t.byName[sort.Search(len(t.byName), func(n int) bool { return t.name(int(t.byName[n])) >= name }):]
	return rest[:sort.Search(len(rest), func(n int) bool { return t.name(int(rest[n])) > name })]
}

func (t *table) memory() int64 {
	n := 9*len(t.offsets) + len(t.names) + cap(t.runs)*int(unsafe.Sizeof(run{}))
	for _, owner := range t.owners {
		n += int(unsafe.Sizeof(owner)) + len(owner)
	}
	if t.indexed.Load() {
		n += 4 * len(t.offsets)
	}
	return int64(n)
}
