package dwarfidx_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// threeUnits has functions a, b and c at 0x100, 0x200 and 0x300. The name of a
// is in the unit of c. Before it is written, change may alter the entry of b.
func threeUnits(change func(f *file, b *die)) *file {
	f := newFile(v4)
	origin := entry(tagFunction, named("a"))
	a, b := code(tagFunction, 0x100, 0x110).with(at(atOrigin, formRefAddr, origin)), code(tagFunction, 0x200, 0x210)
	for i, d := range []*die{a, b, function("c", 0x300, 0x310)} {
		start := uint64(0x100 * (i + 1))
		f.addUnit(code(tagUnit, start, start+0x10).with(f.lines(oneLine(start, start+0x10, i+1))).add(d))
	}
	f.units[2].root.add(origin)
	if change(f, b); len(b.attrs) == 2 {
		b.with(named("b"))
	}
	return f.writeUnits()
}

func TestDamageSpoilsOnlyItsUnit(t *testing.T) {
	give := func(a attribute) func(*file, *die) { return func(_ *file, b *die) { b.with(a) } }
	info := func(offset uint64, size int, n uint64) func(*file) {
		return func(f *file) { f.section("info").put(f.units[1].offset+offset, size, n) }
	}
	line := func(offset uint64, size int, n uint64) func(*file) {
		return func(f *file) { f.section("line").put(f.units[1].root.attrs[2].value.(uint64)+offset, size, n) }
	}
	for _, c := range []struct {
		cause  string
		stack  string // what is left of b:2, if anything
		before func(*file, *die)
		after  func(*file)
	}{
		{cause: "runs past the end", after: info(0, 4, 1<<30)},
		{cause: "unknown DWARF version 1", after: info(4, 2, 1)},
		{cause: "points past the end", after: info(6, 4, 1<<30)},
		{cause: "an address size of 9 bytes", after: info(10, 1, 9)},
		{cause: "unknown abbreviation code", after: info(11, 1, 99)},
		{cause: "unknown form", stack: "?:2", before: give(at(atLocation, 0x7f, 0))},
		{cause: "past the end of its unit", stack: "?:2", before: give(at(atLocation, formBlock4, uint64(1<<31)))},
		{cause: ".debug_ranges", stack: "?:2", before: give(at(atRanges, formSecOffset, 50))},
		{cause: ".debug_str ", stack: "?:2", before: give(at(atName, formStrp, 50))},
		{cause: ".debug_str_offsets", stack: "?:2", before: give(at(atName, formStrx, 50))},
		{cause: "points past the end", stack: "?:2", before: give(at(atOrigin, formRef4, 5000))},
		{cause: "points before the entries", stack: "?:2", before: give(at(atOrigin, formRef8, ^uint64(0)))},
		{cause: "outside every unit", stack: "?:2", before: give(at(atOrigin, formRefAddr, 0))},
		{cause: "form a cycle", stack: "?:2", before: func(_ *file, b *die) { b.with(at(atOrigin, formRef4, b)) }},
		{cause: "form a cycle", stack: "?:2", before: func(f *file, b *die) {
			far := entry(tagFunction, at(atSpecification, formRefAddr, b))
			f.units[0].root.add(far)
			b.with(at(atOrigin, formRefAddr, far))
		}},
		{cause: ".debug_ranges", before: func(_ *file, b *die) { b.add(entry(tagInlined, at(atRanges, formSecOffset, 50))) }},
		{cause: "runs past the end", stack: "b", after: line(0, 4, 1<<30)},
		{cause: "a line table of unknown version", stack: "b", after: line(4, 2, 0x605)},
		{cause: "ends in the middle", stack: "b", after: line(6, 4, 1<<30)},
		{cause: "line range or opcode base is 0", stack: "b", after: line(14, 1, 0)},
	} {
		t.Run(c.cause, func(t *testing.T) {
			if c.before == nil {
				c.before = func(*file, *die) {}
			}
			f := threeUnits(c.before)
			if c.after != nil {
				c.after(f)
			}
			f.list(f.units[2].offset, span{0x300, 0x310})
			x := f.index()
			got := describe(x.Resolve(nil, 0x200))
			if got != c.stack && (c.stack != "" || !strings.HasPrefix(got, "damage: ")) {
				t.Errorf("got %q, want %q or without that damage", got, c.stack)
			}
			wantProblem(t, x, c.cause)
			wantStack(t, x, 0x200, got)
			wantStack(t, x, 0x100, "a:1")
			wantStack(t, x, 0x300, "c:3")
			resolvertest.CheckNoAllocs(t, x, []uint64{0x100, 0x200, 0x300, 0x400})
		})
	}
}

func TestDamagedArangesHideNothing(t *testing.T) {
	for name, spoil := range map[string]func(f *file){
		"wrong unit":     func(f *file) { f.list(0, span{0x100, 0x400}) },
		"within a unit":  func(f *file) { f.list(11, span{0x200, 0x210}) },
		"past the units": func(f *file) { f.list(1<<30, span{0x200, 0x210}) },
		"version":        func(f *file) { f.list(0, span{0x100, 0x110}); f.section("aranges").put(4, 2, 9) },
		"length":         func(f *file) { f.list(0, span{0x100, 0x110}); f.section("aranges").put(0, 4, 9999) },
	} {
		t.Run(name, func(t *testing.T) {
			f := threeUnits(func(*file, *die) {})
			spoil(f)
			x := f.index()
			wantStack(t, x, 0x100, "a:1")
			wantStack(t, x, 0x200, "b:2")
			wantStack(t, x, 0x300, "c:3")
		})
	}
}

func TestUnreadableBaseAddress(t *testing.T) {
	f := newFile(v5)
	f.section("rnglists").bytes(rangeOffsets, 0x10, 0x20, rangeEnd)
	f.addUnit(entry(tagUnit, at(atLowPC, formAddrx, 9), f.lines(oneLine(0x10, 0x20, 5))).add(entry(tagFunction, named("far"), f.pointer(atRanges, 0))))
	x := f.writeUnits().index()
	wantStack(t, x, 0x10, "?:5")
	wantProblem(t, x, ".debug_addr")
}

func TestFileThatIsNotListed(t *testing.T) {
	got, x := fileAt(t, v5, &source{dir: "/w", files: []sourceFile{{"", "a.c"}}}, 2)
	if wantProblem(t, x, "file 2 is not in the line table"); got != "" {
		t.Errorf("got file %q, want none", got)
	}
}

var errFlaky = errors.New("the disk hiccuped")

// A flaky fails its reads while fails says so.
type flaky struct {
	io.ReaderAt
	fails func() bool
}

func (f flaky) ReadAt(p []byte, offset int64) (int, error) {
	if f.fails() {
		return 0, errFlaky
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func unreliable(sections dwarfidx.Sections, fails func(section string) bool) dwarfidx.Sections {
	for name, r := range sections {
		sections[name] = io.NewSectionReader(flaky{r, func() bool { return fails(name) }}, 0, r.Size())
	}
	return sections
}

func TestFailedReadsAreTriedAgain(t *testing.T) {
	for seed := range uint64(24) {
		d := newDice(seed)
		m := build(seed, style{format: pick(d, v4, v5), aranges: d.oneIn(2), siblings: d.oneIn(2), split: seed%2 == 0, oneStringTable: true})
		failures := 0
		fails := func(string) bool {
			if !d.oneIn(6) {
				return false
			}
			failures++
			return true
		}
		x := dwarfidx.New(unreliable(m.main.open(""), fails), m.order, always(unreliable(openPackage(m.pack()), fails)))
		want := answersOf(m.sources...)
		for _, addr := range m.addresses() {
			frames, err := x.Resolve(nil, addr)
			for tries := 0; errors.Is(err, errFlaky) && tries < 10000; tries++ {
				frames, err = x.Resolve(nil, addr)
			}
			want.check(t, "Resolve", addr, frames, err)
		}
		if must(t, errors.Join(x.Problems()...)); failures == 0 {
			t.Errorf("seed %d: no read failed", seed)
		}
	}
}

func TestFailedReadsDoNotUseUpTheBudget(t *testing.T) {
	f := newFile(v4)
	f.section("ranges").addr(0x100).addr(0x110).addr(0).addr(0)
	bulk := entry(tagVariable, at(atLocation, formBlock4, strings.Repeat("x", 1<<18)))
	f.whole([]*die{bulk, entry(tagFunction, named("f"), f.pointer(atRanges, 0))})
	broken := true
	x := dwarfidx.New(unreliable(f.open(""), func(section string) bool { return broken && section == ".debug_ranges" }), f.order)
	for range 100 {
		wantStack(t, x, 0x108, "reading .debug_ranges: the disk hiccuped")
	}
	broken = false
	wantStack(t, x, 0x108, "f")
}

// A section that ends before its size says gives right answers or admits to damage.
func TestCutSections(t *testing.T) {
	m := build(3, style{format: v5, aranges: true, siblings: true})
	want, addrs := answersOf(m.sources...), m.addresses()
	for name, whole := range m.main.open("") {
		for part := range int64(4) {
			sections := m.main.open("")
			sections[name] = io.NewSectionReader(io.NewSectionReader(whole, 0, whole.Size()*part/4), 0, whole.Size())
			x := dwarfidx.New(sections, m.order)
			results, err := symbolize.Batch(t.Context(), x, addrs)
			must(t, err)
			for i, r := range results {
				if !slices.Equal(r.Frames, want[addrs[i]]) {
					wantProblem(t, x, name+" at offset")
					wantProblem(t, x, "cut short")
					break
				}
			}
		}
	}
}

func TestUnsupportedIsNoDamage(t *testing.T) {
	for want, spoil := range map[string]func(*file){
		"DWARF version 6":                 func(f *file) { f.section("info").put(f.units[1].offset+4, 2, 6) },
		"a line table of a later version": func(f *file) { f.section("line").put(4, 2, 6) },
	} {
		f := threeUnits(func(*file, *die) {})
		spoil(f)
		x := f.index()
		for _, addr := range []uint64{0x100, 0x200} {
			x.Resolve(nil, addr)
		}
		wantStack(t, x, 0x300, "c:3")
		wantProblem(t, x, want+" is not supported")
		for _, problem := range x.Problems() {
			if _, damaged := errors.AsType[*symbolize.DamageError](problem); damaged || !errors.Is(problem, errors.ErrUnsupported) {
				t.Errorf("got %v", problem)
			}
		}
	}
}

// Xcode 8's dsymutil writes these.
func TestUnitWithoutAnEntryIsNoDamage(t *testing.T) {
	f := newFile(v4).whole([]*die{function("f", 0x100, 0x110)})
	f.section("info").uint(4, 7).uint(2, 3).offset(0).bytes(8)
	x := f.index()
	wantStack(t, x, 0x100, "f")
	wantStack(t, x, 0x200, "miss")
	if err := x.Survey(); err != nil || len(x.Problems()) > 0 {
		t.Errorf("got %v, and the problems %v", err, x.Problems())
	}
}
