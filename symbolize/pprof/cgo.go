package pprof

import (
	"github.com/google/pprof/profile"
)

// restoreCLeaves gives the samples that Go's runtime took in C code their interrupted
// address. The runtime subtracts 1, which on a function's first instruction leads to
// padding or to the function before.
func restoreCLeaves(p *profile.Profile) (undo func()) {
	if p.PeriodType == nil || p.PeriodType.Type != "cpu" {
		return func() {}
	}
	isCaller, taken := map[*profile.Location]bool{}, map[uint64]bool{}
	var samples []*profile.Sample
	for _, s := range p.Sample {
		for i, l := range s.Location {
			switch {
			case !isCOfGo(l):
			case i == 0:
				samples = append(samples, s)
			default:
				isCaller[l] = true
			}
		}
	}
	if len(samples) == 0 {
		return func() {}
	}
	for _, l := range p.Location {
		taken[l.ID] = true
	}

	// The new locations lack the mark, so that a second pass leaves them alone.
	locations, leaves := p.Location, make([]*profile.Location, len(samples))
	exact := map[*profile.Location]*profile.Location{}
	for i, s := range samples {
		l := s.Location[0]
		if exact[l] == nil {
			exact[l] = &profile.Location{ID: l.ID, Mapping: l.Mapping, Address: l.Address + 1}
		}
		leaves[i], s.Location[0] = l, exact[l]
	}
	p.Location = nil
	id := uint64(1)
	for _, l := range locations {
		if exact[l] == nil || isCaller[l] {
			p.Location = append(p.Location, l)
		}
		if exact[l] == nil {
			continue
		}
		if isCaller[l] { // a return address can be interrupted too
			for taken[id] {
				id++
			}
			exact[l].ID, taken[id] = id, true
		}
		p.Location = append(p.Location, exact[l])
	}
	return func() {
		p.Location = locations
		for i, s := range samples {
			s.Location[0] = leaves[i]
		}
	}
}

// isCOfGo recognizes the one empty line that the runtime writes for code it does not know.
func isCOfGo(l *profile.Location) bool {
	if len(l.Line) != 1 || l.Line[0].Function == nil || l.Line[0].Line != 0 {
		return false
	}
	f := l.Line[0].Function
	return f.Name == "" && f.SystemName == "" && f.Filename == ""
}
