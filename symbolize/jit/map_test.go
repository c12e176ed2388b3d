package jit_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// A model has the owner of each byte of a small address space.
type model []*jit.Code

func (m model) clear(c *jit.Code) {
	if c != nil {
		clear(m[c.Start:][:c.Size])
	}
}

func (m model) add(c jit.Code) {
	for addr := c.Start; addr < c.Start+c.Size; addr++ {
		m.clear(m[addr])
	}
	for addr := c.Start; addr < c.Start+c.Size; addr++ {
		m[addr] = &c
	}
}

// change makes one random change to both, mostly at the start of some code.
func (m model) change(t *testing.T, rng *rand.Rand, real *jit.Map, adds int) {
	room := uint64(len(m) - 300)
	addr, to := rng.Uint64N(room), rng.Uint64N(room)
	if m[addr] != nil && rng.IntN(8) > 0 {
		addr = m[addr].Start
	}
	c := m[addr]
	starts := c != nil && c.Start == addr
	switch n := rng.IntN(100); {
	case n < adds/10: // a rising run, which may meet other code
		var run []jit.Code
		for end := to + 200; to < end; to += rng.Uint64N(12) {
			run = append(run, jit.Code{Start: to, Size: rng.Uint64N(4), Name: fmt.Sprint(rng.Uint32())})
			m.add(run[len(run)-1])
		}
		real.Add(run...)
	case n < adds:
		c := jit.Code{Start: to, Size: rng.Uint64N(3 << (rng.IntN(200) / 199 * rng.IntN(7))), Name: fmt.Sprint(rng.Uint32())}
		real.Add(c)
		m.add(c)
	case n%4 == 0:
		if real.Move(addr, to) != starts {
			t.Fatalf("moving %#x: want %t", addr, starts)
		}
		if starts {
			m.clear(c)
			m.add(jit.Code{Start: to, Size: c.Size, Name: c.Name})
		}
	default:
		if real.Remove(addr) != starts {
			t.Fatalf("removing %#x: want %t", addr, starts)
		}
		if starts {
			m.clear(c)
		}
	}
}

// check returns how many answers r has forgotten.
func (m model) check(t *testing.T, r symbolize.Resolver) (forgotten int) {
	t.Helper()
	var frames []symbolize.Frame
	for addr, want := range m {
		var err error
		switch frames, err = r.Resolve(frames[:0], uint64(addr)); {
		case err == jit.ErrForgotten:
			forgotten++
		case want == nil && err != symbolize.ErrNotFound, want != nil && (err != nil || frames[0].Function != want.Name || frames[0].Entry != want.Start):
			t.Fatalf("at %#x: got %+v and %v, want %+v", addr, frames, err, want)
		}
	}
	return forgotten
}

func TestAgreesWithAModelAsItGrowsAndShrinks(t *testing.T) {
	rng, m, real := rand.New(rand.NewPCG(1, 1)), make(model, 30_000), jit.New("test")
	for addr := range uint64(5000) { // in rising order, as most producers add
		c := jit.Code{Start: 1000 + 2*addr, Size: 2, Name: "early"}
		real.Add(c)
		m.add(c)
	}
	for _, adds := range []int{90, 50, 0, 0, 0, 0, 0, 0, 70, 0} {
		for range 40_000 {
			m.change(t, rng, real, adds)
		}
		m.check(t, real)
		var want []jit.Code
		for addr, c := range m {
			if c != nil && c.Start == uint64(addr) {
				want = append(want, *c)
			}
		}
		got := slices.Collect(real.All())
		if real.Len() != len(want) || !slices.EqualFunc(got, want, func(a, b jit.Code) bool { return a.Start == b.Start && a.Size == b.Size }) {
			t.Fatalf("got %d functions and a length of %d, want %d", len(got), real.Len(), len(want))
		}
	}
	all := jit.Code{Size: uint64(len(m)), Name: "all"}
	real.Add(all)
	m.add(all)
	m.check(t, real)
}

func TestHistoryIsRightOrSaysThatItForgot(t *testing.T) {
	for _, limit := range []int{0, 3000, 1 << 20} {
		rng, m, real := rand.New(rand.NewPCG(2, 2)), make(model, 1000), jit.New("test", jit.History(limit))
		var past []model
		for time := range uint64(80) {
			real.Advance(10 * time)
			real.Advance(time) // which is ignored
			if time%30 == 29 {
				real.Reset()
				clear(m)
			}
			for range 60 {
				m.change(t, rng, real, 50)
			}
			past = append(past, slices.Clone(m))
		}
		for time, then := range past {
			forgotten := then.check(t, real.At(uint64(10*time+time%10)))
			if whole := limit == 1<<20 || time == 79 || limit == 3000 && time > 76; whole && forgotten > 0 || limit < 1<<20 && time == 0 && forgotten == 0 {
				t.Errorf("with a history of %d, time %d has %d addresses forgotten", limit, time, forgotten)
			}
		}
	}
	if !errors.Is(jit.ErrForgotten, symbolize.ErrNotFound) {
		t.Error("ErrForgotten is no miss")
	}
}

func TestPositionsAndCallsFollowAMove(t *testing.T) {
	m := jit.New("test")
	m.Add(jit.Code{
		Start: 0x100, Size: 0x40, Name: "outer", File: "a.js", StartLine: 1,
		Positions: []jit.Position{{Offset: 0x20, File: "b.js", Line: 30, Column: 3, Within: 2}, {Offset: 4, Line: 2}, {Offset: 0x30, Line: 5, Within: 3}},
		Calls: []jit.Call{
			{Function: "middle", StartLine: 10, Line: 3, Column: 1},
			{Function: "inner", StartLine: 29, Line: 11, Column: 2, Within: 1},
			{Function: "circle", Line: 4, Within: 3},
		},
	})
	m.Move(0x100, 0x120)
	frame := func(name, file string, line, column, start int) symbolize.Frame {
		return symbolize.Frame{Function: name, File: file, Line: line, Column: column, StartLine: start, Entry: 0x120, Inlined: name != "outer", Source: "test"}
	}
	want := map[uint64][]symbolize.Frame{
		0x120: {frame("outer", "a.js", 0, 0, 1)},
		0x13f: {frame("outer", "a.js", 2, 0, 1)},
		0x140: {frame("inner", "b.js", 30, 3, 29), frame("middle", "a.js", 11, 2, 10), frame("outer", "a.js", 3, 1, 1)},
		0x15f: {frame("circle", "a.js", 5, 0, 0), frame("outer", "a.js", 4, 0, 1)},
	}
	for addr, frames := range want {
		if got, _ := m.Resolve(nil, addr); !slices.Equal(got, frames) {
			t.Errorf("at %#x: %s", addr, cmp.Diff(frames, got))
		}
	}
	hits, misses := []uint64{0x120, 0x140, 0x15f}, []uint64{0x100, 0x160}
	for _, r := range []symbolize.Resolver{m, m.At(0)} {
		resolvertest.Check(t, r, hits, misses)
		resolvertest.CheckNoAllocs(t, r, append(hits, misses...))
	}
}

func TestEndsOfTheAddressSpace(t *testing.T) {
	m := jit.New("test", jit.History(10))
	m.Add(jit.Code{Size: 8, Name: "low"}, jit.Code{Start: math.MaxUint64 - 8, Size: 100, Name: "high"}, jit.Code{Start: 4, Name: "empty"})
	m.Advance(1)
	if got := slices.Collect(m.All()); len(got) != 2 || got[1].Size != 8 {
		t.Errorf("got %+v", got)
	}
	m.Reset()
	for addr, want := range map[uint64]string{4: "low", math.MaxUint64 - 1: "high"} {
		if frames, err := m.At(0).Resolve(nil, addr); err != nil || frames[0].Function != want {
			t.Errorf("at %#x: got %+v and %v", addr, frames, err)
		}
	}
}

func TestReadersSeeWholeChanges(t *testing.T) {
	m := jit.New("test", jit.History(100))
	m.Add(jit.Code{Start: 0x1000, Size: 0x20, Name: "hot"})
	var done atomic.Bool
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for !done.Load() { // both places cover this address
				if frames, err := m.Resolve(nil, 0x1018); err != nil || frames[0].Function != "hot" {
					t.Errorf("got %+v and %v", frames, err)
					return
				}
				m.At(5).Resolve(nil, 0x1000)
			}
		})
	}
	for i := range uint64(3000) {
		m.Advance(i)
		m.Move(0x1000+i%2*0x10, 0x1010-i%2*0x10)
		m.Add(jit.Code{Start: i * 0x2000 % 0x100000, Size: 8})
	}
	done.Store(true)
	readers.Wait()
}

func TestMemoryFollowsTheLiveCode(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	m, before := jit.New("test", jit.History(1000)), heap()
	for i := range uint64(200_000) {
		m.Add(jit.Code{Start: 16 * i, Size: 16})
	}
	for i := range uint64(200_000) {
		if m.Advance(i); i%100 != 0 {
			m.Remove(16 * i)
		}
	}
	if grown := heap() - before; grown > 1<<20 || m.Len() != 2000 || m.Memory() < grown/3 || m.Memory() > grown*3 {
		t.Errorf("%d functions take %d bytes, and report %d", m.Len(), grown, m.Memory())
	}
}

func BenchmarkMap(b *testing.B) {
	for _, live := range []uint64{100_000, 1_000_000} {
		const stride = 256
		rng, m := rand.New(rand.NewPCG(3, 3)), jit.New("bench")
		for _, i := range rng.Perm(int(live)) {
			m.Add(jit.Code{Start: uint64(i) * stride, Size: 100, Name: fmt.Sprint("function", i)})
		}
		run := func(name string, op func(start uint64)) {
			b.Run(fmt.Sprint(name, "/", live), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					op(rng.Uint64N(live) * stride)
				}
			})
		}
		frames, free := make([]symbolize.Frame, 1), live*stride
		run("lookup", func(start uint64) { m.Resolve(frames[:0], start+50) })
		// Samples mostly fall in a few functions.
		run("lookup-hot", func(start uint64) { m.Resolve(frames[:0], start/stride%512*(live/512)*stride+50) })
		sorted := slices.Collect(m.All()) // the peer cannot change at all
		run("lookup-sorted-slice", func(start uint64) {
			i := sort.Search(len(sorted), func(i int) bool { return sorted[i].Start > start+50 })
			frames[0] = symbolize.Frame{Function: sorted[i-1].Name}
		})
		run("replace", func(start uint64) { m.Add(jit.Code{Start: start, Size: 100, Name: "new"}) })
		run("move", func(start uint64) { // to a place that the last move has freed
			if start != free {
				m.Move(start, free)
				free = start
			}
		})
	}
}
