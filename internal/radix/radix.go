// Package radix sorts addresses in linear time, which for tables of many
// thousands is several times faster than comparing them.
package radix

import (
	"cmp"
	"math/bits"
	"slices"
)

const (
	digitBits = 11
	digitMask = 1<<digitBits - 1
	// Below this many keys, clearing the counters costs more than comparing.
	minKeys = 128
)

// Order returns the indexes of keys in rising order of key. Equal keys keep
// their order.
func Order(keys []uint64) []uint32 {
	order := make([]uint32, len(keys))
	var varying uint64
	for i, key := range keys {
		order[i] = uint32(i)
		varying |= key ^ keys[0]
	}
	if slices.IsSorted(keys) {
		return order
	}
	if len(keys) < minKeys {
		slices.SortStableFunc(order, func(a, b uint32) int { return cmp.Compare(keys[a], keys[b]) })
		return order
	}
	spare := make([]uint32, len(keys))
	for varying != 0 {
		shift := uint(bits.TrailingZeros64(varying)) & 63
		varying &^= digitMask << shift
		var next [1 << digitBits]uint32
		for _, key := range keys {
			next[key>>shift&digitMask]++
		}
		var sum uint32
		for digit, count := range next {
			next[digit], sum = sum, sum+count
		}
		for _, i := range order {
			slot := &next[keys[i]>>shift&digitMask]
			spare[*slot] = i
			*slot++
		}
		order, spare = spare, order
	}
	return order
}
