package demangle

import (
	"context"
	"errors"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// table gives sample n at address n, inlined into main.
type table []sample

func (all table) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if addr >= uint64(len(all)) {
		return dst, symbolize.ErrNotFound
	}
	return append(dst, symbolize.Frame{Function: all[addr].mangled, Inlined: true}, symbolize.Frame{Function: "main"}), nil
}

func TestWrap(t *testing.T) {
	all := table(samples(t))
	r := New(Full).Wrap(all)
	var hits []uint64
	for i := range all {
		hits = append(hits, uint64(i))
	}
	resolvertest.Check(t, r, hits, []uint64{1 << 40})
	resolvertest.CheckNoAllocs(t, r, hits)

	frames, err := r.Resolve([]symbolize.Frame{{Function: "_Z4keepv"}}, 0)
	if err != nil || len(frames) != 3 || frames[0].Function != "_Z4keepv" || frames[1].Function != all[0].full {
		t.Errorf("got %+v, %v; want only the appended frames demangled", frames, err)
	}
}

type failingBatches struct {
	table
	err error
}

func (f failingBatches) ResolveBatch(context.Context, []uint64) ([]symbolize.Result, error) {
	return nil, f.err
}

func TestWrapForwardsBatches(t *testing.T) {
	inner := failingBatches{err: errors.New("asked for a batch")}
	if _, err := symbolize.Batch(t.Context(), New(Full).Wrap(inner), []uint64{1, 2}); err != inner.err {
		t.Errorf("got error %v, want %v", err, inner.err)
	}
}
