package inflate

import "math/bits"

// An entry of a decoding table packs all that one lookup can tell:
//
//	bits 0-5    how many bits to consume, extra bits included
//	bits 8-11   the length of the code alone, or the width of a subtable
//	bits 12-15  the flags below
//	bits 16-31  the literal, the base length or distance, or a subtable's place
const (
	isInvalid = 1 << (12 + iota)
	isEndOfBlock
	isSubtable
	isLiteral
)

const (
	maxCodeLength = 15
	symbolBits    = 11 // of the first-level table of literals and lengths
	distanceBits  = 8
	lengthBits    = 7 // of the code for code lengths

	// With the most subtables that a complete code can need, and rounded up so
	// that a mask stands in for a bounds check.
	symbolTableSize   = 4096
	distanceTableSize = 512

	maxSymbols   = 288
	maxDistances = 32
)

// The meaning of each symbol, as an entry that lacks only its code.
var symbolMeanings, distanceMeanings, lengthMeanings = func() (symbols [maxSymbols]uint32, distances [maxDistances]uint32, lengths [19]uint32) {
	for i := range uint32(256) {
		symbols[i] = i<<16 | isLiteral
	}
	symbols[256] = isEndOfBlock
	for i, base := uint32(0), uint32(3); i < 28; i++ {
		extra := max(i/4, 1) - 1
		symbols[257+i], base = base<<16|extra, base+1<<extra
	}
	symbols[285], symbols[286], symbols[287] = 258<<16, isInvalid, isInvalid
	for i, base := uint32(0), uint32(1); i < 30; i++ {
		extra := max(i/2, 1) - 1
		distances[i], base = base<<16|extra, base+1<<extra
	}
	distances[30], distances[31] = isInvalid, isInvalid
	for i := range lengths {
		lengths[i] = uint32(i) << 16
	}
	return
}()

// buildTable fills table for the canonical Huffman code with the given
// lengths, and reports whether they make one.
func buildTable(table []uint32, width int, lengths []uint8, meanings []uint32) bool {
	var count, next [maxCodeLength + 2]int
	for _, n := range lengths {
		count[n]++
	}
	unused := 1
	for n := 1; n <= maxCodeLength; n++ {
		unused = 2*unused - count[n]
		if unused < 0 {
			return false
		}
		next[n+1] = next[n] + count[n]
	}
	used := next[maxCodeLength+1]
	if unused != 0 && (used > 1 || count[1] != used) { // only a lone one-bit code may leave room
		return false
	}
	var sorted [maxSymbols]uint16
	for symbol, n := range lengths {
		if n != 0 {
			sorted[next[n]] = uint16(symbol)
			next[n]++
		}
	}

	// The table doubles with each length, which repeats the shorter codes.
	table[0] = isInvalid
	symbols, code := sorted[:used], uint16(0)
	for n := 1; n <= width; n++ {
		copy(table[1<<(n-1):1<<n], table)
		for _, symbol := range symbols[:count[n]] {
			table[bits.Reverse16(code)] = meanings[symbol] + uint32(n<<8|n)
			code += 1 << (16 - n)
		}
		symbols = symbols[count[n]:]
	}
	end, prefix, sub := 1<<width, -1, table[:0]
	for _, symbol := range symbols {
		n, reversed := int(lengths[symbol]), int(bits.Reverse16(code))
		if low := reversed & (1<<width - 1); low != prefix {
			subWidth := n - width
			for room := 1<<subWidth - count[n]; room > 0; room = 2*room - count[width+subWidth] {
				subWidth++
			}
			table[low] = uint32(end<<16 | isSubtable | subWidth<<8 | width)
			prefix, sub, end = low, table[end:end+1<<subWidth], end+1<<subWidth
		}
		rest := n - width
		for i := reversed >> width; i < len(sub); i += 1 << rest {
			sub[i] = meanings[symbol] + uint32(rest<<8|rest)
		}
		code += 1 << (16 - n)
		count[n]--
	}
	return true
}
