package dwarfidx

import "math"

// A record is an item of a table that is sorted by offset. The functions
// below are compiled for each type of value, and so need no callback.
type record[V any] struct {
	value  V // first, since Go pads a struct that ends in an empty field
	offset uint32
}

// from returns records from the last that starts by limit, as the first does.
// It is quick if that is near the start.
func from[V any](records []record[V], limit uint64) []record[V] {
	near := 1
	for near < len(records) && uint64(records[near].offset) <= limit {
		near *= 4
	}
	return records[lastUpTo(records[:min(near, len(records))], limit):]
}

// lastOf returns the last address of the first of records, which count from base.
func lastOf[V any](records []record[V], base uint64) uint64 {
	if len(records) < 2 {
		return math.MaxUint64
	}
	return base + min(uint64(records[1].offset)-1, math.MaxUint64-base)
}

// lastUpTo returns the index of the last record that starts by limit, or -1.
func lastUpTo[V any](records []record[V], limit uint64) int {
	last := -1
	for n := len(records); n > 0; n /= 2 {
		if step := (n + 1) / 2; uint64(records[last+step].offset) <= limit {
			last += step
		}
	}
	return last
}
