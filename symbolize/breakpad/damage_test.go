package breakpad_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func TestBadLineSpoilsLittle(t *testing.T) {
	outerIsSpoiled := map[uint64]string{0x100: "damage", 0x108: "damage", 0x113: "damage", 0x118: "damage", 0x130: "damage"}
	for _, c := range []struct {
		good, bad string
		changed   map[uint64]string
	}{
		{"100 8 11 7", "100 8 eleven 7", map[uint64]string{0x100: "outer() :0"}},
		{"100 8 11 7", "100 8 11 7 7", map[uint64]string{0x100: "outer() :0"}},
		{"100 8 11 7", "100 8 -11 7", map[uint64]string{0x100: "outer() :0"}},
		{"100 8 11 7", "100 ffffffffffffffff 11 7", map[uint64]string{0x100: "outer() :0"}},
		{"100 8 11 7", "100 8 11 8", map[uint64]string{0x100: "outer() :11"}},
		{"INLINE 1 5 90000000000 1 110 4", "INLINE 1 5 90000000000 1 110 x", outerIsSpoiled},
		{"INLINE 1 5 90000000000 1 110 4", "INLINE 2 5 90000000000 1 110 4", outerIsSpoiled},
		{"INLINE 1 5 90000000000 1 110 4", "INLINE 1 5", outerIsSpoiled},
		{"INLINE 1 5 90000000000 1", "INLINE 1 5 90000000000 2", map[uint64]string{0x113: strings.TrimPrefix(sampleAnswers[0x113], "leaf")}},
		{"FUNC m 180", "FUNC m 18o", map[uint64]string{0x180: "", 0x17f: "", 0x160: "between :0", 0x20f: "", 0xfff: ""}},
		{"PUBLIC 210", "PUBLIC 21o", map[uint64]string{0x200: "after :0", 0x20f: "", 0xfff: ""}},
		{"FILE 7", "FILE seven x\nFILE 7", nil},
		{"FILE 7", "100 8 99 7\nFILE 7", nil},
		{"108 8", "warning: something\n108 8", nil},
		{"108 8", "\x00\xff\xfe\n108 8", nil},
		{"108 8", strings.Repeat("x", 17<<20) + "FUNC 140 8 0 tail\n108 8", nil},
		{"PUBLIC 200", "NEW_RECORD 1 2\nPUBLIC 200", nil},
		{"STACK WIN", module + "FUNC 140 8 0 other\nSTACK WIN", nil},
	} {
		t.Run(fmt.Sprintf("%.32s", c.bad), func(t *testing.T) {
			f := open(t, strings.Replace(sample, c.good, c.bad, 1))
			want := maps.Clone(sampleAnswers)
			maps.Copy(want, c.changed)
			checkAnswers(t, f, want)
			if offset := strings.Index(sample, c.good); !slices.Equal(readAll(f), []int{offset}) {
				t.Errorf("got %v, want one problem at %#x", f.Problems(), offset)
			}
			resolvertest.CheckNoAllocs(t, f, slices.Collect(maps.Keys(want)))
		})
	}
}

// A file that is cut may lose an answer, or the innermost position in it.
func TestCutLineGivesNoWrongAnswer(t *testing.T) {
	records := strings.SplitAfter(sample, "\n")
	for name, text := range map[string]string{
		"functions first": sample,
		"publics first":   strings.Join(slices.Concat(records[:6], records[15:19], records[6:15]), ""),
		"by address":      strings.Join(slices.Concat(records[:6], records[15:16], records[6:13], records[16:17], records[13:15], records[17:]), ""),
	} {
		whole := open(t, text)
		checkAnswers(t, whole, sampleAnswers)
		for size := len(module); size < len(text); size++ {
			if text[size-1] == '\n' {
				continue
			}
			f := open(t, text[:size])
			for addr := range uint64(0x220) {
				got, err := f.Resolve(nil, addr)
				want, _ := whole.Resolve(nil, addr)
				if err == nil && want != nil && got[0].Line == 0 {
					want[0].File, want[0].Line = "", 0
				}
				if err == nil && !slices.Equal(got, want) {
					t.Fatalf("%s, cut after %q: at %#x got %q, want %q", name, text[size-20:size], addr, describe(got), describe(want))
				}
			}
			start := strings.LastIndex(text[:size], "\n") + 1
			if text[start] != 'S' && !slices.Equal(readAll(f), []int{start}) {
				t.Fatalf("%s, cut after %q: got %v", name, text[size-20:size], f.Problems())
			}
		}
	}
}

func repeat(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i))
	}
	return text.String()
}

func nested(depth int) string {
	return module + "INLINE_ORIGIN 0 g\nFUNC 0 10000 0 f\n" + repeat(depth, func(i int) string { return fmt.Sprintf("INLINE %d 1 -1 0 %x 1000\n", i, i) })
}

func TestDepthIsLimited(t *testing.T) {
	if frames, err := open(t, nested(1024)).Resolve(nil, 0xfff); len(frames) != 1025 {
		t.Errorf("got %d frames and error %v", len(frames), err)
	}
	checkAnswers(t, open(t, nested(1025)), map[uint64]string{0xfff: "damage"})
}

func TestCostIsInProportion(t *testing.T) {
	const n = 10_000
	long := strings.Repeat("n", 100_000)
	for name, text := range map[string]string{
		"deep calls":    nested(n),
		"many ranges":   module + "FUNC 0 ffffff 0 f\nINLINE 0 1 -1 -1" + repeat(n, func(i int) string { return fmt.Sprintf(" %x 1", 2*i) }) + "\n",
		"huge IDs":      module + repeat(n, func(i int) string { return fmt.Sprintf("FILE %d a\n", int64(math.MaxInt64)-int64(i)) }),
		"overlaps":      module + repeat(n, func(i int) string { return fmt.Sprintf("FUNC %x ffffffff 0 f\n0 ffffffff 1 -1\n", n-i) }),
		"one long name": module + "FILE 0 " + long + "\n" + repeat(n, func(i int) string { return fmt.Sprintf("FUNC %x 1 0 f\n%[1]x 1 1 0\n", i) }),
		"bad lines":     module + "FUNC 0 1 0 f\n" + strings.Repeat("x\n", n),
		"bad functions": module + repeat(n, func(i int) string { return fmt.Sprintf("FUNC %x 1 0 f\nFUNC\nPUBLIC %x 0 p\n", 2*i, 2*i+1) }),
		"lines far between": module + repeat(n/100, func(i int) string {
			return fmt.Sprintf("FUNC %x 1 0 f\n%s0 1 1 -1\n", i, strings.Repeat("STACK x\n", 100))
		}),
	} {
		r := &countingReader{Reader: strings.NewReader(text)}
		var problems []int
		allocated := costtest.Allocated(func() { problems = readAll(r.open(t)) })
		size := int64(len(text))
		if int64(allocated) > 200*size || r.bytes.Load() > 4*size || len(problems) > 100 {
			t.Errorf("%s: %d bytes took %d of memory, %d of reads and gave %d problems", name, size, allocated, r.bytes.Load(), len(problems))
		}
	}
}

// A sparseFile has zeros after its text.
type sparseFile struct {
	t    *testing.T
	text string
}

func (f sparseFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset > 1<<20 {
		f.t.Fatalf("a read at %#x", offset)
	}
	clear(p)
	copy(p, f.text[min(int(offset), len(f.text)):])
	return len(p), nil
}

func TestHoleEndsTheFile(t *testing.T) {
	for name, text := range savedForms(sample) {
		f, err := breakpad.OpenReader(sparseFile{t, text}, 1<<40)
		must(t, err)
		checkAnswers(t, f, map[uint64]string{0x113: sampleAnswers[0x113], 0x210: "last :0"})
		if len(readAll(f)) != 1 {
			t.Errorf("%s: got %v", name, f.Problems())
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add([]byte(dumped(f, "gcc5.elf")))
	f.Add([]byte(module + "INLINE_ORIGIN 0 1 g\nFILE 1 a\nFUNC 0 9 0 f\nINLINE 0 7 0 1 4\nPUBLIC ffffffffffffffff 0 p\n"))
	for _, text := range savedForms(sample) {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := breakpad.OpenReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			if !errors.Is(err, breakpad.ErrFormat) && !symbolize.IsPermanent(err) {
				t.Fatal(err)
			}
			return
		}
		var end uint64
		for r := range symbolize.Ranges(file, 0, math.MaxUint64) {
			if r.Start < end || r.Start >= r.End || r.Err != nil && !symbolize.IsPermanent(r.Err) {
				t.Fatalf("got %+v after %#x", r, end)
			}
			if r.Start > end && answer(file, r.Start-1) != "" {
				t.Fatalf("%#x is answered, and not listed", r.Start-1)
			}
			for _, addr := range []uint64{r.Start, r.End - 1} {
				if frames, err := file.Resolve(nil, addr); err != r.Err || !slices.Equal(frames, r.Frames) {
					t.Fatalf("at %#x: got %+v and error %v, but listed %+v", addr, frames, err, r)
				}
			}
			end = r.End
		}
	})
}
