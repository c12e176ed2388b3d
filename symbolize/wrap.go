package symbolize

import (
	"context"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/parallel"
)

// Shift returns a resolver for r's module loaded bias bytes above its
// link-time address: it asks r about addr-bias and adds bias to each known
// Entry. The arithmetic wraps, so a module loaded lower has a huge bias.
func Shift(r Resolver, bias uint64) Resolver {
	return newMapper(r, bias, func(frames []Frame) {
		for i := range frames {
			if frames[i].Entry != 0 {
				frames[i].Entry += bias
			}
		}
	})
}

// MapFrames returns a resolver that answers as r does, after edit has changed
// the frames of each answer in place. It forwards all the optional interfaces.
// Calls to edit may be concurrent, and it must not keep frames.
func MapFrames(r Resolver, edit func(frames []Frame)) Resolver { return newMapper(r, 0, edit) }

type mapper struct {
	budget.Holder
	r    Resolver
	bias uint64
	edit func([]Frame)
}

func newMapper(r Resolver, bias uint64, edit func([]Frame)) Resolver {
	return &mapper{Holder: budget.Hold(budget.Of(r)), r: r, bias: bias, edit: edit}
}

func (m *mapper) Resolve(dst []Frame, addr uint64) ([]Frame, error) {
	frames, err := m.r.Resolve(dst, addr-m.bias)
	if err != nil {
		return dst, err
	}
	m.edit(frames[len(dst):])
	return frames, nil
}

func (m *mapper) ResolveBatch(ctx context.Context, addrs []uint64) ([]Result, error) {
	moved := make([]uint64, len(addrs))
	for i, addr := range addrs {
		moved[i] = addr - m.bias
	}
	results, err := Batch(ctx, m.r, moved) // wrapping may have spoilt the order
	if err != nil {
		return nil, err
	}
	// Neighbours share functions, so in runs two workers seldom edit the same one.
	const run = 128
	err = parallel.Do(ctx, (len(results)+run-1)/run, func() func(int) {
		return func(job int) {
			for _, r := range results[job*run : min((job+1)*run, len(results))] {
				if r.Err == nil {
					m.edit(r.Frames)
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Observe returns a resolver that answers as r does and reports each lookup
// to see, with the frames that r appended or its error. Around a link of a
// [Chain], it shows the misses and damage that the chain falls through.
//
// Calls to see may be concurrent, and it must not keep or change frames.
func Observe(r Resolver, see func(addr uint64, frames []Frame, err error)) Resolver {
	return &observer{r: r, see: see}
}

type observer struct {
	r   Resolver
	see func(addr uint64, frames []Frame, err error)
}

func (o *observer) Resolve(dst []Frame, addr uint64) ([]Frame, error) {
	frames, err := o.r.Resolve(dst, addr)
	if err != nil {
		o.see(addr, nil, err)
		return dst, err
	}
	o.see(addr, frames[len(dst):], nil)
	return frames, nil
}

func (o *observer) ResolveBatch(ctx context.Context, addrs []uint64) ([]Result, error) {
	results, err := resolveSorted(ctx, o.r, addrs)
	for i, r := range results {
		o.see(addrs[i], r.Frames, r.Err)
	}
	return results, err
}
