package dwarfidx_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/symbolize"
)

func code(tag, start, end uint64) *die {
	return entry(tag, at(atLowPC, formAddr, start), at(atHighPC, formUdata, end-start))
}

func named(name string) attribute { return at(atName, formString, name) }

func function(name string, start, end uint64) *die {
	return code(tagFunction, start, end).with(named(name))
}

func inlined(origin *die, start, end uint64) *die {
	return code(tagInlined, start, end).with(at(atOrigin, formRef4, origin))
}

// oneLine is code that is all on one line of the first file.
func oneLine(start, end uint64, line int) *sequence {
	return &sequence{span{start, end}, []row{{start, position{file: 1, line: line}}}}
}

// lines writes a line table for the file /a.c.
func (f *file) lines(sequences ...*sequence) attribute {
	return f.pointer(atStmtList, f.lineTable(newDice(0), &source{files: []sourceFile{{"", "/a.c"}}, sequences: sequences}))
}

// whole adds a unit that claims nearly all addresses, and writes the file.
func (f *file) whole(entries []*die, attrs ...attribute) *file {
	f.addUnit(code(tagUnit, 2, f.maxAddress()).with(attrs...).add(entries...))
	return f.writeUnits()
}

// describe gives "name:line < caller:line", "miss", or the damage.
func describe(frames []symbolize.Frame, err error) string {
	if damage, ok := errors.AsType[*symbolize.DamageError](err); ok {
		return "damage: " + damage.Cause
	} else if errors.Is(err, symbolize.ErrNotFound) {
		return "miss"
	} else if err != nil {
		return err.Error()
	}
	var parts []string
	for _, f := range frames {
		parts = append(parts, strings.TrimSuffix(fmt.Sprint(cmp.Or(f.Function, "?"), ":", f.Line), ":0"))
	}
	return strings.Join(parts, " < ")
}

// wantStack asks cold, warm, and in a batch after the address before.
func wantStack(t *testing.T, x *dwarfidx.Index, addr uint64, want string) {
	t.Helper()
	cold, warm := describe(x.Resolve(nil, addr)), describe(x.Resolve(nil, addr))
	results, err := symbolize.Batch(t.Context(), x, []uint64{addr - 1, addr})
	must(t, err)
	if batch := describe(results[1].Frames, results[1].Err); cold != want || warm != want || batch != want {
		t.Errorf("at %#x got %.200q, then %.200q, in a batch %.200q; want %.200q", addr, cold, warm, batch, want)
	}
}

func wantProblem(t *testing.T, x *dwarfidx.Index, cause string) {
	t.Helper()
	if got := fmt.Sprint(x.Problems()); !strings.Contains(got, cause) {
		t.Errorf("got problems %.500s, want %q", got, cause)
	}
}

func TestDiscardedCode(t *testing.T) {
	for _, format := range allFormats() {
		for _, grave := range []uint64{0, format.maxAddress(), format.maxAddress() - 1} {
			f := newFile(format)
			if format.version == 5 {
				f.section("rnglists").bytes(rangeBase).addr(grave).bytes(rangeOffsets).uleb(0x1008).uleb(0x2000).bytes(rangeEnd)
			} else { // where 0 would end a list, linkers write 1
				f.section("ranges").addr(format.maxAddress()).addr(cmp.Or(grave, 1)).addr(0x1008).addr(0x2000).addr(0).addr(0)
			}
			dead := oneLine(grave, grave+0x4000, 66)
			x := f.whole([]*die{
				function("dead", grave, grave+0x4000),
				entry(tagFunction, named("dead"), f.pointer(atRanges, 0)),
				function("live", 0x1000, 0x1010),
			}, f.lines(dead, oneLine(0x1000, 0x1010, 7))).index()
			wantStack(t, x, 0x100c, "live:7")
			for _, addr := range []uint64{0, 0x800, 0x1010, grave} {
				wantStack(t, x, addr, "miss")
			}
			must(t, errors.Join(x.Problems()...))
		}
	}
}

func TestCodeRange(t *testing.T) {
	f := newFile(v5)
	f.addUnit(code(tagUnit, 0x1000, 0x3000).add(function("dead", 0x40, 0x4000), function("live", 0x1000, 0x1010), function("last", 0x1ff0, 0x2020)))
	x := f.writeUnits().index(dwarfidx.CodeRange(0x1000, 0x2010))
	wantStack(t, x, 0x1000, "live")
	wantStack(t, x, 0x1010, "miss")
	wantStack(t, x, 0x200f, "last")
	wantStack(t, x, 0x2010, "miss") // even with its neighbour's answer at hand

	f = newFile(v5)
	f.addUnit(code(tagUnit, 0, 0x10).with(f.lines(oneLine(0, 0x10, 3))).add(function("reset", 0, 0x10)))
	wantStack(t, f.writeUnits().index(dwarfidx.CodeRange(0, 0x10)), 0, "reset:3")
}

func TestOverlappingFunctions(t *testing.T) {
	x := newFile(v5).whole([]*die{
		function("long", 0x100, 0x200), function("short", 0x100, 0x120), function("twin", 0x100, 0x120), function("later", 0x110, 0x130),
	}).index()
	for addr, want := range map[uint64]string{0x100: "short", 0x110: "later", 0x12f: "later", 0x130: "long"} {
		wantStack(t, x, addr, want)
	}
}

func TestFoldedFunctionsKeepNameAndLineTogether(t *testing.T) {
	f := newFile(v5)
	declared := func(name string, line int) *die {
		return function(name, 0x100, 0x110).with(at(atDeclFile, formData1, 1), at(atDeclLine, formData1, line))
	}
	lines := f.lines(oneLine(0x100, 0x110, 11), oneLine(0x100, 0x110, 31), oneLine(0x100, 0x110, 21))
	wantStack(t, f.whole([]*die{declared("b", 20), declared("a", 10), declared("c", 30)}, lines).index(), 0x104, "b:21")
}

// dwz gives each partial unit the line table of a unit that it came from.
func TestPartialUnitsClaimNoCode(t *testing.T) {
	f := newFile(v4)
	lines := f.lines(oneLine(0x100, 0x110, 5))
	f.addUnit(entry(tagPartial, lines).add(entry(tagVariable)))
	f.addUnit(code(tagUnit, 0x100, 0x110).with(lines).add(function("f", 0x100, 0x110)))
	wantStack(t, f.writeUnits().index(), 0x100, "f:5")
}

// An abstract function may hold an inlined call for the concrete ones to point at.
func TestOriginThatIsACall(t *testing.T) {
	leaf := entry(tagFunction, named("leaf"), at(atInline, formData1, 1), at(atDeclLine, formData1, 3))
	call := entry(tagInlined, at(atOrigin, formRef4, leaf), at(atCallLine, formData1, 99))
	x := newFile(v4).whole([]*die{leaf, entry(tagFunction).add(call), function("f", 0x100, 0x110).add(inlined(call, 0x100, 0x110))}).index()
	if frames, err := x.Resolve(nil, 0x100); describe(frames, err) != "leaf < f" || frames[0].StartLine != 3 {
		t.Errorf("got %+v, %v; want leaf, declared on line 3", frames, err)
	}
}

func TestLinkageNames(t *testing.T) {
	linked := func(name string, start uint64) *die {
		return function("f", start, start+1).with(at(atLinkageName, formString, name))
	}
	symbols := dwarfidx.LinkageNames(func(entry uint64, name string) (string, error) { return fmt.Sprintf("%s@%x", name, entry), nil })
	for language, want := range map[int]string{languageC: "f", languageCPP: "f@100"} {
		x := newFile(v5).whole([]*die{function("f", 0x100, 0x110), linked("_Z1gv", 0x200), linked("_ZN1AC4Ev", 0x300)}, at(atLanguage, formData1, language)).index(symbols)
		wantStack(t, x, 0x104, want)
		wantStack(t, x, 0x200, "_Z1gv")
		wantStack(t, x, 0x300, "_ZN1AC4Ev@300")
	}
}

func TestLinkageNamesAreAskedForAgain(t *testing.T) {
	failure := io.ErrClosedPipe
	symbols := dwarfidx.LinkageNames(func(uint64, string) (string, error) { return "_ZL1fv", failure })
	x := newFile(v5).whole([]*die{function("f", 0x100, 0x110)}, at(atLanguage, formData1, languageCPP)).index(symbols)
	if _, err := x.Resolve(nil, 0x100); !errors.Is(err, failure) {
		t.Errorf("while reads fail, got error %v", err)
	}
	failure = nil
	wantStack(t, x, 0x100, "_ZL1fv")
}

// fileAt resolves an address in a unit whose only line is in the given file.
func fileAt(t *testing.T, format format, s *source, number int) (string, *dwarfidx.Index) {
	t.Helper()
	f := newFile(format)
	s.sequences = []*sequence{{span{0x100, 0x110}, []row{{0x100, position{file: number, line: 5}}}}}
	x := f.whole(nil, at(atCompDir, formString, s.dir), f.pointer(atStmtList, f.lineTable(newDice(0), s))).index()
	frames, err := x.Resolve(nil, 0x100)
	must(t, err)
	return frames[0].File, x
}

func TestPaths(t *testing.T) {
	for _, c := range [][4]string{
		{"/", "", "a.c", "/a.c"},
		{"./build", "", "a.c", "./build/a.c"},
		{"/w", "../x", "a.c", "/w/../x/a.c"},
		{`C:\w`, "sub", "a.c", `C:\w\sub\a.c`},
		{`C:\w`, "D:/sdk", "a.c", "D:/sdk/a.c"},
		{"/w", "sub", `\\host\a.c`, `\\host\a.c`},
	} {
		for _, format := range []format{v4, v5} {
			if got, _ := fileAt(t, format, &source{dir: c[0], files: []sourceFile{{c[1], c[2]}}}, 1); got != c[3] {
				t.Errorf("%v: %q gives %q", format, c, got)
			}
		}
	}
}

func TestZerosAfterTheLastUnit(t *testing.T) {
	for count := range 10 {
		f := newFile(v4).whole([]*die{function("f", 0x100, 0x110)})
		f.section("info").bytes(make([]byte, count)...)
		x := f.index()
		wantStack(t, x, 0x100, "f")
		must(t, errors.Join(x.Problems()...))
	}
}

func TestMoreFunctionsInAPageThanTilesFit(t *testing.T) {
	var functions []*die
	for addr := uint64(0x100); addr < 0x200; addr++ {
		functions = append(functions, function(fmt.Sprint(addr), addr, addr+1))
	}
	x := newFile(v5).whole(functions).index()
	for addr := uint64(0x100); addr < 0x200; addr++ {
		wantStack(t, x, addr, fmt.Sprint(addr))
	}
}

func TestFunctionThatEndsAtZeroIsDropped(t *testing.T) {
	for _, format := range allFormats() {
		if format.maxAddress() != 1<<32-1 {
			continue
		}
		f := newFile(format)
		x := f.whole([]*die{function("endless", 0x1008, 1<<32), function("live", 0x1000, 0x1010)}, f.lines(oneLine(0x1000, 0x1010, 7))).index()
		wantStack(t, x, 0x100c, "live:7")
	}
}

func TestCallThatEndsAtZeroLastsAsItsLinesDo(t *testing.T) {
	for _, format := range allFormats() {
		if format.maxAddress() != 1<<32-1 || format.version < 4 { // where the end is a length
			continue
		}
		f, leaf := newFile(format), entry(tagFunction, named("leaf"))
		call := entry(tagInlined, at(atLowPC, formAddr, uint64(0x1004)), at(atHighPC, formData4, uint64(1<<32-0x1004)),
			at(atOrigin, formRef4, leaf), at(atCallFile, formData1, 1), at(atCallLine, formData1, 20))
		lines := &sequence{span: span{0x1000, 0x1010}}
		for i, line := range []int{19, 4, 5, 21} {
			lines.rows = append(lines.rows, row{0x1000 + 4*uint64(i), position{file: 1, line: line}})
		}
		x := f.whole([]*die{leaf, function("outer", 0x1000, 0x1010).add(call)}, f.lines(lines)).index()
		wantStack(t, x, 0x100b, "leaf:5 < outer:20")
		wantStack(t, x, 0x100c, "outer:21")
	}
}
