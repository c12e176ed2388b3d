//go:build linux

package main

import "fmt"

const stackSize, profileSize = 30, 1000

// The measures, in the order of the table.
const (
	first = iota
	stack
	sparse
	loop
	profile
	batch
	warm
	memory
	held
	measures
)

var (
	measureNames = [measures]string{"First", "Stack", "Sparse", "Loop", "Profile", "Batch", "Warm", "Memory", "Held"}
	measureUnits = [measures]string{"ms", "ms", "ms", "ms", "ms", "ms", "ns", "MB", "MB"}
)

func (r *race) compareLibraries(inputs []input) error {
	p, err := r.buildPeer()
	if err != nil {
		return err
	}
	fmt.Fprintf(r.out, "Each cell has symkit's figure, that of %s, and how many times symkit is ahead. Medians of %d paired runs.\n\n", p.version, r.runs)
	r.printHeading(append([]string{"File"}, measureNames[:]...)...)
	for _, in := range inputs {
		addrs, err := drawEvenly(in.path, r.count)
		if err != nil {
			return err
		}
		var all [measures]series
		for run := range r.runs {
			if err := r.runSizes(p, in.path, addrs, run, &all); err != nil {
				return err
			}
		}
		cells := []string{in.label}
		for i, s := range all {
			cells = append(cells, fmt.Sprintf("%s / %s %s (%s×)", figure(median(s.ours)), figure(median(s.theirs)), measureUnits[i], figure(s.ratio())))
		}
		r.printRow(cells...)
	}
	return nil
}

// runSizes adds one run of each size of work to all.
func (r *race) runSizes(p peer, path string, addrs []uint64, run int, all *[measures]series) error {
	var heats [3]heat
	for i, count := range []int{stackSize, profileSize, len(addrs)} {
		h, err := r.runHeat(p, "warm", path, window(addrs, len(heats)*run+i, count))
		if err != nil {
			return err
		}
		all[first].add(millis(h.loop.First), millis(h.theirs.First))
		all[stack+i].add(millis(h.loop.All), millis(h.theirs.All))
		heats[i] = h
	}
	some, many := heats[1], heats[2]
	all[profile].add(millis(some.batch.All), millis(some.theirs.All))
	all[held].add(some.batch.HeldMB, some.theirs.peakMB)
	all[batch].add(millis(many.batch.All), millis(many.theirs.All))
	all[warm].add(float64(many.loop.Pass)/float64(len(addrs)), float64(many.theirs.Pass)/float64(len(addrs)))
	all[memory].add(many.loop.peakMB, many.theirs.peakMB)
	return nil
}
