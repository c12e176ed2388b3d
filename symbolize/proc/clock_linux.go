package proc

import (
	"syscall"
	"unsafe"
)

// monotonicNow reads CLOCK_MONOTONIC, whose value package time does not give.
func monotonicNow() uint64 {
	const clockMonotonic = 1
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockMonotonic, uintptr(unsafe.Pointer(&now)), 0)
	return uint64(now.Nano())
}
