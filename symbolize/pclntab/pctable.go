package pclntab

import "encoding/binary"

// A run is one value of a PC table. It lasts from the end of the run before
// it to end, which counts from the function's entry.
type run struct {
	end   uint32
	value int32
}

// maxFunctionSize is far above the megabytes of generated initialisers.
const maxFunctionSize = 1 << 28

// readRuns decodes the PC table at offset into the memory of runs, as far as
// limit. No run is empty.
func (d *decoder) readRuns(runs []run, offset, limit uint32) ([]run, error) {
	if offset == 0 {
		return runs[:0], nil
	}
	h := d.header
	at := h.pcTablesAt + uint64(offset)
	if at >= h.table.Size || h.format != go12 && at >= h.recordsAt {
		return runs[:0], h.table.Damage(at, "a PC table starts past the end of its part")
	}
	err := h.memory.parse(&d.window, h.addr+at, func(data []byte) (enough bool) {
		var used int
		runs, used, enough = appendRuns(runs[:0], data, h.quantum, uint64(limit))
		d.work += int64(used)
		d.use(at, used)
		return enough
	})
	return runs, err
}

// appendRuns decodes pairs of a zig-zag change of value and a step, which end
// at a change of 0 that is not the first. It reports how much of data it took, and
// whether that sufficed.
func appendRuns(runs []run, data []byte, quantum, limit uint64) (_ []run, pos int, enough bool) {
	var pc uint64
	value := int32(-1)
	for pc < limit {
		if pos >= len(data) {
			return runs, pos, false
		}
		change, step := uint64(data[pos]), uint64(0x80)
		if change == 0 && pos > 0 {
			break
		}
		if pos+1 < len(data) {
			step = uint64(data[pos+1])
		}
		if change|step < 0x80 {
			pos += 2
		} else {
			var n, m int
			if change, n = binary.Uvarint(data[pos:]); n > 0 {
				step, m = binary.Uvarint(data[pos+n:])
			}
			if m <= 0 { // a number that overflows ends the table too
				return runs, pos, n < 0 || m < 0
			}
			pos += n + m
		}
		value += int32(change>>1) ^ -int32(change&1)
		if step > 0 {
			pc = min(pc+min(step, limit)*quantum, limit)
			runs = append(runs, run{end: uint32(pc), value: value})
		}
	}
	return runs, pos, true
}

// extend makes runs last to size, with the value that means "none".
func extend(runs []run, size uint32) []run {
	if len(runs) > 0 && runs[len(runs)-1].end >= size {
		return runs
	}
	return append(runs, run{end: size, value: -1})
}

// after drops the first of runs if it ends at end.
func after(runs []run, end uint32) []run {
	if runs[0].end == end {
		return runs[1:]
	}
	return runs
}
