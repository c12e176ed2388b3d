package symbolize

// A MemoryReporter is a [Resolver] that knows how much memory it holds.
type MemoryReporter interface {
	Resolver

	// Memory returns about how many bytes of heap would be freed if the
	// resolver were dropped. That grows as lookups decode more. It is cheap,
	// and decodes nothing.
	Memory() int64
}

// Memory returns what r reports, or 0 if it is no [MemoryReporter]. A wrapper
// forwards the report by calling this on the resolver inside.
func Memory(r Resolver) int64 {
	if reporter, ok := r.(MemoryReporter); ok {
		return reporter.Memory()
	}
	return 0
}

func (c links) Memory() (total int64) {
	for _, link := range c {
		total += Memory(link)
	}
	return total
}

func (m *mapper) Memory() int64   { return Memory(m.r) }
func (o *observer) Memory() int64 { return Memory(o.r) }
