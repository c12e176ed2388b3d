package follow

import (
	"sync/atomic"
	"time"
)

// A Timer tells lookups when to refresh, without a lock.
type Timer struct {
	last atomic.Int64 // nanoseconds from epoch, or 0 before the first refresh
}

var epoch = time.Now()

// Reset notes a refresh.
func (t *Timer) Reset() { t.last.Store(max(int64(time.Since(epoch)), 1)) }

// Elapsed reports whether interval has passed since the last refresh. A
// negative one never does.
func (t *Timer) Elapsed(interval time.Duration) bool {
	return interval >= 0 && time.Since(epoch)-time.Duration(t.last.Load()) >= interval
}

func (t *Timer) started() bool { return t.last.Load() != 0 }
