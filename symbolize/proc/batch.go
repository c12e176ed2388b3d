package proc

import (
	"context"
	"slices"

	"github.com/symkit/symkit/internal/parallel"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/store"
)

// ResolveBatch implements [symbolize.BatchResolver]. Each file gets its
// addresses as one batch.
func (s *Space) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	return s.present(ctx).ResolveBatch(ctx, addrs)
}

// ResolveBatch is like [Space.ResolveBatch].
func (n Snapshot) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	s, v := n.space, n.open()
	var jit symbolize.Resolver
	if n.hasJIT() {
		jit = s.jitUnder(ctx)
	}
	results := make([]symbolize.Result, len(addrs))
	var work batch
	for i, addr := range addrs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		switch r, err := n.locate(v, addr); {
		case err != nil:
			results[i].Err = err
		case r != nil && r.file != nil:
			work.add(r.file, i, r.positionOf(addr))
		default:
			results[i].Frames, results[i].Err = s.fallBack(jit, nil, v, r, addr, nil)
		}
	}
	// Repeats of a link-time address share frames, which each need their own Entry.
	work.unshare = true
	err := work.run(ctx, func(i int, linked uint64, r symbolize.Result) {
		if r.Err == nil {
			shiftEntries(r.Frames, addrs[i]-linked)
		} else {
			r.Frames, r.Err = s.fallBack(jit, nil, v, v.locate(addrs[i]), addrs[i], r.Err)
		}
		results[i] = r
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// A batch sorts positions by their file.
type batch struct {
	groups  []*group
	byFile  map[*file]*group
	unshare bool
}

type group struct {
	file      *file
	places    []int // in the caller's input
	positions []position
}

func (b *batch) add(f *file, place int, at position) {
	g := b.byFile[f]
	if g == nil {
		if b.byFile == nil {
			b.byFile = map[*file]*group{}
		}
		g = &group{file: f}
		b.byFile[f], b.groups = g, append(b.groups, g)
	}
	g.places, g.positions = append(g.places, place), append(g.positions, at)
}

// A report takes the result for one place, with the address that was looked up.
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
	linked, relative := lookups{r: found.module}, lookups{r: found.relative}
	for i, place := range g.places {
		if ctx.Err() != nil {
			return
		}
		switch addr, isRelative, err := found.convert(g.positions[i]); {
		case err != nil:
			done(place, 0, symbolize.Result{Err: err})
		case isRelative:
			relative.add(place, addr)
		default:
			linked.add(place, addr)
		}
	}
	linked.run(ctx, unshare, done)
	relative.run(ctx, unshare, done)
}

// lookups are the addresses of one kind in one file.
type lookups struct {
	r         symbolize.Resolver
	places    []int
	addrs     []uint64
	mayRepeat bool
}

func (l *lookups) add(place int, addr uint64) {
	l.mayRepeat = l.mayRepeat || len(l.addrs) > 0 && l.addrs[len(l.addrs)-1] >= addr
	l.places, l.addrs = append(l.places, place), append(l.addrs, addr)
}

func (l *lookups) run(ctx context.Context, unshare bool, done report) {
	results, err := symbolize.Batch(ctx, l.r, l.addrs)
	for i, place := range l.places {
		if ctx.Err() != nil {
			return
		}
		r := symbolize.Result{Err: err}
		if err == nil {
			r = results[i]
		}
		if unshare && l.mayRepeat {
			r.Frames = slices.Clone(r.Frames)
		}
		done(place, l.addrs[i], r)
	}
}
