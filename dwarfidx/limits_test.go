package dwarfidx_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

func TestInlineDepthLimit(t *testing.T) {
	nest := func(depth int) *dwarfidx.Index {
		origin, f := entry(tagFunction, named("g")), function("f", 0x100, 0x110)
		for d := f; depth > 0; depth-- {
			d = d.add(inlined(origin, 0x100, 0x110)).children[0]
		}
		return newFile(v5).whole([]*die{origin, f}).index()
	}
	wantStack(t, nest(1024), 0x100, strings.Repeat("g < ", 1024)+"f")
	wantStack(t, nest(1025), 0x100, "damage: inlined calls and their blocks nest deeper than the limit of 1024")
}

func TestInlineSpreadLimit(t *testing.T) {
	spread := func(size uint64) *dwarfidx.Index {
		origin, end := entry(tagFunction, named("g")), 0x100+size
		return newFile(v5).whole([]*die{origin, function("f", 0x80, 1<<40).add(inlined(origin, 0x100, 0x101), inlined(origin, end-1, end))}).index()
	}
	x := spread(1<<32 - 1)
	for addr, want := range map[uint64]string{0xff: "f", 0x100: "g < f", 0x101: "f", 1<<32 + 0xfe: "g < f", 1<<32 + 0xff: "f", 1<<33 + 0x100: "f"} {
		wantStack(t, x, addr, want)
	}
	wantStack(t, spread(1<<32), 0x100, "damage: the inlined calls of a function spread over more than the limit of 4 GiB")
}

func TestReferenceChainLimit(t *testing.T) {
	chain := func(length int) *dwarfidx.Index {
		entries := []*die{entry(tagFunction, named("f"))}
		for i := range length {
			entries = append(entries, entry(tagFunction, at(atOrigin, formRef4, entries[i])))
		}
		entries[length].with(code(0, 0x100, 0x110).attrs...)
		return newFile(v5).whole(entries).index()
	}
	wantStack(t, chain(16), 0x100, "f")
	x := chain(17)
	wantStack(t, x, 0x100, "?")
	wantProblem(t, x, "a chain of over 16")
}

func TestAttributeLimit(t *testing.T) {
	wide := func(count int) *dwarfidx.Index {
		variable := entry(tagVariable, slices.Repeat([]attribute{at(atLocation, formUdata, 1)}, count)...)
		return newFile(v5).whole([]*die{variable, function("f", 0x100, 0x110)}).index()
	}
	wantStack(t, wide(256), 0x100, "f")
	wantStack(t, wide(257), 0x100, "damage: an entry exceeds the limit of 256 attributes")
}

func TestPathLimit(t *testing.T) {
	name := strings.Repeat("x", 4093)
	if got, _ := fileAt(t, v5, &source{dir: "/w", files: []sourceFile{{"", name}}}, 1); got != "/w/"+name {
		t.Errorf("got a path of %d bytes, want 4096", len(got))
	}
	got, x := fileAt(t, v5, &source{dir: "/w", files: []sourceFile{{"", name + "x"}}}, 1)
	if wantProblem(t, x, "limit of 4096 bytes"); got != "" {
		t.Errorf("got a path of %d bytes, want none", len(got))
	}
}

func TestFileLimit(t *testing.T) {
	for count, want := range map[int]string{65534: "/a.c", 65535: "", 65537: ""} { // and entry 0
		got, x := fileAt(t, v4, &source{files: slices.Repeat([]sourceFile{{"", "/a.c"}}, count)}, count)
		if got != want {
			t.Errorf("file %d is %q, want %q", count, got, want)
		}
		if want == "" {
			wantProblem(t, x, "limit of 65535 files")
		}
	}
}

func TestColumnLimit(t *testing.T) {
	for column, want := range map[int]int{65535: 65535, 65536: 0, 65537: 0} {
		f := newFile(v5)
		x := f.whole(nil, f.lines(&sequence{span{0x100, 0x110}, []row{{0x100, position{1, 1, column}}}})).index()
		if frames, err := x.Resolve(nil, 0x100); err != nil || frames[0].Column != want {
			t.Errorf("column %d gives %+v, %v", column, frames, err)
		}
	}
}

func TestProblemsLimit(t *testing.T) {
	var functions []*die
	for i := range uint64(101) {
		functions = append(functions, code(tagFunction, 0x100+i, 0x101+i).with(at(atName, formStrp, i)))
	}
	x := newFile(v5).whole(functions).index()
	for i := range 101 {
		if wantStack(t, x, uint64(0x100+i), "?"); len(x.Problems()) < min(i+1, 100) || len(x.Problems()) > 100 { // neighbours add theirs early
			t.Fatalf("%d problems after %d faults", len(x.Problems()), i+1)
		}
	}
}

func allocated(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestUnitThatOnlyClaimsToBeHuge(t *testing.T) {
	for size, want := range map[uint64]string{1 << 30: "cut short", 1<<30 + 1: "exceed the limit of 1073741824"} {
		f := newFile(v4).whole([]*die{function("f", 0x100, 0x110)})
		f.section("info").put(0, 4, size-4)
		sections := f.open("")
		sections[".debug_info"] = io.NewSectionReader(sections[".debug_info"], 0, int64(size))
		x := dwarfidx.New(sections, f.order)
		if n := allocated(func() { x.Resolve(nil, 0x100) }); n > 1<<20 {
			t.Errorf("allocated %d bytes", n)
		}
		wantProblem(t, x, want)
	}
}

// Each of these files has many references to one large thing.
func TestWorkBudget(t *testing.T) {
	const many, large = 2000, 1 << 18
	huge := strings.Repeat("x", large)
	calls := func(f *file, origin func() *die, others ...*die) {
		caller := function("f", 0x100, 0x100+many)
		for i := range uint64(many) {
			others = append(others, origin())
			caller.add(inlined(others[len(others)-1], 0x100+i, 0x101+i))
		}
		f.whole(append(others, caller))
	}
	sharing := func(target *die) func(*file) {
		return func(f *file) {
			calls(f, func() *die {
				return entry(tagFunction, at(atInline, formData1, 1), at(atSpecification, formRef4, target))
			}, target)
		}
	}
	for name, write := range map[string]func(f *file){
		"inline string": sharing(entry(tagFunction, named(huge))),
		"entry":         sharing(entry(tagFunction, at(atLocation, formString, huge))),
		"shared string": func(f *file) {
			name := at(atName, formStrp, f.intern("str", strings.Repeat(huge, 8)))
			line := 0 // which makes each another function
			calls(f, func() *die { line++; return entry(tagFunction, name, at(atDeclLine, formUdata, line)) })
		},
		"range list": func(f *file) {
			for i := range uint64(large / 16) {
				f.section("ranges").addr(i + 1).addr(i + 1)
			}
			f.section("ranges").addr(0).addr(0)
			f.whole(slices.Repeat([]*die{entry(tagFunction, f.pointer(atRanges, 0))}, many))
		},
		"directory": func(f *file) {
			s, q := &source{files: []sourceFile{{huge[:4000], "a"}}}, oneLine(0x100, 0x100+4*many, 1)
			for i := 1; i < many; i++ {
				s.files = append(s.files, sourceFile{huge[:4000], fmt.Sprint(i)})
				q.rows = append(q.rows, row{0x100 + 4*uint64(i), position{file: i + 1}})
			}
			s.sequences = []*sequence{q}
			f.whole(nil, f.pointer(atStmtList, f.lineTable(newDice(0), s)))
		},
		"abbreviations": func(f *file) {
			for range large / 8 {
				f.section("abbrev").bytes(2, tagVariable, 0, atLocation, formData1, 0, 0)
			}
			f.section("abbrev").bytes(1, tagUnit, 0, 0, 0, 0)
			for i := range uint64(many) {
				f.section("info").uint(4, 8).uint(2, 4).offset(7*i).bytes(8, 1)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFile(v4)
			write(f)
			x := f.indexWithin(budget.New(0, 8<<20))
			if n := allocated(func() { x.Resolve(nil, 0x100) }); n > many*large/8 {
				t.Errorf("allocated %d bytes", n)
			}
			for addr := uint64(0); addr < 4*many && len(x.Problems()) == 0; addr++ {
				x.Resolve(nil, 0x100+addr)
			}
			wantProblem(t, x, "budget of 8.0 MiB")
		})
	}
}

// Tiny units that take turns at two large tables, as dwz may leave them.
func TestSharedAbbreviationsAreWithinTheBudget(t *testing.T) {
	f := newFile(v4)
	var tables [2]uint64
	for i := range tables {
		tables[i] = f.section("abbrev").pos()
		for code := range uint64(1000) {
			f.section("abbrev").uleb(code+2).bytes(tagVariable, 0, 0, 0)
		}
		f.section("abbrev").bytes(1, tagPartial, 0, 0, 0, 0)
	}
	for i := range 2000 {
		f.section("info").uint(4, 8).uint(2, 4).offset(tables[i%2]).bytes(8, 1)
	}
	x := f.index()
	if wantStack(t, x, 0x100, "miss"); len(x.Problems()) > 0 {
		t.Error(x.Problems())
	}
}

func (f *file) indexWithin(account *budget.Account) *dwarfidx.Index {
	sections := f.open("")
	for name, r := range sections {
		sections[name] = io.NewSectionReader(section.NewReader(r, account), 0, r.Size())
	}
	return dwarfidx.New(sections, f.order)
}

// After llvm-link and the assembler, all units have one line table.
func TestSharedLineTableIsDecodedOnce(t *testing.T) {
	const units, rowsEach = 500, 100
	f, q := newFile(v4), oneLine(0x1000, 0x1000+4*units*rowsEach, 1)
	for i := 1; i < units*rowsEach; i++ {
		q.rows = append(q.rows, row{0x1000 + 4*uint64(i), position{file: 1, line: 1 + i}})
	}
	lines := f.pointer(atStmtList, f.lineTable(newDice(0), &source{files: []sourceFile{{"", "a.c"}}, sequences: []*sequence{q}}))
	startOf := func(unit int) uint64 { return 0x1000 + 4*rowsEach*uint64(unit) }
	for i := range units {
		f.addUnit(code(tagUnit, startOf(i), startOf(i+1)).with(lines, at(atCompDir, formString, fmt.Sprint("/w", i%3))))
	}
	x := f.writeUnits().indexWithin(budget.New(0, 8<<20))
	for i := range units {
		frames, err := x.Resolve(nil, startOf(i))
		if err != nil || frames[0].Line != 1+i*rowsEach || frames[0].File != fmt.Sprint("/w", i%3, "/a.c") {
			t.Fatalf("unit %d: got %+v and %v", i, frames, err)
		}
	}
}

func TestBatchOfDeepAnswersIsBounded(t *testing.T) {
	origin, outer := entry(tagFunction, named("g")), function("f", 0x1000, 0x11000)
	for d, depth := outer, 0; depth < 1000; depth++ {
		d = d.add(inlined(origin, 0x1000, 0x11000)).children[0]
	}
	var addrs []uint64
	for addr := range uint64(2000) {
		addrs = append(addrs, 0x1000+addr)
	}
	results, err := symbolize.Batch(t.Context(), newFile(v5).whole([]*die{origin, outer}).index(), addrs)
	must(t, err)
	frames := 0
	for _, r := range results {
		frames += len(r.Frames)
		if len(r.Frames) != 1001 && !errors.Is(r.Err, symbolize.ErrBudget) {
			t.Fatalf("got %d frames and %v", len(r.Frames), r.Err)
		}
	}
	if frames == 0 || frames > 500_000 {
		t.Errorf("the results have %d frames", frames)
	}
}
