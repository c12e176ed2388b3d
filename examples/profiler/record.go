package main

import (
	"fmt"
	"time"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize/proc"
)

// A recorder counts stacks in a profile that has no names yet.
type recorder struct {
	space     *proc.Space
	profile   *profile.Profile
	locations map[uint64]*profile.Location
	samples   map[string]*profile.Sample
}

func newRecorder(space *proc.Space, period time.Duration) *recorder {
	cpu := &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}
	return &recorder{
		space: space,
		profile: &profile.Profile{
			SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, cpu},
			PeriodType: cpu, Period: period.Nanoseconds(), TimeNanos: time.Now().UnixNano(),
		},
		locations: map[uint64]*profile.Location{},
		samples:   map[string]*profile.Sample{},
	}
}

// add takes the interrupted address, and then return addresses.
func (r *recorder) add(stack []uint64) {
	key := fmt.Sprint(stack)
	s := r.samples[key]
	if s == nil {
		s = &profile.Sample{Value: make([]int64, 2)}
		for i, addr := range stack {
			if i > 0 {
				addr-- // into the call, since what follows may be another line or function
			}
			s.Location = append(s.Location, r.location(addr))
		}
		r.samples[key], r.profile.Sample = s, append(r.profile.Sample, s)
	}
	s.Value[0]++
	s.Value[1] += r.profile.Period
}

func (r *recorder) location(addr uint64) *profile.Location {
	l := r.locations[addr]
	if l == nil {
		// A lookup now finds new libraries and opens their files, which then
		// still answer once the process has gone.
		r.space.Resolve(nil, addr)
		l = &profile.Location{ID: uint64(len(r.locations) + 1), Address: addr}
		r.locations[addr], r.profile.Location = l, append(r.profile.Location, l)
	}
	return l
}

// finish adds the mappings. With their build IDs, what has no name here can
// get one later from "symbolize pprof".
func (r *recorder) finish() *profile.Profile {
	p := r.profile
	p.DurationNanos = time.Now().UnixNano() - p.TimeNanos
	for _, m := range r.space.Mappings() {
		if !m.Executable {
			continue
		}
		mapping := &profile.Mapping{ID: uint64(len(p.Mapping) + 1), Start: m.Start, Limit: m.End, Offset: m.Offset, File: m.Path, BuildID: m.BuildID}
		p.Mapping = append(p.Mapping, mapping)
		for _, l := range p.Location {
			if m.Start <= l.Address && l.Address < m.End {
				l.Mapping = mapping
			}
		}
	}
	return p
}
