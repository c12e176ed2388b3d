package regular

import "os"

// Stored returns how many of the size bytes of f take room on its disk. A hole
// costs whoever made it nothing, so it is a claim like any other.
func Stored(f *os.File, size int64) (stored int64) {
	if !mayHaveHoles(f) {
		return size
	}
	// Each run is a block at least, so this many have earned any budget.
	const maxRuns = 1 << 12
	var offset int64
	for range maxRuns {
		start, end := NextData(f, offset, size)
		if start == end {
			return stored
		}
		stored, offset = stored+end-start, end
	}
	return stored
}
