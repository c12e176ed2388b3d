package dwarfidx_test

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/symbolize"
)

// checkAnything holds for any bytes: there is an answer, a miss or reported
// damage, and it is the same cold, warm and in a batch.
func checkAnything(t *testing.T, open func() *dwarfidx.Index, addrs []uint64) {
	x, batch := open(), open()
	results, err := symbolize.Batch(t.Context(), batch, addrs)
	must(t, err)
	for range 2 {
		for i, addr := range slices.Backward(addrs) {
			frames, err := x.Resolve(nil, addr)
			damaged := symbolize.IsPermanent(err)
			if damaged && len(x.Problems()) == 0 || !damaged && (len(frames) == 0) != errors.Is(err, symbolize.ErrNotFound) {
				t.Fatalf("at %#x: %+v, %v, with problems %v", addr, frames, err, x.Problems())
			}
			// What comes before the end of the budget depends on the order.
			if !slices.Equal(frames, results[i].Frames) && !overBudget(x) && !overBudget(batch) {
				t.Fatalf("at %#x: Resolve gives %+v, %v, but Batch %+v", addr, frames, err, results[i])
			}
		}
	}
	listing, listed := open(), 0
	for r := range symbolize.Ranges(listing, 0, math.MaxUint64) {
		frames, err := x.Resolve(nil, r.End-1)
		if (!slices.Equal(frames, r.Frames) || (err == nil) != (r.Err == nil)) && !overBudget(x) && !overBudget(listing) {
			t.Fatalf("at %#x: Resolve gives %+v, %v, but the listing %+v", r.End-1, frames, err, r)
		}
		if listed++; listed == len(addrs) {
			break
		}
	}
}

func overBudget(x *dwarfidx.Index) bool {
	return len(x.Problems()) == 100 || slices.ContainsFunc(x.Problems(), func(err error) bool {
		return errors.Is(err, symbolize.ErrBudget)
	})
}

func sample(start uint64) (addrs []uint64) {
	for offset := uint64(0); offset < 6000; offset += 23 {
		addrs = append(addrs, start+offset)
	}
	return addrs
}

// rareOptions turn on the decoding that most files do not need.
func rareOptions() []dwarfidx.Option {
	judge := func(_ context.Context, start, end uint64, _ *dwarfidx.Function) (dwarfidx.Verdict, error) {
		return dwarfidx.Verdict((start + end) % 3), nil
	}
	return []dwarfidx.Option{
		dwarfidx.CodeRange(0, math.MaxUint64), dwarfidx.DiscardedCode(judge), dwarfidx.ModeBit(), dwarfidx.QualifiedNames(), dwarfidx.Undecorate(),
	}
}

func TestRandomDamage(t *testing.T) {
	for seed, f := range allFormats() {
		d := newDice(uint64(seed))
		m := build(uint64(seed), style{format: f, aranges: d.oneIn(2), siblings: d.oneIn(2), split: f.version >= 4 && d.oneIn(2), oneStringTable: true})
		p, index := m.pack()
		targets := []*buffer{index}
		for _, name := range fuzzedSections {
			targets = append(targets, m.main.section(name), p.section(name))
		}
		targets = slices.DeleteFunc(targets, func(b *buffer) bool { return len(b.data) == 0 })
		for range 24 { // the damage adds up
			b := pick(d, targets...)
			b.data[d.IntN(len(b.data))] = pick(d, 0, 1, 0x80, 0xff, byte(d.Uint32()))
			checkAnything(t, func() *dwarfidx.Index { return m.main.index(always(openPackage(p, index))) }, sample(m.start))
			checkAnything(t, func() *dwarfidx.Index { return m.main.index(append(rareOptions(), always(openPackage(p, index)))...) }, sample(m.start))
		}
	}
}

var fuzzedSections = []string{"info", "abbrev", "line", "aranges", "ranges", "rnglists", "str", "line_str", "str_offsets", "addr"}

// FuzzSections takes the sections of a main file, then those of a split file
// that is also its supplement, then a package index, each after its length.
func FuzzSections(f *testing.F) {
	add := func(main, split *file, index []byte, start uint64) {
		var data []byte
		for _, file := range []*file{main, split} {
			for _, name := range fuzzedSections {
				part := file.section(name).data
				data = append(binary.LittleEndian.AppendUint16(data, uint16(len(part))), part...)
			}
		}
		f.Add(append(data, index...), main.order == binary.BigEndian, start)
	}
	add(threeUnits(func(*file, *die) {}), newFile(v4), nil, 0x100)
	for seed, s := range []style{
		{format: format{2, 4, 4, binary.BigEndian}, aranges: true, siblings: true},
		{format: format{5, 8, 8, binary.LittleEndian}},
		{format: v4, split: true, oneStringTable: true},
		{format: v5, split: true, oneStringTable: true},
	} {
		m := build(uint64(seed), s)
		p, index := m.pack()
		add(m.main, p, index.data, m.start)
	}
	f.Fuzz(func(t *testing.T, data []byte, bigEndian bool, start uint64) {
		main, split := newFile(v5), newFile(v5)
		if bigEndian {
			main.order = binary.BigEndian
		}
		for _, file := range []*file{main, split} {
			for _, name := range fuzzedSections {
				if len(data) >= 2 {
					end := min(2+int(binary.LittleEndian.Uint16(data)), len(data))
					file.section(name).data, data = data[2:end], data[end:]
				}
			}
		}
		splitSections := split.open(".dwo")
		if len(data) > 0 {
			splitSections[".debug_cu_index"] = reader(data)
		}
		supplement := dwarfidx.Supplement(func() (dwarfidx.Sections, error) { return split.open(""), nil })
		checkAnything(t, func() *dwarfidx.Index { return main.index(always(splitSections), supplement) }, sample(start))
		checkAnything(t, func() *dwarfidx.Index { return main.index(rareOptions()...) }, sample(start))
	})
}
