package dwarfidx_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// Each byte has a line, a column and an inlined call of its own, which is more
// than the compact tables of a warm lookup are sized for.
func TestDensestCode(t *testing.T) {
	const start, end = 0x7c5, 0x2811
	random := rand.New(rand.NewPCG(1, 2))
	origin, outer, lines := entry(tagFunction, named("g")), function("f", start, end), &sequence{span: span{start, end}}
	for addr := uint64(start); addr < end; addr++ {
		outer.add(inlined(origin, addr, addr+1).with(at(atCallLine, formUdata, addr*7)))
		lines.rows = append(lines.rows, row{addr, position{file: 1, line: int(random.Int32() >> random.IntN(31)), column: random.IntN(1 << 16)}})
	}
	f := newFile(v5)
	x := f.whole([]*die{origin, outer}, f.lines(lines)).index()
	for range 2 {
		for _, i := range random.Perm(len(lines.rows)) {
			want := lines.rows[i]
			frames, err := x.Resolve(nil, start+uint64(i))
			if err != nil || len(frames) != 2 || frames[0].Line != want.line || frames[0].Column != want.column ||
				frames[1].Line != 7*(start+i) || frames[0].Entry != start || frames[1].Function != "f" {
				t.Fatalf("got %+v and error %v, want %+v", frames, err, want)
			}
		}
	}
}

// Once many units have been asked for, their neighbours are loaded with them.
func TestManySmallUnits(t *testing.T) {
	f := newFile(v5)
	const count, step, size = 600, 48, 40
	for i := range uint64(count) {
		start := 0x1000 + i*step
		f.addUnit(code(tagUnit, start, start+size).with(f.lines(oneLine(start, start+size, int(1+i)))).add(function(fmt.Sprint("f", i), start, start+size)))
	}
	x := f.writeUnits().index()
	for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(count * step) {
		want := "miss"
		if n%step < size {
			want = fmt.Sprintf("f%d:%d", n/step, 1+n/step)
		}
		if got := describe(x.Resolve(nil, uint64(0x1000+n))); got != want {
			t.Fatalf("at %#x got %s, want %s", 0x1000+n, got, want)
		}
	}
}

// A lone lookup scans a large unit piece by piece, and entries and jumps cross
// the ends of the pieces.
func TestLargeUnit(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 2))
		origin := entry(tagFunction, named("g"))
		entries := []*die{origin}
		const count = 60
		for i := range uint64(count) {
			f := function(fmt.Sprint("f", i), 0x100+16*i, 0x110+16*i).add(
				entry(tagVariable, named(strings.Repeat("v", random.IntN(300<<10)>>random.IntN(8)))), inlined(origin, 0x100+16*i, 0x101+16*i))
			if entries = append(entries, f); random.IntN(2) == 0 {
				f.with(at(atSibling, formRef4, nil))
			}
		}
		x := newFile(v5).whole(entries).index()
		for i := range uint64(count) {
			if got, want := describe(x.Resolve(nil, 0x100+16*i)), fmt.Sprint("g < f", i); got != want {
				t.Fatalf("seed %d: got %s, want %s", seed, got, want)
			}
		}
	}
}

// A row may lie past the end of its sequence, and so past the last address.
func TestRowBeyondTheAddressSpace(t *testing.T) {
	const start = 1<<64 - 64
	f := newFile(v4)
	lines := f.section("line")
	end := lines.begin(4)
	endHeader := lines.counted()
	lines.bytes(1, 1, 1, 0, 1, 1).bytes(0).text("/a.c").bytes(0, 0, 0, 0) // each special opcode n adds n-1 to the address
	endHeader()
	lines.bytes(0, 9, 2).addr(start).bytes(1, 101)
	lines.bytes(0, 9, 2).addr(start+8).bytes(0, 1, 1)
	end()
	x := f.whole(nil, f.pointer(atStmtList, 0)).index()
	wantStack(t, x, start+4, "?:1")
	for r := range x.ResolveRanges(0, 1<<64-1) {
		if r.Start != start || r.End != start+8 {
			t.Fatalf("got %#x to %#x", r.Start, r.End)
		}
	}
}
