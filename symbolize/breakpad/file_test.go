package breakpad_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

const module = "MODULE Linux x86_64 42A63D98DFFE10DD6E829E05F3B94A930 app\n"

// sample has a record of each kind.
const sample = module + `INFO CODE_ID 983DA642FEDFDD106E829E05F3B94A93317765D2
FILE 7 /src/größe.c
FILE 90000000000 /src/my header.h
INLINE_ORIGIN 3 middle(int, char)
INLINE_ORIGIN 1 leaf
FUNC 100 40 0 outer()
INLINE 0 12 7 3 108 10 130 8
INLINE 1 5 90000000000 1 110 4
100 8 11 7
108 8 4 90000000000
110 4 2 90000000000
114 2c 13 7
FUNC m 180 10 8 folded
180 10 20 7
PUBLIC 80 0 before
PUBLIC m 160 0 between
PUBLIC 200 0 after
PUBLIC 210 0 last
STACK CFI INIT 100 40 .cfa: $rsp 8 + .ra: .cfa -8 + ^
STACK WIN 4 180 10 1 0 0 0 0 0 1 $eip 4 + ^ =
`

var sampleAnswers = map[uint64]string{
	0x7f:   "",
	0x80:   "before :0",
	0xff:   "before :0",
	0x100:  "outer() /src/größe.c:11",
	0x108:  "middle(int, char) /src/my header.h:4 < outer() /src/größe.c:12",
	0x113:  "leaf /src/my header.h:2 < middle(int, char) /src/my header.h:5 < outer() /src/größe.c:12",
	0x118:  "outer() /src/größe.c:13",
	0x130:  "middle(int, char) /src/größe.c:13 < outer() /src/größe.c:12",
	0x140:  "",
	0x17f:  "between :0",
	0x180:  "folded /src/größe.c:20",
	0x190:  "",
	0x20f:  "after :0",
	0xfff:  "last :0",
	0x1000: "",
}

func open(t testing.TB, text string) *breakpad.File {
	t.Helper()
	f, err := breakpad.OpenReader(strings.NewReader(text), int64(len(text)))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// dumped returns what dump_syms wrote for a fixture.
func dumped(t testing.TB, name string) string {
	paths, _ := filepath.Glob(fixture.Path(t, "breakpad/"+name+"/*/*.sym"))
	if len(paths) != 1 {
		t.Fatalf("%s has the symbols %q", name, paths)
	}
	text, err := os.ReadFile(paths[0])
	must(t, err)
	return string(text)
}

func describe(frames []symbolize.Frame) string {
	var parts []string
	for _, f := range frames {
		parts = append(parts, fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line))
	}
	return strings.Join(parts, " < ")
}

// answer is "" for a miss.
func answer(r symbolize.Resolver, addr uint64) string {
	frames, err := r.Resolve(nil, addr)
	switch {
	case symbolize.IsPermanent(err):
		return "damage"
	case err != nil && !errors.Is(err, symbolize.ErrBetweenSymbols):
		return err.Error()
	}
	return describe(frames)
}

func checkAnswers(t *testing.T, r symbolize.Resolver, answers map[uint64]string) {
	t.Helper()
	for addr, want := range answers {
		if got := answer(r, addr); got != want {
			t.Errorf("at %#x: got %.200q, want %.200q", addr, got, want)
		}
	}
}

// readAll makes r decode everything, and returns the offsets of its problems.
func readAll(r symbolize.Resolver) (problems []int) {
	for range symbolize.Ranges(r, 0, math.MaxUint64) {
	}
	for _, problem := range symbolize.Problems(r) {
		problems = append(problems, int(problem.(*symbolize.DamageError).Offset))
	}
	return problems
}

func TestContract(t *testing.T) {
	var hits, misses []uint64
	for addr, want := range sampleAnswers {
		if want == "" {
			misses = append(misses, addr)
		} else {
			hits = append(hits, addr)
		}
	}
	f := open(t, sample)
	resolvertest.Check(t, f, hits, append(misses, 0, math.MaxUint64))
	resolvertest.CheckNoAllocs(t, f, slices.Concat(hits, misses))
}

func TestOutputOfDumpSyms(t *testing.T) {
	for _, name := range []string{"gcc5.elf", "clang5.elf"} {
		f := open(t, dumped(t, name))
		frames, err := f.Resolve(nil, fixture.Mark(t, name, "leaf"))
		if err != nil {
			t.Fatal(err)
		}
		var want []symbolize.Frame
		for _, mark := range []string{"leaf", "middle-calls", "outer-calls"} {
			file, line := fixture.Line(t, mark)
			want = append(want, symbolize.Frame{
				Function: strings.TrimSuffix(mark, "-calls"), File: "/src/" + file, Line: line,
				Entry: fixture.Symbol(t, name, "outer").Value, Inlined: mark != "outer-calls", Source: "breakpad",
			})
		}
		for i := range frames {
			frames[i].File = path.Clean(frames[i].File)
		}
		if !slices.Equal(frames, want) {
			t.Errorf("%s: got %+v, want %+v", name, frames, want)
		}
		if readAll(f) != nil {
			t.Errorf("%s: %v", name, f.Problems())
		}
	}
}

func TestRecords(t *testing.T) {
	for name, c := range map[string]struct {
		text    string
		answers map[uint64]string
	}{
		"the old layout of INLINE": {
			"FILE 0 a.c\nFILE 1 b.h\nFILE 2 c.h\nINLINE_ORIGIN 0 1 middle(int, int)\nINLINE_ORIGIN 1 -1 leaf\n" +
				"FUNC 10 10 0 f\nINLINE 0 7 0 10 4 18 4\nINLINE 1 8 1 18 2\n10 4 3 1\n14 4 9 0\n18 2 1 2\n",
			map[uint64]string{0x10: "middle(int, int) b.h:3 < f :7", 0x14: "f a.c:9", 0x18: "leaf c.h:1 < middle(int, int) b.h:8 < f :7"},
		},
		"records in any order": {
			"STACK CFI 1 x\nPUBLIC 30 0 q\nPUBLIC 8 0 p\nFUNC 20 4 0 g\nFUNC 10 4 0 f\n12 2 6 0\nSTACK CFI 1 x\nFILE 0 a.c\n10 2 5 0\n",
			map[uint64]string{0xf: "p :0", 0x10: "f a.c:5", 0x12: "f a.c:6", 0x14: "", 0x20: "g :0", 0x30: "q :0"},
		},
		"overlaps": {
			"FILE 0 a.c\nFILE 0 b.c\nFUNC 10 10 0 f\n10 0 1 0\n10 8 2 0\n10 8 3 0\nFUNC 10 20 0 g\nFUNC 18 10 0 h\n" +
				"PUBLIC 10 0 alias\nPUBLIC 1c 0 label\nPUBLIC 40 0 p\nPUBLIC 40 0 q\n",
			map[uint64]string{0x10: "f a.c:2", 0x1c: "f :0", 0x20: "", 0x41: "p :0"},
		},
		"a FUNC of no size ends a PUBLIC, and hides none": {
			"FUNC 20 0 0 f\nFUNC 30 0 0 g\nPUBLIC 10 0 p\nPUBLIC 30 0 q\n",
			map[uint64]string{0x1f: "p :0", 0x20: "", 0x31: "q :0"},
		},
		"names and files that the writer did not know": {
			"INLINE_ORIGIN 0 <name omitted>\nFUNC 10 4 0 f\nINLINE 0 3 -1 0 10 4\n10 4 5 -1\nFUNC 20 4 0\n",
			map[uint64]string{0x10: " :5 < f :3", 0x20: " :0"},
		},
		"names that look like fields": {
			"FILE 0 12 monkeys.c\nINLINE_ORIGIN 0 12\nFUNC 10 4 0 m\nINLINE 0 3 0 0 10 4\n",
			map[uint64]string{0x10: "12 :0 < m 12 monkeys.c:3"},
		},
		"upper-case and 64-bit addresses": {
			"FILE 0 a.c\nFUNC FFFFFFFF81000000 A 0 f\nFFFFFFFF81000000 A 5 0\n",
			map[uint64]string{0xffffffff81000009: "f a.c:5", 0xffffffff8100000a: ""},
		},
		"a long name": {
			"FUNC 10 4 0 " + strings.Repeat("n", 1<<20) + "\nFUNC 20 4 0 g\n",
			map[uint64]string{0x10: strings.Repeat("n", 1<<20) + " :0", 0x20: "g :0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, module+c.text)
			checkAnswers(t, f, c.answers)
			if readAll(f) != nil {
				t.Error(f.Problems())
			}
		})
	}
}

func TestModule(t *testing.T) {
	f := open(t, "MODULE windows x86 34060D222DBB44E5AA72243CE8326C2F1a my app.pdb\r\nINFO GENERATOR x\r\nINFO CODE_ID 5DDC1E9A6C000 my app.exe\r\n")
	want := breakpad.Module{OS: "windows", Arch: "x86", DebugID: "34060D222DBB44E5AA72243CE8326C2F1a", Name: "my app.pdb", CodeID: "5DDC1E9A6C000", CodeFile: "my app.exe"}
	if got := f.Module(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := open(t, module+"INFO CODE_ID 983D").Module().CodeID; got != "" {
		t.Errorf("a line that was cut gave the code ID %q", got)
	}
	for text, isDamage := range map[string]bool{
		"": false, "\x7fELF\x02\x01\x01\x00": false, "\x00": false, "FUNC 1 1 0 f\n": false, "MODULES a b c d\n": false,
		"MODULE Linux x86_64 42A6": true, "MODULE Linux x86_64\n": true,
	} {
		_, err := breakpad.OpenReader(strings.NewReader(text), int64(len(text)))
		if symbolize.IsPermanent(err) != isDamage || errors.Is(err, breakpad.ErrFormat) == isDamage {
			t.Errorf("%q: got error %v", text, err)
		}
	}
}

// savedForms returns text as people and their tools save it.
func savedForms(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(crlf)
		return encoded
	}
	return map[string]string{
		"clean":             text,
		"CRLF":              crlf,
		"BOM":               "\ufeff" + text,
		"blank lines":       "\n \r\n" + strings.ReplaceAll(text, "\n", "\n\n\t\n"),
		"spaces":            strings.ReplaceAll(text, "\n", " \n  "),
		"UTF-16LE":          utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":          utf16(unicode.BigEndian, unicode.UseBOM),
		"unmarked UTF-16LE": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"unmarked UTF-16BE": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	}
}

func TestTextAsItIsSaved(t *testing.T) {
	want := breakpad.Module{OS: "Linux", Arch: "x86_64", DebugID: "42A63D98DFFE10DD6E829E05F3B94A930", Name: "app", CodeID: "983DA642FEDFDD106E829E05F3B94A93317765D2"}
	for name, text := range savedForms(sample) {
		t.Run(name, func(t *testing.T) {
			f := open(t, text)
			checkAnswers(t, f, sampleAnswers)
			if readAll(f) != nil || f.Module() != want {
				t.Errorf("got %+v, with problems %v", f.Module(), f.Problems())
			}
		})
	}
}

func TestIndexedToGSYM(t *testing.T) {
	var stored bytes.Buffer
	if _, err := gsym.Write(t.Context(), &stored, open(t, sample)); err != nil {
		t.Fatal(err)
	}
	index, err := gsym.OpenBytes(stored.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	checkAnswers(t, index, sampleAnswers)
}
