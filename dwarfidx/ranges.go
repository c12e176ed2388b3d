package dwarfidx

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/rangetab"
)

// A codeRef is the attributes that say where the code of an entry is.
type codeRef struct{ low, high, ranges value }

func (e *entry) codeRef() codeRef {
	return codeRef{low: e.get(attrLowPC), high: e.get(attrHighPC), ranges: e.get(attrRanges)}
}

// isLive tells code from what a linker discarded, which it leaves at 0 or
// marks with one of the two highest addresses.
func (h *header) isLive(addr uint64) bool {
	return addr >= h.index.code.First && addr <= h.index.code.Last && addr < h.maxAddress()-1
}

func (f format) maxAddress() uint64 { return math.MaxUint64 >> (64 - 8*f.addrSize) }

// A rangeSink adds the live ranges of one entry to the scratch table.
type rangeSink struct {
	*header
	s      *scratch
	value  uint32
	ofCall bool
	count  int
	// Where the first and the last of them start.
	first, last uint64
}

func (k *rangeSink) add(start, end uint64) {
	switch {
	case start >= end:
	case !k.isLive(start):
		if start < k.index.code.First && !k.ofCall {
			k.index.noteDiscarded(k.s, end)
		}
	case end > k.maxAddress():
		if k.ofCall {
			k.s.unbounded = append(k.s.unbounded, unboundedCall{start: start, call: k.value})
		}
	default:
		k.count++
		if k.count == 1 {
			k.first = start
		}
		k.last = start
		k.s.table.Add(start, end, k.value)
	}
}

func (k *rangeSink) addAll(code codeRef) error {
	switch {
	case code.ranges.class == classRangeIndex:
		size := uint64(k.offsetSize)
		offset, err := k.rnglistOffsets.UintContext(k.s.ctx, k.rangeListsBase+code.ranges.n*size, int(size), k.index.bigEndian)
		if err != nil {
			return err
		}
		return k.addList(k.rangeListsBase + offset)
	case code.ranges.class != classNone:
		return k.addList(code.ranges.n)
	case code.low.class == classNone || code.high.class == classNone:
		return nil
	}
	start, err := k.address(k.s, code.low)
	if err != nil {
		return err
	}
	end, err := k.address(k.s, code.high)
	if code.high.class == classConstant {
		end += start
	}
	if err == nil {
		k.add(start, end)
	}
	return err
}

// maxRangeEntry is the most bytes that an entry of a range list may take.
const maxRangeEntry = 64

func (k *rangeSink) addList(offset uint64) error {
	list := k.rnglists
	if k.version < 5 {
		list = k.index.main.ranges
		if k.split {
			offset += k.rangesBase
		}
	}
	r := rangeList{rangeSink: k, base: k.baseAddress}
	if err := k.index.spend(k.s, 0, list, offset); err != nil {
		return err
	}
	for done := false; !done; {
		data, err := k.s.ranges.Read(list, offset, min(maxRangeEntry, max(list.Size, offset+1)-offset), readAhead)
		if err != nil {
			return err
		}
		r.Cursor = k.cursor(data[:min(len(data), 16<<10)]) // so that the budget has its say
		used := 0
		for more := true; more && !done && err == nil; more = r.Left() >= maxRangeEntry {
			if k.version < 5 {
				done = r.nextPair()
			} else {
				done, err = r.nextEntry()
			}
			if !r.Short() {
				used = r.Pos
			}
		}
		switch err := cmp.Or(err, k.index.spend(k.s, 2*uint64(used), list, offset)); {
		case err != nil:
			return err
		case r.Short():
			return list.Damage(offset, "a range list has no end, or an entry of unknown kind")
		}
		offset += uint64(r.Pos)
	}
	return nil
}

// A rangeList decodes one list of .debug_ranges or .debug_rnglists.
type rangeList struct {
	*rangeSink
	cursor.Cursor
	base uint64
	dead bool // the base is that of discarded code
}

// nextPair reads an entry from before version 5.
func (r *rangeList) nextPair() (done bool) {
	start, end := r.Uint(int(r.addrSize)), r.Uint(int(r.addrSize))
	switch {
	case r.Short() || start == 0 && end == 0:
		return true
	case start == r.maxAddress():
		// A base of 0 is how compilers return to absolute addresses, and 1 is
		// what linkers write for discarded code in this section.
		r.base, r.dead = end, end == 1 || end != 0 && !r.isLive(end)
	case start != r.maxAddress()-1:
		r.addOffsets(start, end)
	}
	return false
}

func (r *rangeList) addOffsets(start, end uint64) {
	if !r.dead && r.base < r.maxAddress()-1 {
		r.add(r.base+start, r.base+end)
	}
}

// nextEntry reads an entry of version 5.
func (r *rangeList) nextEntry() (done bool, err error) {
	indexed := func() uint64 {
		addr, failed := r.address(r.s, value{n: r.ULEB(), class: classAddressIndex})
		if failed != nil {
			err = failed
		}
		return addr
	}
	var start, end uint64
	switch kind := r.U8(); kind {
	case 0: // end_of_list
		return true, nil
	case 1: // base_addressx
		r.base = indexed()
		r.dead = !r.isLive(r.base)
	case 2: // startx_endx
		start, end = indexed(), indexed()
	case 3: // startx_length
		start = indexed()
		end = start + r.ULEB()
	case 4: // offset_pair
		if start, end := r.ULEB(), r.ULEB(); !r.Short() {
			r.addOffsets(start, end)
		}
	case 5: // base_address
		r.base = r.Uint(int(r.addrSize))
		r.dead = !r.isLive(r.base)
	case 6: // start_end
		start, end = r.Uint(int(r.addrSize)), r.Uint(int(r.addrSize))
	case 7: // start_length
		start = r.Uint(int(r.addrSize))
		end = start + r.ULEB()
	default:
		r.Fail()
	}
	if err == nil && !r.Short() {
		r.add(start, end)
	}
	return r.Short(), err
}

// chooseEntry corrects the entry of the function e, whose several parts k has
// taken, where that is not the start of the first.
func (k *rangeSink) chooseEntry(e *entry, addr *uint64) error {
	if stated := e.get(attrEntryPC); stated.class != classNone {
		entry, err := k.address(k.s, stated)
		if stated.class == classConstant {
			entry += k.first
		}
		if err != nil {
			return err
		}
		// BOLT moves a function and leaves this attribute as it was.
		inside, err := k.covers(e.codeRef(), entry)
		if inside {
			*addr = entry
		}
		return err
	}
	// A rising list may have been sorted since, as by BOLT. Clang writes no
	// siblings, which spares gcc's cold parts the read.
	if k.last >= k.first || e.has(attrSibling) {
		return nil
	}
	producer, err := k.text(k.s, k.producer)
	if listsEntryLast(producer) {
		*addr = k.last
	}
	return err
}

// covers reads the ranges again, into a table of their own.
func (k *rangeSink) covers(code codeRef, addr uint64) (bool, error) {
	others := k.s.table
	defer func() { k.s.table = others }()
	k.s.table = rangetab.Builder{}
	again := rangeSink{header: k.header, s: k.s}
	err := again.addAll(code)
	own := k.s.table.Table()
	return own.Find(addr) != rangetab.None, err
}

// listsEntryLast reports whether a compiler that splits a function into sections
// lists the one with the entry after the others.
func listsEntryLast(producer string) bool {
	_, version, _ := strings.Cut(producer, "clang version ")
	major, _, _ := strings.Cut(version, ".")
	n, err := strconv.Atoi(major)
	return err == nil && n <= 19
}
