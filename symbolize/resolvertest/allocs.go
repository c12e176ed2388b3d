package resolvertest

import (
	"testing"

	"github.com/symkit/symkit/symbolize"
)

// CheckNoAllocs fails t if looking up addrs allocates once each has been seen
// and dst is reused. Misses count too. Like [testing.AllocsPerRun], it must
// not run beside parallel tests.
func CheckNoAllocs(t testing.TB, r symbolize.Resolver, addrs []uint64) {
	t.Helper()
	if len(addrs) == 0 {
		t.Errorf("%T: no addresses to check", r)
		return
	}
	var frames []symbolize.Frame
	pass := func() {
		for _, addr := range addrs {
			frames, _ = r.Resolve(frames[:0], addr)
		}
	}
	pass()
	// The average is rounded down, so each run covers all addresses.
	if n := testing.AllocsPerRun(5, pass); n > 0 {
		t.Errorf("%T: %d warm lookups made %.0f allocations, want none", r, len(addrs), n)
	}
}
