package symbolize

// A ProblemReporter is a [Resolver] that answers in spite of faults in its
// input, and can tell of them. A wrapper forwards it by calling [Problems] on
// the resolver inside.
type ProblemReporter interface {
	Resolver

	// Problems returns the faults that lookups have met so far, also those that
	// cost only a name or a line and so failed none. It may read more to tell.
	Problems() []error
}

// Problems returns what r reports, or nil if it is no [ProblemReporter].
func Problems(r Resolver) []error {
	if reporter, ok := r.(ProblemReporter); ok {
		return reporter.Problems()
	}
	return nil
}

func (c links) Problems() (all []error) {
	for _, link := range c {
		all = append(all, Problems(link)...)
	}
	return all
}

func (m *mapper) Problems() []error   { return Problems(m.r) }
func (o *observer) Problems() []error { return Problems(o.r) }
