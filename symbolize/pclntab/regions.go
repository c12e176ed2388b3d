package pclntab

import (
	"cmp"
	"io"
	"math"
	"slices"
	"sort"

	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// Regions returns the parts of the image that lookups read, with their pointers
// filled in. An [Image] of these alone gives the same answers. The first starts
// with the table, and the module record has Search set.
//
// What only the runtime needs, such as stack depths and the collector's maps,
// reads as zeros, which take no room once compressed.
func (t *Table) Regions() (regions []Region, err error) {
	x, err := t.index.GetContext(t.ctx, t.buildIndex)
	if err != nil {
		return nil, err
	}
	u, err := t.survey(x)
	if err != nil {
		return nil, err
	}
	h, word := t.header, uint64(t.header.memory.wordSize)
	add := func(s span, search bool, used []span) {
		r, offset, err := h.memory.locate(s.start)
		if err != nil || s.start >= s.end {
			return
		}
		data := io.NewSectionReader(r.data, int64(offset), int64(min(s.end-s.start, r.Size-offset)))
		if used != nil {
			data = io.NewSectionReader(section.NewReader(&blanked{data, s.start, used}, r.Account), 0, data.Size())
		}
		regions = append(regions, Region{Addr: s.start, Data: data, Search: search})
	}
	add(spanAt(h.addr, t.size()), false, u.spans)
	if t.module != nil {
		add(spanAt(t.moduleAddr, uint64(len(t.module))*word), true, nil)
	}
	add(spanAt(x.text.piecesAddr, 3*word*uint64(len(x.text.pieces))), false, nil)
	add(u.trees, false, u.spans)
	return regions, nil
}

// size goes by the module record, whose slice of records ends the table.
func (t *Table) size() uint64 {
	switch h := t.header; {
	case t.module == nil:
		return h.table.Size
	case h.format == go12:
		return t.module[1]
	default:
		return h.recordsAt + t.module[moduleRecords+1]
	}
}

// A span is the addresses from start up to end.
type span struct{ start, end uint64 }

func spanAt(addr, size uint64) span { return span{addr, addr + min(size, math.MaxUint64-addr)} }

// usage is what the lookups of all functions read.
type usage struct {
	spans []span // in order and apart, or nil to keep everything
	trees span   // around all inline trees
}

func (t *Table) survey(x *index) (u usage, err error) {
	h := t.header
	if h.format == go12 { // whose parts are mingled
		return u, nil
	}
	u.trees.start = cmp.Or(x.treeBase, math.MaxUint64) // the base must lie in a region to be found again
	u.spans = []span{spanAt(h.addr, h.pcTablesAt), spanAt(h.addr+h.listAt, h.listSize())}
	d := newDecoder(h)
	defer d.release()
	d.used = &u.spans
	damaged, err := t.eachFunction(x, d, func(uint32) (err error) {
		var count int64
		for _, r := range d.calls {
			count = max(count, int64(r.value)+1)
		}
		if count > 0 && x.inlining && d.record.hasTree {
			tree := spanAt(x.treeBase+d.record.tree, uint64(count)*h.callSize())
			u.spans = append(u.spans, tree)
			u.trees = span{min(u.trees.start, tree.start), max(u.trees.end, tree.end)}
		}
		d.files, err = d.readRuns(d.files, d.record.files, d.size)
		return err
	})
	u.spans = merged(u.spans)
	if damaged { // zeros would turn its errors into silence
		u.spans = nil
	}
	return u, err
}

// use notes that size bytes were read at an offset into the table, if anyone asks.
func (d *decoder) use(at uint64, size int) {
	if d.used != nil {
		*d.used = append(*d.used, spanAt(d.header.addr+at, uint64(size)))
	}
}

func merged(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	out := spans[:1]
	for _, s := range spans[1:] {
		if last := &out[len(out)-1]; s.start <= last.end {
			last.end = max(last.end, s.end)
		} else {
			out = append(out, s)
		}
	}
	return out
}

// eachFunction has d read each function, and visits those that have code.
func (t *Table) eachFunction(x *index, d *decoder, visit func(place uint32) error) (damaged bool, err error) {
	account := t.header.memory.kept.Account
	const perFunction = 200 // for what the callers collect
	if err := account.Fits(perFunction * int64(len(x.functions))); err != nil {
		return false, section.Exceeded(Source, t.header.listAt, err)
	}
	d.work = 0
	for place := range uint32(len(x.functions)) {
		err := d.readFunction(x, place)
		if err == nil && d.size > 0 {
			err = visit(place)
		}
		damaged = damaged || err != nil
		switch {
		case err != nil && !symbolize.IsPermanent(err):
			return damaged, err
		case t.ctx.Err() != nil:
			return damaged, t.ctx.Err()
		case d.work > account.WorkLimit():
			return damaged, section.Exceeded(Source, x.recordAt(place), account.OutOfWork())
		}
	}
	return damaged, nil
}

// blanked reads as zeros outside of the used spans.
type blanked struct {
	data *io.SectionReader
	addr uint64
	used []span
}

func (b *blanked) ReadAt(p []byte, offset int64) (int, error) {
	n, err := b.data.ReadAt(p, offset)
	read := spanAt(b.addr+uint64(offset), uint64(n))
	rest := p[:n]
	for _, s := range b.used[sort.Search(len(b.used), func(i int) bool { return b.used[i].end > read.start }):] {
		if s.start >= read.end {
			break
		}
		clear(p[n-len(rest) : max(s.start, read.start)-read.start])
		rest = p[min(s.end, read.end)-read.start : n]
	}
	clear(rest)
	return n, err
}
