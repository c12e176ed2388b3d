package dwarfidx

import (
	"context"

	"github.com/symkit/symkit/internal/parallel"
	"github.com/symkit/symkit/internal/radix"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/slab"
	"github.com/symkit/symkit/symbolize"
)

// ResolveBatch implements [symbolize.BatchResolver].
//
// It takes the addresses unit by unit, so that a unit's bytes are read once
// for all its functions, and in the order of the file, so that one worker can
// decode while another decompresses what comes next.
func (x *Index) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	results := make([]symbolize.Result, len(addrs))
	jobs := x.planBatch(addrs)
	err := parallel.Do(ctx, len(jobs), func() func(int) {
		var out slab.Slab[symbolize.Frame]
		return func(job int) {
			w := work{wholeUnits: true}
			defer w.release()
			defer out.Flush()
			for _, part := range jobs[job] {
				var s site
				for i := part.first; i < part.end; i++ {
					if s.body == nil || addrs[i] > s.Last {
						var err error
						if s, err = x.locate(&w, addrs[i]); err != nil {
							results[i].Err, s.body = err, nil
							continue
						}
					}
					if frames, err := x.appendFrames(&w, out.Scratch(), &s, addrs[i]); err != nil {
						results[i].Err = err
					} else {
						out.Add(&results[i].Frames, frames)
					}
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// A batchPart is a run of a batch's addresses within one unit.
type batchPart struct{ first, end int }

const (
	// maxJob lets workers share a huge unit, and notice the end of their context.
	maxJob = 2048
	// minJob keeps small units together, since one read fetches many of them.
	minJob = 256
)

func (x *Index) planBatch(addrs []uint64) (jobs [][]batchPart) {
	var w work
	defer w.release()
	c, err := x.coverage(&w, false)
	if err == nil && len(c.units) == 0 {
		c, err = x.coverage(&w, true)
	}
	if err != nil {
		c = new(coverage) // each lookup will report it
	}
	var parts []batchPart
	var unitOffsets []uint64
	for i := 0; i < len(addrs); {
		// What no unit claims comes first, since the search for it is one long job.
		span, offset := rangetab.Everything, uint64(0)
		if place := c.table.Narrow(addrs[i], &span); place != rangetab.None {
			offset = 1 + c.units[place].offset
		}
		part := batchPart{first: i}
		for i++; i < len(addrs) && addrs[i] <= span.Last && i-part.first < maxJob; {
			i++
		}
		part.end = i
		parts, unitOffsets = append(parts, part), append(unitOffsets, offset)
	}
	order := radix.Order(unitOffsets)
	sorted := make([]batchPart, len(parts))
	first, size, least := 0, 0, min(minJob, len(addrs)/(16*parallel.Workers()))
	for i, place := range order {
		sorted[i] = parts[place]
		size += sorted[i].end - sorted[i].first
		if i+1 == len(order) || size >= maxJob || size >= least && unitOffsets[order[i+1]] != unitOffsets[place] {
			jobs = append(jobs, sorted[first:i+1])
			first, size = i+1, 0
		}
	}
	return jobs
}
