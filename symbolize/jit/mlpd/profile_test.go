package mlpd

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/symkit/symkit/symbolize/resolvertest"
)

func TestNamesBeforeAndAfterUse(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		naming := l.buffer(1).method(1, 0x10, 0x1000, 0x100, "Main").method(2, 0x20, 0x2000, 0x100, "Leaf").
			method(3, 0x30, 0, 0, "Interpreted").class(4, 0x500, "Node").class(99, 0x600, "Late").
			event(0x18, 5, byte(0), pointer(0x2000), 0x100).event(0x18, 5, byte(5), pointer(0x3000), 16, "rgctx").
			event(0x17, 99, pointer(0x70000), 0, "sin")
		using := l.buffer(2).sample(10, 0x2010, 0x20, 0x10).sample(11, 0x2010, 0x20, 0x10).sample(12, 0x2020, 0x10).
			sample(13, 0x3004).sample(14, 0x70010, 0x20).sample(15, 0x90000, 0x40).
			alloc(16, 0x500, 32, 0x30, 0x10).alloc(17, 0x500, 32, 0x30, 0x10).alloc(18, 0x600, 24).alloc(19, 0x700, 8).
			event(0x06, 20).heapObject(21, 0x500, 32).heapObject(21, 0x500, 0).heapObject(22, 0x600, 24).event(0x16, 23).
			event(0x06, 30).heapObject(31, 0x600, 24)
		for _, file := range [][]byte{l.file(naming, using), l.file(using, naming), zipped(l.file(using, naming))} {
			checkSummary(t, mustRead(t, file),
				"2 at 0x2010 [Leaf Main]", "1 at 0x2020 [Leaf Main]", "1 at 0x3004 [rgctx]",
				"1 at 0x70010 [Leaf] native sin", "1 at 0x90000 [] native ",
				"{Node 2 64} [Interpreted Main]", "{Late 1 24} []", "{ 1 8} []",
				"{20 true [{Node 1 32} {Late 1 24}]}", "{30 false [{Late 1 24}]}")
		}
	})
}

func TestResolvers(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		p := mustRead(t, l.file(l.buffer(1).method(1, 0x10, 0x1000, 0x100, "First<string>").
			method(2, 0xffff_ff00, 0x1000, 0x100, "First<T_REF>").method(3, 0x30, 0, 64, "NoAddress").sample(4, 0x1001, 0x10)))
		resolvertest.Check(t, p, []uint64{0x1000, 0x10ff}, []uint64{0, 0x10, 0x1100})
		resolvertest.Check(t, p.Methods(), []uint64{0x10, 0x30, 0xffff_ff00}, []uint64{0, 0x11, 0x1000})
		resolvertest.CheckNoAllocs(t, p, []uint64{0x1000, 0})
		resolvertest.CheckNoAllocs(t, p.Methods(), []uint64{0x10, 0})
		frames, _ := p.Resolve(nil, 0x1080)
		frames, _ = p.Methods().Resolve(frames, 0x10)
		frames, _ = p.Methods().Resolve(frames, 0x30)
		if got := names(frames); !slices.Equal(got, []string{"First<T_REF>", "First<string>", "NoAddress"}) {
			t.Error(got)
		}
		checkSummary(t, p, "1 at 0x1001 [First<string>]")
	})
}

func TestReusedPointersAndAddresses(t *testing.T) {
	l := current
	old := l.buffer(1).method(10, 0x10, 0x1000, 16, "Old").class(10, 0x500, "A")
	renewed := l.buffer(2).method(30, 0x10, 0x1000, 16, "New").class(30, 0x500, "B")
	early := l.buffer(3).sample(20, 0x1000).sample(21, 0x1000).alloc(22, 0x500, 16, 0x10)
	late := l.buffer(4).sample(40, 0x1000).alloc(41, 0x500, 8, 0x10)
	for _, order := range [][]*buffer{{old, early, renewed, late}, {old, renewed, late, early}, {early, old, renewed, late}} {
		checkSummary(t, mustRead(t, l.file(order...)), "2 at 0x1000 [Old]", "1 at 0x1000 [New]", "{A 1 16} [Old]", "{B 1 8} [New]")
	}
	checkSummary(t, mustRead(t, l.file(old, late, renewed)), "1 at 0x1000 [New]", "{B 1 8} [New]")
}

func TestStacksFromCalls(t *testing.T) {
	const enter, leave, unwind = 0x23, 0x13, 0x33
	a, b, c := methodID(1), methodID(2), methodID(3)
	main := current.buffer(1).method(0, 1, 0, 0, "A").method(0, 2, 0, 0, "B").method(0, 3, 0, 0, "C").class(0, 0x500, "T").
		event(enter, 1, a).event(enter, 2, b).event(enter, 3, c).alloc(4, 0x500, 40)
	other := current.buffer(2).event(leave, 1, a).event(enter, 2, c).alloc(3, 0x500, 30)
	rest := current.buffer(1).event(unwind, 5, b).alloc(6, 0x500, 20).event(leave, 7, a).alloc(8, 0x500, 10)
	checkSummary(t, mustRead(t, current.file(main, other, rest)), "{T 1 40} [C B A]", "{T 1 30} [C]", "{T 1 20} [A]", "{T 1 10} []")
}

func TestAnyOrderOfBuffers(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 50 {
			var buffers []*buffer
			for i := range uint64(8) {
				buffers = append(buffers, l.buffer(i).method(i, i+1, (i+1)<<12, 64, fmt.Sprint("m", i)).class(i, (i+1)<<8, fmt.Sprint("c", i)))
			}
			want, got := map[string]uint64{}, map[string]uint64{}
			for time := range uint64(100) {
				a, b, size := random.Uint64N(8), random.Uint64N(8), 1+random.IntN(1000)
				buffers[random.IntN(8)].alloc(10+time, (a+1)<<8, size, b+1, a+1).sample(10+time, (b+1)<<12+a)
				want[fmt.Sprintf("c%d [m%d m%d]", a, b, a)] += uint64(size)
				want[fmt.Sprintf("[m%d]", b)]++
			}
			random.Shuffle(8, func(i, j int) { buffers[i], buffers[j] = buffers[j], buffers[i] })
			p := mustRead(t, l.file(buffers...))
			for _, a := range p.Allocations() {
				got[fmt.Sprint(a.Type, " ", names(a.Stack))] += a.Bytes
			}
			for _, s := range p.Samples() {
				got[fmt.Sprint(names(s.Stack))] += s.Count
			}
			if !maps.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

// busyBuffer has 2,000 events over 20 stacks of 8 frames.
func busyBuffer() []byte {
	b := current.buffer(1)
	for i := range uint64(1000) {
		stack := []uint64{i % 10, 11, 12, 13, 14, 15, 16, 17}
		b.alloc(i, 0x500, 16, stack...).sample(i, 0x1000, stack...)
	}
	return b.bytes()
}

func TestMemoryDoesNotFollowTheFile(t *testing.T) {
	busy, parts := busyBuffer(), []io.Reader{bytes.NewReader(current.file())}
	for range 200 {
		parts = append(parts, bytes.NewReader(busy))
	}
	parts = append(parts, bytes.NewReader(current.buffer(2).class(0, 0x500, "Node").bytes()))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p, err := Read(io.MultiReader(parts...))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 1<<20 {
		t.Errorf("allocated %d bytes for a file of %d: %v", used, 200*len(busy), err)
	}
	if all := p.Allocations(); len(all) != 10 || all[0].Total != (Total{"Node", 20_000, 320_000}) {
		t.Error(all)
	}
}

func TestMemoryLimit(t *testing.T) {
	p := New(bytes.NewReader(append(current.file(), busyBuffer()...)))
	p.room = 5000
	checkDamage(t, p.Refresh(), "past the limit of 1 GiB")
	if n := len(p.Allocations()); n == 0 || n >= 10 {
		t.Errorf("kept %d of 10 stacks", n)
	}
}

func BenchmarkRead(b *testing.B) {
	file := append(current.file(), bytes.Repeat(busyBuffer(), 100)...)
	b.Run("events", func(b *testing.B) {
		b.SetBytes(int64(len(file)))
		for b.Loop() {
			r := NewReader(bytes.NewReader(file))
			for _, err := r.Next(); err == nil; _, err = r.Next() {
			}
		}
	})
	b.Run("totals", func(b *testing.B) {
		b.SetBytes(int64(len(file)))
		for b.Loop() {
			summary(mustRead(b, file))
		}
	})
}
