package dwarfidx

import "github.com/symkit/symkit/internal/cursor"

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
