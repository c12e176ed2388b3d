package gsym

import (
	"cmp"
	"context"
	"fmt"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/symbolize"
)

// An outliner turns flat ranges back into functions with rows and trees of
// inlined calls. It is one worker's scratch, reused for each stretch.
type outliner struct {
	index        *index
	names, paths glossary
	functions    []outline
	rows         []row
	nodes        []node
	spans        []span
	problems     []error

	open []uint32 // the nodes of the last range, from the root inwards
	text []byte   // for encoding

	work     int64 // since the last charge
	borrowed int64
}

// An outline is a function whose strings are places in the glossaries.
type outline struct {
	start, entry        uint64
	size                uint32
	root                uint32
	firstRow, firstSpan int
}

// A node is a function or a call inlined into it. Its links are places in the
// outliner's slices, where 0 is none.
type node struct {
	name                 uint32
	from                 position
	firstSpan, lastSpan  uint32
	lastInner, neighbour uint32 // the list of inner calls runs backwards
}

// A span is one of a node's ranges, as offsets into the function.
type span struct{ start, end, next uint32 }

// outline takes the functions that start from start up to end, and returns
// where the next one does. A function is a run of ranges without a gap whose
// outermost frames have the same name and entry.
func (o *outliner) outline(ctx context.Context, r symbolize.Resolver, start, end uint64) (following uint64, err error) {
	o.names.reset()
	o.paths.reset()
	o.functions, o.rows, o.problems = o.functions[:0], o.rows[:0], o.problems[:0]
	o.nodes, o.spans = append(o.nodes[:0], node{}), append(o.spans[:0], span{})

	var (
		name    string
		entry   uint64
		ours    bool                    // whether the function started in this stretch
		inside  bool                    // whether the last range had frames
		reached = start - min(start, 1) // the address before tells whether a function goes on
	)
	for r := range symbolize.Ranges(r, reached, noAddr) {
		if r.Start < reached || r.Start >= r.End {
			return noAddr, fmt.Errorf("the resolver lists %#x to %#x, which is empty or out of order", r.Start, r.End)
		}
		if r.Err != nil && !symbolize.IsPermanent(r.Err) {
			return noAddr, r.Err
		}
		o.work += 4
		for i := range r.Frames { // a resolver may have searched a long name for its end
			o.work += 4 + int64(len(r.Frames[i].Function)/256)
		}
		if o.work+(o.names.hashed+o.paths.hashed)/16 > 4096 {
			if err := cmp.Or(context.Cause(ctx), o.charge()); err != nil {
				return noAddr, err
			}
		}
		var outer *symbolize.Frame
		if r.Err == nil && len(r.Frames) > 0 && r.Frames[0].Source != symbolize.BoundsSource {
			outer = &r.Frames[len(r.Frames)-1]
		}
		goesOn := inside && outer != nil && r.Start == reached && outer.Entry == entry && outer.Function == name
		reached, inside = r.End, outer != nil
		if !goesOn {
			if r.Start >= end || ctx.Err() != nil {
				return r.Start, nil
			}
			ours = r.Start >= start
			if inside {
				name, entry = outer.Function, outer.Entry
			}
			if ours && inside {
				o.begin(r.Start, outer)
			}
		}
		switch {
		case !ours && r.End >= end: // the rest of the function is for the stretch that has its start
			return r.End, nil
		case !ours:
		case inside:
			o.add(r.Start, r.End, r.Frames)
		case r.Err != nil:
			o.report(r.Err)
		}
	}
	return noAddr, nil
}

func (o *outliner) charge() error {
	// A slice that grows is there twice for a moment.
	size := 2 * int64(meter.Slice(o.functions)+meter.Slice(o.rows)+meter.Slice(o.nodes)+meter.Slice(o.spans)+
		meter.MapEntry*(len(o.names.texts)+len(o.paths.texts)))
	work, more := o.work+(o.names.hashed+o.paths.hashed)/16, max(size-o.borrowed, 0)
	o.work, o.names.hashed, o.paths.hashed = 0, 0, 0
	o.borrowed += more
	return o.index.charge(work, more)
}

func (o *outliner) report(problem error) {
	if len(o.problems) < problems.Max {
		o.problems = append(o.problems, problem)
	}
}
