package dwarfidx_test

import "testing"

// DWARF 5 section 2.18 has the rules for DW_AT_entry_pc.
func TestEntryOfAFunctionInParts(t *testing.T) {
	const atProducer, atEntryPC = 0x25, 0x52
	const clang19, clang20 = "Debian clang version 19.1.7", "clang version 20.1.0"
	falling, rising := []uint64{0x3000, 0x2000, 0x1000}, []uint64{0x1000, 0x2000, 0x3000}
	for name, c := range map[string]struct {
		producer string
		parts    []uint64
		attrs    []attribute
		want     uint64
	}{
		"the first part":       {"GNU C17 12.2.0", falling, nil, 0x3000},
		"an address":           {clang19, falling, []attribute{at(atEntryPC, formAddr, 0x2004)}, 0x2004},
		"an offset":            {"", falling, []attribute{at(atEntryPC, formData1, 4)}, 0x3004},
		"a stale address":      {"", falling, []attribute{at(atEntryPC, formAddr, 0x1800)}, 0x3000},
		"clang's last part":    {clang19, falling, nil, 0x1000},
		"sorted after linking": {clang19, rising, nil, 0x1000},
		"a later clang":        {clang20, falling, nil, 0x3000},
	} {
		f := newFile(v5)
		for _, start := range c.parts {
			f.section("rnglists").bytes(rangeStartLength).addr(start).uleb(0x10)
		}
		f.section("rnglists").bytes(rangeEnd)
		split := entry(tagFunction, named("split"), f.pointer(atRanges, 0)).with(c.attrs...)
		x := f.whole([]*die{split}, at(atProducer, formString, c.producer)).index()
		for _, start := range c.parts {
			if frames, err := x.Resolve(nil, start+8); err != nil || frames[0].Entry != c.want {
				t.Errorf("%s: at %#x got %+v and %v, want the entry %#x", name, start+8, frames, err, c.want)
			}
		}
	}
}
