package objfile

import (
	"context"
	"iter"
	"slices"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/inflate"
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
	return &checkedDWARF{ctx: ctx, index: under(ctx, d.index), inflated: d.inflated}
}

func (d *checkedDWARF) Memory() int64 { return d.index.Memory() }

func (d *checkedDWARF) Problems() []error {
	found := d.index.Problems()
	if taint := d.inflated.Taint(); taint != nil && !slices.Contains(found, taint) {
		found = append(found, taint)
	}
	return found
}

// lookupSections are the sections that lookups read.
var lookupSections = []string{
	".debug_info", ".debug_abbrev", ".debug_line", ".debug_aranges", ".debug_ranges", ".debug_rnglists",
	".debug_str", ".debug_line_str", ".debug_str_offsets", ".debug_addr",
}

// verify reads the last byte of each section, which checks a compressed one whole.
func verify(ctx context.Context, sections dwarfidx.Sections) (failures []error) {
	for _, name := range lookupSections {
		s := section.New(name, sections[name])
		w := section.Window{Context: ctx}
		if _, err := w.Read(s, max(s.Size, 1)-1, min(s.Size, 1), 0); err != nil {
			failures = append(failures, err)
		}
	}
	return failures
}
