//go:build !linux && !darwin && !freebsd

package regular

import "os"

func mayHaveHoles(*os.File) bool { return false }

// NextData takes all of f for data, since this system does not tell of holes.
func NextData(_ *os.File, offset, size int64) (start, end int64) { return offset, size }
