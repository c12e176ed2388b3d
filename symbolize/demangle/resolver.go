package demangle

import (
	"context"
	"iter"

	"github.com/symkit/symkit/internal/parallel"
	"github.com/symkit/symkit/symbolize"
)

// Wrap returns a resolver that answers as r does, with each Function passed
// through [Demangler.Name]. Batches reach r whole, and are demangled on all
// cores. The other optional interfaces are forwarded too.
func (d *Demangler) Wrap(r symbolize.Resolver) symbolize.Resolver {
	return &resolver{inner: r, names: d}
}

type resolver struct {
	inner symbolize.Resolver
	names *Demangler
}

func (r *resolver) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	frames, err := r.inner.Resolve(dst, addr)
	if err != nil {
		return dst, err
	}
	r.rename(frames[len(dst):])
	return frames, nil
}

func (r *resolver) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	results, err := symbolize.Batch(ctx, r.inner, addrs)
	if err != nil {
		return nil, err
	}
	// Neighbours share names, so in runs two workers seldom demangle the same one.
	const run = 128
	err = parallel.Do(ctx, (len(results)+run-1)/run, func() func(int) {
		return func(job int) {
			for _, result := range results[job*run : min((job+1)*run, len(results))] {
				r.rename(result.Frames)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (r *resolver) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		for listed := range symbolize.Ranges(r.inner, start, end) {
			if r.rename(listed.Frames); !yield(listed) {
				return
			}
		}
	}
}

// Memory leaves out the demangled names, which the Demangler's users share.
func (r *resolver) Memory() int64 { return symbolize.Memory(r.inner) }

func (r *resolver) rename(frames []symbolize.Frame) {
	for i := range frames {
		frames[i].Function = r.names.Name(frames[i].Function)
	}
}

func (r *resolver) Problems() []error { return symbolize.Problems(r.inner) }

func (r *resolver) WithContext(ctx context.Context) symbolize.Resolver {
	return r.names.Wrap(symbolize.WithContext(ctx, r.inner))
}
