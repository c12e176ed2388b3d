package jitdump

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/format/v8name"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize/jit"
)

const (
	entryFieldsSize = 16 // address, line and discriminator
	minEntrySize    = entryFieldsSize + 1

	// A table comes just before its load, but for those of other threads.
	maxWaiting      = 256
	maxWaitingBytes = 2 * maxRecord

	// V8 and LLVM add the size of the ELF header that perf puts before the code.
	elfHeader64, elfHeader32 = 0x40, 0x34

	v8Pad      = 0xDEADBEEF
	sameAsLast = "\xff" // as a file's name
)

// A table is a debug record that waits for its code.
type table struct {
	start   uint64
	count   int
	entries []byte
	offset  uint64 // in the file
}

// lineTables turns debug records into positions.
type lineTables struct {
	bigEndian, isV8 bool

	excess  uint64 // by which addresses are too high
	settled bool

	waiting      []table // oldest first
	waitingBytes int

	paths pathTable
}

func newLineTables(machine, pad uint32, bigEndian bool) lineTables {
	t := lineTables{bigEndian: bigEndian, isV8: pad == v8Pad}
	if t.isV8 {
		t.excess, t.settled = elfHeader64, true
		const i386, ppc, arm = 3, 20, 40
		if machine == i386 || machine == ppc || machine == arm {
			t.excess = elfHeader32
		}
	}
	return t
}

func (t *lineTables) await(start uint64, count int, entries []byte, offset uint64) {
	t.take(start)
	for len(t.waiting) == maxWaiting || t.waitingBytes+len(entries) > maxWaitingBytes {
		t.take(t.waiting[0].start)
	}
	t.waiting = append(t.waiting, table{start: start, count: count, entries: bytes.Clone(entries), offset: offset})
	t.waitingBytes += len(entries)
}

func (t *lineTables) take(start uint64) (taken table, ok bool) {
	i := slices.IndexFunc(t.waiting, func(w table) bool { return w.start == start })
	if i < 0 {
		return table{}, false
	}
	taken = t.waiting[i]
	t.waiting, t.waitingBytes = slices.Delete(t.waiting, i, i+1), t.waitingBytes-len(taken.entries)
	return taken, true
}

// fill gives code its positions, or says why it cannot.
func (t *lineTables) fill(code *jit.Code, table *table, vma uint64) (cause string) {
	w := walk{Cursor: cursor.Cursor{Data: table.entries, BigEndian: t.bigEndian}, start: code.Start, size: code.Size, paths: &t.paths}
	if t.isV8 {
		w.start += t.excess
		w.isV8, w.own = true, parseV8Name(code.Name)
	} else {
		w.size += elfHeader64
	}
	// V8 gives these tiers the table of their bytecode, whose offsets say nothing
	// about machine code. Only its file is of use.
	ofBytecode := w.own.tier == v8name.Baseline || w.own.tier == v8name.Bytecode
	if ofBytecode {
		w.size = math.MaxInt32
	}
	positions := make([]jit.Position, table.count)
	var file string
	for i := range positions {
		w.isLast = i == len(positions)-1
		offset, line, discriminator := w.U64()-w.start, w.U32(), w.U32()
		file = w.file(file)
		if w.Short() || offset > min(w.size, math.MaxUint32) {
			return fmt.Sprintf("entry %d of the line table of %.60q is cut or lies outside the code", i+1, code.Name)
		}
		positions[i] = jit.Position{Offset: uint32(offset), File: file, Line: number(line)}
		if t.isV8 {
			positions[i].Column = number(discriminator)
		}
	}
	if !t.isV8 {
		t.removeExcess(positions, code.Size, vma)
	}
	code.StartLine = w.own.line
	if ofBytecode && len(positions) > 0 {
		positions = []jit.Position{{File: positions[0].File}}
	}
	code.Positions = positions
	return ""
}

// number takes what would be negative as unknown.
func number(n uint32) int { return max(int(int32(n)), 0) }

// removeExcess decides whether a producer other than V8 adds to its addresses,
// which no flag tells. One entry too low for that settles it for the file.
func (t *lineTables) removeExcess(positions []jit.Position, size, vma uint64) {
	least, most := uint32(math.MaxUint32), uint32(0)
	for _, p := range positions {
		least, most = min(least, p.Offset), max(most, p.Offset)
	}
	switch {
	case t.settled:
	case least < elfHeader64:
		t.excess, t.settled = 0, true
	case vma == 0, least == elfHeader64, uint64(most) > size: // LLVM leaves vma 0
		t.excess = elfHeader64
	}
	for i := range positions {
		positions[i].Offset -= uint32(t.excess)
	}
}

// A walk goes through the entries of one table.
type walk struct {
	cursor.Cursor
	start, size uint64 // of the addresses that entries may have
	isLast      bool
	paths       *pathTable

	isV8 bool
	own  v8Name
}

// file reads the name that ends an entry.
func (w *walk) file(previous string) string {
	if w.Short() {
		return ""
	}
	from := w.Pos
	name := w.CString()
	if w.isV8 && (w.Short() || !w.entryEndsAt(w.Pos) || string(name) != previous && !isPlain(name)) {
		w.Pos = from
		return w.garbledFile()
	}
	switch string(name) {
	case previous, sameAsLast:
		if len(name) > 0 {
			return previous
		}
	case "<unknown>":
		return ""
	}
	return w.paths.intern(name)
}

// entryEndsAt reports whether what follows pos is an entry, or else padding.
func (w *walk) entryEndsAt(pos int) bool {
	if pos > len(w.Data) || w.Data[pos-1] != 0 {
		return false
	}
	if w.isLast {
		return len(w.Data)-pos < 8
	}
	next := cursor.Cursor{Data: w.Data, Pos: pos, BigEndian: w.BigEndian}
	return next.Left() >= minEntrySize && next.U64()-w.start <= w.size
}

// A pathTable has one copy of each path, and counts them, which a map does not.
type pathTable struct {
	known map[string]string
	bytes int64
	kept  int64 // the bytes that the last sweep left
}

func (t *pathTable) intern(path []byte) string {
	if known, ok := t.known[string(path)]; ok {
		return known
	}
	added := string(path)
	t.add(added)
	return added
}

func (t *pathTable) add(path string) {
	if t.known == nil {
		t.known = map[string]string{}
	}
	t.known[path] = path
	t.bytes += int64(len(path) + meter.MapEntry)
}

// sweep forgets the paths of dead code, once enough have come to pay for a walk
// through the live code.
func (t *pathTable) sweep(live *jit.Map) {
	const slack = 1 << 20
	if surplus := t.bytes - 2*t.kept - slack; surplus < 0 || surplus < live.Memory()/8 {
		return
	}
	*t = pathTable{}
	for code := range live.All() {
		for _, p := range code.Positions {
			if _, ok := t.known[p.File]; !ok {
				t.add(p.File)
			}
		}
	}
	t.kept = t.bytes
}
