package dwarfidx

import (
	"context"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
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
	results := slab.Fresh[symbolize.Result](len(addrs))
	jobs, room := x.planBatch(ctx, addrs), budget.NewAllowance(x.account)
	err := parallel.Do(ctx, len(jobs), func() func(int) {
		var out slab.Slab[symbolize.Frame]
		return func(job int) {
			w := work{ctx: ctx, readsOn: true}
			defer w.release()
			defer out.Flush()
			for ctx.Err() == nil {
				part, ok := jobs[job].take()
				if !ok {
					return
				}
				x.resolvePart(&w, &out, room, addrs[part.first:part.end], results[part.first:part.end])
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (x *Index) resolvePart(w *work, out *slab.Slab[symbolize.Frame], room *budget.Allowance, addrs []uint64, results []symbolize.Result) {
	var s codeSpan
	for i, addr := range addrs {
		addr |= x.modeBit
		if s.tree == nil || addr > s.Last {
			err := w.ctx.Err()
			if err != nil {
				return
			}
			if s, err = x.locate(w, addr); err != nil {
				results[i].Err, s.tree = err, nil
				continue
			}
		}
		frames, err := x.appendFrames(w, out.Scratch(), &s, addr)
		if err == nil {
			err = room.Take(len(frames) - len(out.Scratch()))
		}
		if err != nil {
			results[i].Err = err
			continue
		}
		out.Add(&results[i].Frames, frames)
	}
}

// A batchPart is a run of a batch's addresses within one unit.
type batchPart struct{ first, end int }

// A batchJob is all the parts of some units. Several workers can share it.
type batchJob struct {
	parts []batchPart
	taken atomic.Int64
}

func (j *batchJob) take() (batchPart, bool) {
	if n := j.taken.Add(1); n <= int64(len(j.parts)) {
		return j.parts[n-1], true
	}
	return batchPart{}, false
}

const (
	// maxPart lets workers share a huge unit, and notice the end of their context.
	maxPart = 512
	// minJob keeps small units together, since one read fetches many of them.
	minJob = 256
)

// planBatch lists each job once, and then the large ones again for workers with
// nothing else to do. Joining sooner, they would wait for the unit to be loaded.
func (x *Index) planBatch(ctx context.Context, addrs []uint64) []*batchJob {
	parts, unitOffsets := x.partsByUnit(ctx, addrs)
	order := radix.Order(unitOffsets)
	sorted := make([]batchPart, len(parts))
	var jobs, again []*batchJob
	first, size, least := 0, 0, min(minJob, len(addrs)/(16*parallel.Workers()))
	for i, place := range order {
		sorted[i] = parts[place]
		size += sorted[i].end - sorted[i].first
		if i+1 == len(order) || size >= least && unitOffsets[order[i+1]] != unitOffsets[place] {
			job := &batchJob{parts: sorted[first : i+1]}
			jobs = append(jobs, job)
			for range min(size/maxPart, parallel.Workers()-1) {
				again = append(again, job)
			}
			first, size = i+1, 0
		}
	}
	return append(jobs, again...)
}

func (x *Index) partsByUnit(ctx context.Context, addrs []uint64) (parts []batchPart, unitOffsets []uint64) {
	w := work{ctx: ctx}
	defer w.release()
	c, err := x.coverage(&w, false)
	if err == nil && len(c.units) == 0 {
		c, err = x.coverage(&w, true)
	}
	if err != nil {
		c = new(coverage) // each lookup will report it
	}
	for i := 0; i < len(addrs); {
		// What no unit claims comes first, since the search for it is one long job.
		span, offset := rangetab.Everything, uint64(0)
		if place := c.table.Narrow(addrs[i], &span); place != rangetab.None {
			offset = 1 + c.units[place].offset
		}
		part := batchPart{first: i}
		for i++; i < len(addrs) && addrs[i] <= span.Last && i-part.first < maxPart; {
			i++
		}
		part.end = i
		parts, unitOffsets = append(parts, part), append(unitOffsets, offset)
	}
	return parts, unitOffsets
}
