package symbolize

import "runtime/metrics"

// What a cold batch adds to the heap for each address: results, frames and tables.
const bytesPerAddress = 640

// headroom returns memory to hold on to during a batch, if that will outgrow
// the heap. The collector would otherwise run at each doubling of a small heap
// and find nothing to free, which adds half to the time of a batch. Memory that
// is never touched counts for its pacing, but is not resident.
func headroom(addresses int) []byte {
	const least, most = 4 << 20, 64 << 20
	growth := min(addresses, most/bytesPerAddress) * bytesPerAddress
	if growth < least {
		return nil
	}
	heap := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(heap)
	if goal, limit := heap[0].Value.Uint64(), heap[1].Value.Uint64(); goal >= uint64(growth) || limit < 8*uint64(growth) {
		return nil
	}
	return make([]byte, growth)
}
