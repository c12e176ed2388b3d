package dwarfidx_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// No tile can hold so many frames, and a warm lookup must not try again.
func TestCallsTooDeepForATile(t *testing.T) {
	origin, f := entry(tagFunction, named("g")), function("f", 0x100, 0x130)
	for d, depth := f, 0; depth < 1024; depth++ {
		d = d.add(inlined(origin, 0x110, 0x120)).children[0]
	}
	x := newFile(v5).whole([]*die{origin, f, function("h", 0x130, 0x140)}).index()
	if !fixture.Race { // such a lookup borrows scratch from a pool
		resolvertest.CheckNoAllocs(t, x, []uint64{0x110, 0x120, 0x100, 0x130})
	}
	for addr, want := range map[uint64]string{0x10f: "f", 0x110: strings.Repeat("g < ", 1024) + "f", 0x120: "f", 0x130: "h"} {
		wantStack(t, x, addr, want)
	}
}

// A server recovers from a panic in its own callback, and the scratch in which
// a tile was begun goes on to serve another index.
func TestPanicSpoilsNoOtherIndex(t *testing.T) {
	for range 20 { // the pool may drop scratch
		broken := newFile(v5).whole([]*die{function("a", 0x100, 0x700), function("b", 0x700, 0x710)}, at(atLanguage, formData1, languageCPP)).
			index(dwarfidx.LinkageNames(func(_ uint64, name string) (string, error) {
				if name == "b" {
					panic(name)
				}
				return "", nil
			}))
		sound := newFile(v5).whole([]*die{function("c", 0x200, 0x210)}).index()
		func() {
			defer func() { _ = recover() }()
			for addr := uint64(0x100); addr < 0x700; addr += 64 {
				broken.Resolve(nil, addr)
			}
			t.Error("the neighbour was not named")
		}()
		wantStack(t, sound, 0x200, "c")
		if got := describe(sound.Resolve(nil, 0x100)); got != "miss" {
			t.Fatalf("got %s, want a miss", got)
		}
	}
}

// Small units are asked for, and each lies beside a large one that cannot be read.
func TestUnreadableNeighbourDoesNotUseUpTheBudget(t *testing.T) {
	const count, step = 100, 1 << 20
	f := newFile(v4)
	f.section("ranges").addr(0x10).addr(0x20).addr(0).addr(0)
	bulk := entry(tagVariable, at(atLocation, formBlock4, strings.Repeat("x", 1<<17)))
	large := f.addUnit(code(tagUnit, step, step+0x20).add(bulk, entry(tagFunction, named("large"), f.pointer(atRanges, 0))))
	for i := uint64(1); i <= count; i++ {
		f.addUnit(code(tagUnit, i*step, i*step+0x10).add(function(fmt.Sprint("f", i), i*step, i*step+0x10)))
	}
	f.writeUnits()
	for i := uint64(1); i <= count; i++ {
		f.list(f.units[i].offset, span{i * step, i*step + 0x10})
		f.list(large.offset, span{i*step + 0x10, i*step + 0x20})
	}
	broken := true
	x := dwarfidx.New(unreliable(f.open(""), func(section string) bool { return broken && section == ".debug_ranges" }), f.order)
	for i := uint64(1); i <= count && !t.Failed(); i++ {
		wantStack(t, x, i*step, fmt.Sprint("f", i))
	}
	broken = false
	wantStack(t, x, step+0x10, "large")
}

// The lookups need no name but that of f, though a tile would.
func TestUnreadableCalleeDoesNotUseUpTheBudget(t *testing.T) {
	f := newFile(v4)
	origin := entry(tagFunction, at(atName, formStrp, f.intern("str", "g")), at(atLocation, formBlock4, strings.Repeat("x", 1<<16)))
	f.whole([]*die{origin, function("f", 0x100, 0x120).add(inlined(origin, 0x100, 0x110))})
	broken := true
	x := dwarfidx.New(unreliable(f.open(""), func(section string) bool { return broken && section == ".debug_str" }), f.order)
	for range 100 {
		wantStack(t, x, 0x110, "f")
	}
	broken = false
	wantStack(t, x, 0x100, "g < f")
}

// manyRows returns a file of functions of 1 KiB, with a line for every fourth byte.
func manyRows(size uint64) *file {
	const start = 0x10000
	var functions []*die
	lines := &sequence{span: span{start, start + size}}
	for addr := uint64(start); addr < start+size; addr += 4 {
		lines.rows = append(lines.rows, row{addr, position{file: 1, line: int(addr / 4)}})
		if addr%1024 == 0 {
			functions = append(functions, function(fmt.Sprint("f", addr/1024), addr, addr+1024))
		}
	}
	f := newFile(v5)
	return f.whole(functions, f.lines(lines))
}

func TestMemoryFollowsWhatWasAsked(t *testing.T) {
	const start, size = 0x10000, 1 << 20
	f, random := manyRows(size), rand.New(rand.NewPCG(1, 2))
	held := map[int]int64{}
	for _, count := range []int{1, 300, 8000} {
		x := f.index()
		for range count {
			addr := start + random.Uint64N(size)
			if got, want := describe(x.Resolve(nil, addr)), fmt.Sprintf("f%d:%d", addr/1024, addr/4); got != want {
				t.Fatalf("at %#x got %s, want %s", addr, got, want)
			}
		}
		held[count] = x.Memory()
	}
	// All its rows would take 3 MiB.
	if held[1] > 512<<10 || held[300] > held[1]+300*1024 || held[8000] < size {
		t.Errorf("it holds %v", held)
	}
}

func TestBusyRegionIsDecodedAhead(t *testing.T) {
	const start, size = 0x10000, 64 << 10
	f, reads := manyRows(size), 0
	x := dwarfidx.New(unreliable(f.open(""), func(string) bool { reads++; return false }), f.order)
	for addr := uint64(start); addr < start+size; addr += 256 {
		x.Resolve(nil, addr)
	}
	reads = 0
	for addr := uint64(start); addr < start+size; addr += 7 {
		if got, want := describe(x.Resolve(nil, addr)), fmt.Sprintf("f%d:%d", addr/1024, addr/4); got != want || reads > 0 {
			t.Fatalf("at %#x got %s after %d reads, want %s", addr, got, reads, want)
		}
	}
}
