package proc

import (
	"context"

	"github.com/symkit/symkit/internal/parallel"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/store"
)

// ResolveBatch implements [symbolize.BatchResolver]. Each file gets its
// addresses as one batch.
func (s *Space) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	v := s.fresh(ctx)
	jit := s.jitUnder(ctx)
	results := make([]symbolize.Result, len(addrs))
	var work batch
	for i, addr := range addrs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if r := v.find(addr); r != nil && r.file != nil {
			work.add(r.file, i, r.offsetOf(addr))
		} else {
			results[i].Frames, results[i].Err = s.fallBack(jit, nil, v, r, addr, nil)
		}
	}
	// Repeats of a link-time address share frames, which each need their own Entry.
	work.unshare = true
	err := work.run(ctx, func(i int, linked uint64, r symbolize.Result) {
		if r.Err == nil {
			shiftEntries(r.Frames, addrs[i]-linked)
		} else {
			r.Frames, r.Err = s.fallBack(jit, nil, v, v.find(addrs[i]), addrs[i], r.Err)
		}
		results[i] = r
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// A batch sorts file offsets by their file.
type batch struct {
	groups  []*group
	byFile  map[*file]*group
	unshare bool
}

type group struct {
	file    *file
	places  []int // in the caller's input
	offsets []uint64
}

func (b *batch) add(f *file, place int, offset uint64) {
	g := b.byFile[f]
	if g == nil {
		if b.byFile == nil {
			b.byFile = map[*file]*group{}
		}
		g = &group{file: f}
		b.byFile[f], b.groups = g, append(b.groups, g)
	}
	g.places, g.offsets = append(g.places, place), append(g.offsets, offset)
}

// A report takes the result for one place, with its link-time address.
type report func(place int, linked uint64, r symbolize.Result)

// run works on several files at once, since opening one keeps few cores busy.
func (b *batch) run(ctx context.Context, done report) error {
	err := parallel.Do(ctx, len(b.groups), func() func(int) {
		return func(i int) { b.groups[i].run(ctx, b.unshare, done) }
	})
	if err != nil {
		return err
	}
	return ctx.Err()
}

func (g *group) run(ctx context.Context, unshare bool, done report) {
	found := *g.file.identify()
	if found.err == nil {
		found.module = symbolize.WithContext(ctx, found.module).(*store.Module)
	}
	places, addrs := g.places[:0], g.offsets[:0]
	rising := true
	for i, place := range g.places {
		if ctx.Err() != nil {
			return
		}
		linked, err := found.addrOfOffset(g.offsets[i])
		if err != nil {
			done(place, 0, symbolize.Result{Err: err})
			continue
		}
		rising = rising && (len(addrs) == 0 || addrs[len(addrs)-1] < linked)
		places, addrs = append(places, place), append(addrs, linked)
	}
	if len(addrs) == 0 {
		return
	}
	results, err := symbolize.Batch(ctx, found.module, addrs)
	for i, place := range places {
		if ctx.Err() != nil {
			return
		}
		r := symbolize.Result{Err: err}
		if err == nil {
			r = results[i]
		}
		if unshare && !rising {
			r.Frames = append([]symbolize.Frame(nil), r.Frames...)
		}
		done(place, addrs[i], r)
	}
}
