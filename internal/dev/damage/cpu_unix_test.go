//go:build unix

package damage

import (
	"syscall"
	"time"
)

// cpuTime returns what all threads of this process have used.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
