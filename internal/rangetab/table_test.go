package rangetab

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// The model's addresses are cells, which a layout spreads over the address space.
const cells = 1024

type layout struct{ base, stride uint64 }

func (l layout) addr(cell uint64) uint64 { return l.base + cell*l.stride }

var layouts = []layout{{0, 1}, {0x400000, 48}, {math.MaxUint64 - cells, 1}, {7, 1<<54 - 1}}

// paint lays the ranges over each other, the winners last.
func paint(ranges []interval, rule Rule) []uint32 {
	ranges = slices.Clone(ranges)
	slices.SortFunc(ranges, func(a, b interval) int {
		if rule == Greatest {
			return cmp.Compare(a.value, b.value)
		}
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end), cmp.Compare(b.value, a.value))
	})
	values := slices.Repeat([]uint32{None}, cells+1)
	for _, r := range ranges {
		for cell := r.start; cell < r.end; cell++ {
			values[cell] = r.value
		}
	}
	return values
}

func check(t *testing.T, b *Builder, ranges []interval, l layout) {
	b.Reset()
	for _, r := range ranges {
		b.Add(l.addr(r.start), l.addr(r.end), r.value)
	}
	var want []Segment
	for _, rule := range []Rule{Greatest, Innermost} {
		want = nil
		last := uint32(None)
		for cell, value := range paint(ranges, rule) {
			if value != last {
				want, last = append(want, Segment{l.addr(uint64(cell)), value}), value
			}
		}
		if got := b.Flatten(rule); !slices.Equal(got, want) {
			t.Fatalf("ranges %v in %v, greatest %t:\n got %v\nwant %v", ranges, l, rule, got, want)
		}
	}
	table := b.Table()
	b.Add(0, math.MaxUint64, 9) // which must not reach the table
	b.Flatten(Greatest)
	if !slices.Equal(table.Segments(), want) {
		t.Fatalf("the table has %v, want %v", table.Segments(), want)
	}
	if len(want) == 0 || want[0].Start > 0 {
		want = slices.Insert(want, 0, Segment{0, None})
	}
	for i, s := range want {
		whole := Span{s.Start, math.MaxUint64}
		if i+1 < len(want) {
			whole.Last = want[i+1].Start - 1
		}
		for _, addr := range []uint64{whole.First, whole.First + (whole.Last-whole.First)/2, whole.Last} {
			wide, narrow := Everything, Span{addr, addr}
			got := [...]uint32{table.Find(addr), table.Narrow(addr, &wide), table.Narrow(addr, &narrow)}
			if got != [...]uint32{s.Value, s.Value, s.Value} || wide != whole || narrow != (Span{addr, addr}) {
				t.Fatalf("at %#x got %d in %x and %x, want %d in %x", addr, got, wide, narrow, s.Value, whole)
			}
		}
	}
}

func TestAgainstPaintedArray(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var b Builder
	for i := range 1200 {
		ranges := make([]interval, r.IntN([]int{3, 20, 100, 700}[r.IntN(4)]))
		longest, values := []uint64{3, 30, cells}[r.IntN(3)], []uint32{2, 1000}[r.IntN(2)]
		for j := range ranges {
			start := r.Uint64N(cells)
			ranges[j] = interval{start, min(start+r.Uint64N(longest), cells), r.Uint32N(values)}
		}
		switch r.IntN(4) {
		case 0:
			slices.SortFunc(ranges, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
		case 1: // two groups, like a function and its cold part
			ranges = slices.DeleteFunc(ranges, func(a interval) bool { return a.end > cells/4 && a.start < cells*3/4 })
			fallthrough
		case 2:
			slices.SortFunc(ranges, func(a, b interval) int { return cmp.Compare(a.value, b.value) })
		}
		check(t, &b, ranges, layouts[i%len(layouts)])
	}
}

func FuzzBuilder(f *testing.F) {
	f.Add([]byte{0, 9, 1, 2, 4, 2, 2, 4, 0, 9, 3, 5}, uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, place uint8) {
		var ranges []interval
		for ; len(data) >= 3; data = data[3:] {
			ranges = append(ranges, interval{uint64(data[0]), uint64(data[1]), uint32(data[2])})
		}
		check(t, new(Builder), ranges, layouts[int(place)%len(layouts)])
	})
}
