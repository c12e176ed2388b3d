//go:build !linux

package proc

import "time"

// monotonicNow serves only a copy of a proc file system, which has no samples to match.
func monotonicNow() uint64 { return uint64(time.Now().UnixNano()) }
