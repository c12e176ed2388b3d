//go:build linux

package main

import (
	"fmt"
	"os"
	"strconv"
)

// A sweep is the times, opening included, for ever more addresses of one kind.
type sweep struct {
	listed bool // the caller gave the addresses
	points []point
}

type point struct {
	count       int
	loop, batch series // in milliseconds
}

// A panel is the sweeps of one file.
type panel struct {
	label  string
	sweeps []sweep
}

// powersOfTen returns 1, 10, 100 and so on up to most.
func powersOfTen(most int) (counts []int) {
	for count := 1; count <= most; count *= 10 {
		counts = append(counts, count)
	}
	return counts
}

func (r *race) compareCounts(inputs []input) error {
	p, err := r.buildPeer()
	if err != nil {
		return err
	}
	fmt.Fprintf(r.out, "Milliseconds by the number of addresses, and how many times symkit is ahead of %s. Medians of %d paired runs.\n\n", p.version, r.runs)
	heading := []string{"File, addresses, way"}
	for _, count := range powersOfTen(r.most) {
		heading = append(heading, withCommas(count))
	}
	r.printHeading(heading...)
	var panels []panel
	for _, in := range inputs {
		even, err := drawEvenly(in.path, max(r.most, r.count))
		if err != nil {
			return err
		}
		file := panel{label: in.label}
		for i, addrs := range [][]uint64{even, in.listed} {
			if len(addrs) == 0 {
				continue
			}
			s := sweep{listed: i > 0}
			if s.points, err = r.runCounts(p, in.path, addrs); err != nil {
				return err
			}
			r.printSweep(in.label, s, len(heading))
			file.sweeps = append(file.sweeps, s)
		}
		panels = append(panels, file)
	}
	if r.chart == "" {
		return nil
	}
	return os.WriteFile(r.chart, drawChart(panels, p.version), 0o666)
}

// runCounts stops where addrs end, since going round again would add only warm lookups.
func (r *race) runCounts(p peer, path string, addrs []uint64) (points []point, err error) {
	for _, count := range powersOfTen(min(r.most, len(addrs))) {
		at := point{count: count}
		for run := range r.runs {
			h, err := r.runHeat(p, "cold", path, window(addrs, len(points)*r.runs+run, count))
			if err != nil {
				return nil, err
			}
			at.loop.add(millis(h.loop.All), millis(h.theirs.All))
			at.batch.add(millis(h.batch.All), millis(h.theirs.All))
		}
		points = append(points, at)
	}
	return points, nil
}

// ways are the lines of a sweep, in the table and the chart.
var ways = [...]struct {
	name, color string
	time        func(point) float64
	ratio       func(point) float64 // nil for the peer
}{
	{"gimli", "#e8890c", func(p point) float64 { return median(p.loop.theirs) }, nil},
	{"Resolve on one core", "#3572a5", func(p point) float64 { return median(p.loop.ours) }, func(p point) float64 { return p.loop.ratio() }},
	{"Batch", "#1b9e77", func(p point) float64 { return median(p.batch.ours) }, func(p point) float64 { return p.batch.ratio() }},
}

func (r *race) printSweep(label string, s sweep, columns int) {
	kind := "even"
	if s.listed {
		kind = "listed"
	}
	for _, way := range ways {
		cells := make([]string, columns)
		cells[0] = fmt.Sprintf("%s, %s, %s", label, kind, way.name)
		for i, p := range s.points {
			cells[1+i] = figure(way.time(p))
			if way.ratio != nil {
				cells[1+i] += fmt.Sprintf(" (%s×)", figure(way.ratio(p)))
			}
		}
		r.printRow(cells...)
	}
}

func withCommas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}
