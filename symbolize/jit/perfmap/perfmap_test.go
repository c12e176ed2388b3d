package perfmap_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
)

func nameAt(r symbolize.Resolver, addr uint64) string {
	if frames, err := r.Resolve(nil, addr); err == nil {
		return frames[0].Function
	}
	return ""
}

func expect(t *testing.T, r symbolize.Resolver, names map[uint64]string) {
	t.Helper()
	for addr, want := range names {
		if got := nameAt(r, addr); got != want {
			t.Errorf("%#x: got %.80q, want %.80q", addr, got, want)
		}
	}
}

func read(t *testing.T, r io.Reader) *perfmap.File {
	t.Helper()
	file, err := perfmap.Read(r)
	if err != nil || len(file.Problems()) > 0 {
		t.Fatal(err, file.Problems())
	}
	return file
}

const dialects = `7fb1bc00a6c0 344 JS:*hot /a/w.js:2:13
7fb1bc00b000 20 JS:~a "q"
b c
é😀 /a/w.js:8:19
0x00007f6320ec7ca0 0x00000000000003d8 int H.f(int, java.lang.String)
7f6e692512cb b py::A.m:<frozen importlib._bootstrap>
00007F1E5A3C1A40 2D void [App] P::Main(string[])[QuickJitted]
18b4000 30 add 12 cafe
1000	20	TRACE_1::a.lua:3
7f0000000000 10 f:::::L1
`

var dialectNames = map[uint64]string{
	0x7fb1bc00a6c0 + 0x343: "JS:*hot /a/w.js:2:13", 0x7fb1bc00a6c0 + 0x344: "",
	0x7fb1bc00b000: "JS:~a \"q\"\nb c\né😀 /a/w.js:8:19",
	0x7f6320ec7ca0: "int H.f(int, java.lang.String)",
	0x7f6e692512d5: "py::A.m:<frozen importlib._bootstrap>",
	0x7f1e5a3c1a6c: "void [App] P::Main(string[])[QuickJitted]",
	0x18b4000:      "add 12 cafe",
	0x101f:         "TRACE_1::a.lua:3",
	0x7f0000000000: "f:::::L1",
}

func inUTF16(text string, high int) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit>>(8-8*high)), byte(unit>>(8*high)))
	}
	return string(out)
}

func TestDialectsAsSaved(t *testing.T) {
	crlf := strings.ReplaceAll(dialects, "\n", "\r\n")
	saved := map[string]string{
		"clean": dialects, "CRLF": crlf, "BOM": "\uFEFF" + dialects, "unended": strings.TrimSpace(dialects),
		"UTF-16LE": inUTF16("\uFEFF"+crlf, 1), "UTF-16BE": inUTF16(dialects, 0),
		"no-break spaces": strings.ReplaceAll(dialects, " ", "\u00a0"),
		"colours":         "\x1b[32m" + strings.ReplaceAll(dialects, "\n", "\x1b[0m\n\x1b[32m"),
		"NUL":             strings.Replace(dialects, "\n", "\x00\n", 1),
		"blanks":          strings.ReplaceAll("\n"+dialects, "\n", " \n\t\n  "),
	}
	for _, prefix := range []string{"2026-03-01T10:00:00.123456Z ", "Dec 25 09:00:00 host app[123456]: ", "[INFO] ", "web-1  | ", "    12\t"} {
		saved[prefix] = prefix + strings.ReplaceAll(strings.TrimSpace(dialects), "\n", "\n"+prefix)
	}
	for name, text := range saved {
		t.Run(name, func(t *testing.T) {
			for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
				file := read(t, r)
				if expect(t, file, dialectNames); file.Map().Len() != 8 || !perfmap.Detect([]byte(text)) {
					t.Errorf("%d functions, or not detected", file.Map().Len())
				}
			}
		})
	}
}

func TestDetectRefuses(t *testing.T) {
	for _, text := range []string{"", "\x7fELF\x02\x00\x00\n1000 20 f\n", "v8-version,11,3\n", "a b c\nsome\nmore\nplain\nwords\n"} {
		if perfmap.Detect([]byte(text)) {
			t.Errorf("%q was taken for a perf map", text)
		}
	}
}

func TestBadLinesAreSkipped(t *testing.T) {
	for _, bad := range []string{"junk", "3000 20", "3000 2g f", "10000000000000000 20 f", "3000 20 " + strings.Repeat("x", 2<<20)} {
		file, err := perfmap.Read(strings.NewReader("1000 20 JS:wasm\n" + bad + "\n2000 20 after\n"))
		damage, ok := errors.AsType[*symbolize.DamageError](errors.Join(file.Problems()...))
		if err != nil || !ok || len(file.Problems()) != 1 || !strings.HasPrefix(damage.Cause, "line 2: ") {
			t.Errorf("%.30q: got %v, %v", bad, err, file.Problems())
		}
		expect(t, file, map[uint64]string{0x1000: "JS:wasm", 0x2000: "after", 0x3000: ""})
	}
}

// An entry lives if no later one overlaps it, however the reader orders them.
func TestLaterLineWins(t *testing.T) {
	for seed, span := range []uint64{1 << 10, 1 << 17, 1 << 22} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		code := make([]jit.Code, 20000)
		for i := range code {
			code[i] = jit.Code{Start: random.Uint64N(span), Size: 1 + random.Uint64N(64), Name: fmt.Sprint("f", i)}
		}
		var text bytes.Buffer
		perfmap.NewWriter(&text).Add(code...)
		var want []jit.Code
		covered := make([]bool, span+64)
		for _, c := range slices.Backward(code) {
			if !slices.Contains(covered[c.Start:][:c.Size], true) {
				want = append(want, c)
			}
			for i := range c.Size {
				covered[c.Start+i] = true
			}
		}
		slices.SortFunc(want, func(a, b jit.Code) int { return int(a.Start) - int(b.Start) })
		if got := slices.Collect(read(t, &text).Map().All()); !reflect.DeepEqual(got, want) {
			t.Errorf("span %d: %d live functions differ from the %d wanted", span, len(got), len(want))
		}
	}
}

func TestMemoryFollowsLiveCode(t *testing.T) {
	var parts []io.Reader
	churn := strings.Repeat("100000 20 "+strings.Repeat("x", 200)+"\n", 1000)
	for i := range 200 {
		parts = append(parts, strings.NewReader(fmt.Sprintf("%x 1 kept\n%s", 1<<24+i, churn)))
	}
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	file := read(t, io.MultiReader(parts...))
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(parts)
	if held := int64(after.HeapAlloc - before.HeapAlloc); held > 2<<20 || file.Map().Len() != 201 {
		t.Errorf("%d functions hold %d bytes", file.Map().Len(), held)
	}
	expect(t, file, map[uint64]string{1 << 24: "kept"})
}

func TestNamesCannotForgeLines(t *testing.T) {
	for name, want := range map[string]string{
		"a\n900000 10 b": "a 900000 10 b", "a\r900000 10 b": "a 900000 10 b", "900000 10 b": "900000 10 b",
		"a\u2028b\x00c": "a b c", "\n": "?", strings.Repeat("x", 2<<20): strings.Repeat("x", 64<<10),
	} {
		var text bytes.Buffer
		perfmap.NewWriter(&text).Add(jit.Code{Start: 0x10, Size: 1, Name: name}, jit.Code{Start: 1<<60 + 5, Size: 1 << 30, Name: name})
		expect(t, read(t, &text), map[uint64]string{0x10: want, 1<<60 + 5: want, 0x900000: ""})
	}
}

func FuzzRead(f *testing.F) {
	f.Add(dialects)
	f.Add(inUTF16("ffffffffffffffff ff a\r\n[x] 0x1000 0 b", 1))
	f.Fuzz(func(t *testing.T, text string) {
		perfmap.Detect([]byte(text))
		outcome := func(r io.Reader) []any {
			file, err := perfmap.Read(r)
			for code := range file.Map().All() {
				if frames, err := file.Resolve(nil, code.Start+code.Size-1); err != nil || frames[0].Function != code.Name {
					t.Fatalf("%+v gave %+v and %v", code, frames, err)
				}
			}
			return []any{err, len(file.Problems()), slices.Collect(file.Map().All())}
		}
		if whole, cut := outcome(strings.NewReader(text)), outcome(iotest.OneByteReader(strings.NewReader(text))); !reflect.DeepEqual(whole, cut) {
			t.Fatalf("%v at once, but %v byte by byte", whole, cut)
		}
	})
}
