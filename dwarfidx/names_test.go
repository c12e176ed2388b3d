package dwarfidx_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/symkit/symkit/dwarfidx"
)

func TestCallWithoutFileLiesInItsCallers(t *testing.T) {
	for _, declared := range []bool{true, false} {
		f := newFile(v5)
		outer, middle, leaf := function("outer", 0x100, 0x140), entry(tagFunction, named("middle")), entry(tagFunction, named("leaf"))
		rows := []row{{0x100, position{file: 3, line: 30}}}
		if declared {
			outer.with(at(atDeclFile, formData1, 1))
			middle.with(at(atDeclFile, formData1, 2))
		} else { // as from Zig, where only the rows tell
			rows = append(rows, row{0x110, position{file: 2, line: 21}}, row{0x120, position{file: 1, line: 11}})
		}
		outer.add(inlined(middle, 0x100, 0x120).with(at(atCallLine, formData1, 10)).add(inlined(leaf, 0x100, 0x110).with(at(atCallLine, formData1, 20))))
		s := &source{files: []sourceFile{{"", "/outer"}, {"", "/middle"}, {"", "/leaf"}}, sequences: []*sequence{{span{0x100, 0x140}, rows}}}
		frames, err := f.whole([]*die{middle, leaf, outer}, f.pointer(atStmtList, f.lineTable(newDice(0), s))).index().Resolve(nil, 0x104)
		must(t, err)
		var got []string
		for _, frame := range frames {
			got = append(got, fmt.Sprint(frame.File, ":", frame.Line))
		}
		if want := []string{"/leaf:30", "/middle:20", "/outer:10"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFunctionNames(t *testing.T) {
	const languageSwift = 0x1e
	report := dwarfidx.FunctionNames(func(_ context.Context, f dwarfidx.Function) (string, error) { return fmt.Sprint(f), nil })
	for language, isShort := range map[int]bool{languageC: false, languageCPP: true, languageSwift: true} {
		f := newFile(v5)
		x := f.whole([]*die{
			function("f", 100, 110), function("g", 200, 210).with(at(atLinkageName, formString, "_Z1gv")), function("__hidden#1_", 300, 310),
		}, at(atLanguage, formData1, language), f.lines(oneLine(200, 210, 5), oneLine(200, 210, 5))).index(report)
		wantStack(t, x, 104, fmt.Sprintf("{f 100 %t false}", isShort))
		wantStack(t, x, 204, "{_Z1gv 200 false true}:5")
		wantStack(t, x, 304, "{__hidden#1_ 300 true false}")
	}
}

func TestUndecorate(t *testing.T) {
	const atProducer = 0x25
	for _, c := range [][3]string{
		{"clang", "_f@8", "f"}, {"clang", "@f@8", "f"}, {"clang", "f@@16", "f"}, {"clang", "__Z1fi@4", "_Z1fi"},
		{"clang", "_Z1fi", "_Z1fi"}, {"clang", "?f@@YGHH@Z", "?f@@YGHH@Z"}, {"clang", "@8", "@8"},
		{"GNU C17", "_f@8", "_f"}, {"GNU C++17", "_Z1fi@4", "_Z1fi"}, {"GNU C17", "@f@8", "f"},
	} {
		callee := entry(tagFunction, at(atLinkageName, formString, c[1]))
		caller := code(tagFunction, 0x100, 0x110).with(at(atOrigin, formRef4, callee)).add(inlined(callee, 0x100, 0x110))
		x := newFile(v5).whole([]*die{callee, caller}, at(atProducer, formString, c[0])).index(dwarfidx.Undecorate())
		wantStack(t, x, 0x104, c[2]+" < "+c[2])
	}
}

func TestQualifiedNamesEndAtACycle(t *testing.T) {
	scope := entry(tagStruct, named("S"))
	f := function("f", 0x100, 0x110)
	scope.with(at(atSpecification, formRef4, scope)).add(f)
	wantStack(t, newFile(v5).whole([]*die{scope}, at(atLanguage, formData1, languageCPP)).index(dwarfidx.QualifiedNames()), 0x104, "f")
}

// Link-time optimization makes most calls lead to other units, which are costly to open.
func TestCallIntoAnotherUnitIsNamedOnNeed(t *testing.T) {
	f := threeUnits(func(f *file, b *die) {
		sound, cyclic := entry(tagFunction, named("inner")), entry(tagFunction)
		cyclic.with(at(atOrigin, formRef4, cyclic))
		f.units[0].root.add(sound, cyclic)
		b.add(code(tagInlined, 0x200, 0x204).with(at(atOrigin, formRefAddr, sound)),
			code(tagInlined, 0x208, 0x20c).with(at(atOrigin, formRefAddr, cyclic)))
	})
	x := f.index()
	wantStack(t, x, 0x200, "inner:2 < b")
	if problems := x.Problems(); len(problems) != 0 {
		t.Errorf("a call that was not asked for has been read: %v", problems)
	}
	wantStack(t, x, 0x208, "?:2 < b")
	wantProblem(t, x, "form a cycle")
}
