//go:build !unix

package damage

import "time"

// cpuTime is unknown here, which leaves the cap on wall time.
func cpuTime() time.Duration { return 0 }
