package objfile

import (
	"context"
	"iter"
	"slices"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/format/inflate"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// checkedDWARF answers from an index until a section that it was decoded from
// turns out to have a wrong checksum.
type checkedDWARF struct {
	ctx      context.Context
	index    *dwarfidx.Index
	inflated *inflate.Group
}

func (d *checkedDWARF) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	frames, err := d.index.Resolve(dst, addr)
	if taint := d.inflated.Taint(); taint != nil {
		return dst, taint
	}
	return frames, err
}

func (d *checkedDWARF) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	results, err := d.index.ResolveBatch(ctx, addrs)
	if taint := d.inflated.Taint(); taint != nil {
		for i := range results {
			results[i] = symbolize.Result{Err: taint}
		}
	}
	return results, err
}

// ResolveRanges uses only verified bytes, since a listing is there to be stored.
func (d *checkedDWARF) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		if err := d.inflated.Verify(d.ctx); err != nil {
			yield(symbolize.Range{Start: start, End: end, Result: symbolize.Result{Err: err}})
			return
		}
		d.index.ResolveRanges(start, end)(yield)
	}
}

func (d *checkedDWARF) WithContext(ctx context.Context) symbolize.Resolver {
	return &checkedDWARF{ctx: ctx, index: d.index.WithContext(ctx).(*dwarfidx.Index), inflated: d.inflated}
}

func (d *checkedDWARF) Memory() int64 { return d.index.Memory() }

func (d *checkedDWARF) Problems() []error {
	found := d.index.Problems()
	if taint := d.inflated.Taint(); taint != nil && !slices.Contains(found, taint) {
		found = append(found, taint)
	}
	return found
}

// survey reads the start of each unit, and the last byte of each section, which
// checks a compressed one whole.
func (f *File) survey(d *checkedDWARF) []error {
	_, err := f.supplementFile(f.ctx)
	failures := []error{err, d.index.Survey()}
	failures = append(failures, d.Problems()...)
	sections, _ := f.dwarfImage(f.ctx).sections() // which opening the index has read
	for _, name := range lookupSections {
		s := section.New(name, sections[name])
		w := section.Window{Context: f.ctx}
		_, err := w.Read(s, max(s.Size, 1)-1, min(s.Size, 1), 0)
		failures = append(failures, err)
	}
	return failures
}
