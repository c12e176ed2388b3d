package dwarfidx

import (
	"cmp"
	"math"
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
	case start >= end || !k.isLive(start):
	case end > k.maxAddress():
		if k.ofCall {
			k.s.endless = append(k.s.endless, endlessCall{start: start, call: k.value})
		}
	default:
		if k.count++; k.count == 1 {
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
		if list = k.index.main.ranges; k.split {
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
