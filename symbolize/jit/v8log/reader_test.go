package v8log

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/quick"
	"unicode/utf16"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func show(frames []symbolize.Frame) string {
	var parts []string
	for _, f := range frames {
		parts = append(parts, fmt.Sprintf("%s@%s:%d:%d", f.Function, f.File, f.Line, f.Column))
	}
	return strings.Join(parts, " < ")
}

// drain returns the stack of each tick that can be read now.
func drain(t testing.TB, r *Reader) (ticks []string) {
	t.Helper()
	for {
		e, err := r.Next()
		if err == io.EOF {
			return ticks
		} else if err != nil {
			t.Fatal(err)
		}
		if e.Kind == KindTick {
			ticks = append(ticks, show(e.Frames))
		}
	}
}

func readAll(t testing.TB, log string) (*Reader, []string) {
	t.Helper()
	r := NewReader(strings.NewReader(log))
	r.Finish()
	return r, drain(t, r)
}

const (
	addF    = "code-creation,JS,13,5,0x1000,16,f a.js:1:1,0x90,*\n"
	tickInF = "tick,0x1004,9,0,0x0,0\n"
	inF     = "f@a.js:0:0"
	nowhere = "@:0:0"
)

func TestRecords(t *testing.T) {
	named := func(tag, name string) string {
		return "code-creation," + tag + ",1,5,0x1000,16," + name + "\n" + tickInF
	}
	script := func(text, tables string) string {
		return addF + "script-source,1,a.js," + text + "\ncode-source-info,0x1000,1,0,9," + tables + "\n"
	}
	const addG = "code-creation,JS,10,5,0x2000,16,g b.js:1:1,0xa0,~\n"
	for name, c := range map[string]struct{ log, want string }{
		"empty name and url": {named("Eval", " :1:1,0x90,~"), "(anonymous)@:0:0"},
		"spaces and colons":  {named("JS", "get x C:\\\\my dir\\\\a.js:1:1,0x90,+"), `get x@C:\my dir\a.js:0:0`},
		"escapes in the url": {named("JS", `a\x2C,b \xe9\x2C\ud83d\ude00\ud83d:1:1,0x90,`), "a\\x2C,b@é,😀\uFFFD:0:0"},
		"line ends in name":  {named("JS", "a\ntick,\nb node:x:1:1,0x90,^"), "a\ntick,\nb@node:x:0:0"},
		"wasm":               {named("JS", "wasm-to-js::,0x2aa6e670,"), "wasm-to-js::@:0:0"},
		"regular expression": {named("RegExp", `\xe9\x2Cb\\n+c`), `RegExp: é,b\n+c@:0:0`},
		"move":               {addF + "code-move,0x1000,0x3000\n" + tickInF + "tick,0x3004,9,0,0x0,0\n", nowhere + "|" + inF},
		"move of unknown":    {addF + "code-move,0x5000,0x6000\nsfi-move,0x1,0x2\n" + tickInF, inF},
		"delete":             {addF + "delete,MemoryChunk,0x1000\n" + tickInF + "code-delete,0x1000\n" + tickInF, inF + "|" + nowhere},
		"reuse":              {addF + tickInF + "code-creation,Builtin,2,6,0x1008,16,B\n" + tickInF, inF + "|" + nowhere},
		"pc 0":               {addF + "tick,0x0,9,0,0x0,1,0x1010\n", nowhere + " < " + inF},
		"callback":           {addF + "tick,0x7,9,1,0x1000,6\n", inF},
		"top of stack":       {addF + "tick,0x7,9,0,0x1004,0\ntick,0x7,9,0,0x8,0\n", nowhere + " < " + inF + "|" + nowhere},
		"differences":        {addF + addG + "tick,0x1004,9,0,0x0,0,+ffc,-0xffc,overflow\n", inF + " < g@b.js:0:0 < " + inF},
		"library": {
			"shared-library,/\\xc3\\xa9,0x1000,0x9000,0\nshared-library,/\\xc3\\xa9,0x1000,0x2000,0\n" + addF + tickInF + "tick,0x8000,9,0,0x0,0\n",
			inF + "|@/é:0:0",
		},
		"all line ends":   {script(`a\x0d\nb\x0dc\u2028d\u2029\\n\ne`, "C0O12,,") + tickInF, "f@a.js:6:1"},
		"return address":  {script(`a\nb`, "C0O0C4O2,,") + "tick,0x1004,9,0,0x0,0,0x1004\n", "f@a.js:2:1 < f@a.js:1:1"},
		"baseline":        {script("a", ",,") + tickInF, inF},
		"past the script": {script("a", "C0O7,,") + tickInF, inF},
		"self-inlining":   {script(`a\nb`, "C0O2I0,FO0,S0x1") + tickInF, "f@a.js:2:1 < f@a.js:1:1"},
		"unknown callee":  {script("a", "C0O0I0,F0O0,S0x1") + tickInF, "(unknown)@<unknown>:0:0 < f@a.js:1:1"},
		"moved callee":    {addG + "sfi-move,0xa0,0xb0\n" + script("a", "C0O0I0,F0O0,S0xb0") + tickInF, "g@b.js:0:0 < f@a.js:1:1"},
		"huge script":     {script(strings.Repeat(`\u00e9\x2C\n`, 1<<18), fmt.Sprintf("C0O%d,,", 3<<18-2)) + tickInF, "f@a.js:262144:2"},
	} {
		r, ticks := readAll(t, c.log)
		if got := strings.Join(ticks, "|"); got != c.want || len(r.Problems()) > 0 {
			t.Errorf("%s: got %q, want %q; problems: %v", name, got, c.want, r.Problems())
		}
	}
}

func TestBadLineIsSkipped(t *testing.T) {
	for line, cause := range map[string]string{
		"?!":                                                "no record",
		"tick,0x10":                                         "too few fields",
		"tick,0x10,1,0,0x0,0,zz":                            `"zz" is no address`,
		"code-move,0x1000,":                                 "no address",
		"code-creation,JS,1,5,0x1000,x,f":                   `"x" is no number`,
		"code-creation,JS,1,5,0x1000,16,cu":                 "has no end",
		"code-source-info,0x1000,1,0,1,C0,,":                "no list of positions",
		"code-source-info,0x1000,1,0,1,,FO1I0,":             "no list of inlined calls",
		"script-source,x,a,b":                               "no number",
		"shared-library,a,0x2,0x1,0":                        "ends before",
		"tick,0,1,0,0,0" + strings.Repeat(",0x1", maxStack): "too deep",
		strings.Repeat("x", maxRecord+3*readSize):           "longer than",
	} {
		r, ticks := readAll(t, addF+line+"\n"+tickInF)
		damage, ok := errors.AsType[*symbolize.DamageError](errors.Join(r.Problems()...))
		if !ok || len(r.Problems()) != 1 || damage.Offset != uint64(len(addF)) ||
			!strings.HasPrefix(damage.Cause, "line 2: ") || !strings.Contains(damage.Cause, cause) || !slices.Equal(ticks, []string{inF}) {
			t.Errorf("%.40q: ticks %q, problems %v", line, ticks, r.Problems())
		}
	}
}

func TestInliningIsBounded(t *testing.T) {
	calls := "FO0"
	for depth := 1; depth <= maxInlining+1; depth++ {
		r, _ := readAll(t, addF+"code-source-info,0x1000,1,0,1,,"+calls+",\n")
		if refused := len(r.Problems()) > 0; refused != (depth > maxInlining) {
			t.Fatalf("depth %d: %v", depth, r.Problems())
		}
		calls += fmt.Sprintf("FO0I%d", depth-1)
	}
}

func TestLastLine(t *testing.T) {
	const tick = "tick,0x1004,9,0,0x0,0,0x1008"
	if r, ticks := readAll(t, addF+tick); len(ticks) != 1 || len(r.Problems()) != 0 {
		t.Errorf("without its end: %q, %v", ticks, r.Problems())
	}
	if r, ticks := readAll(t, addF+tick[:len(tick)-1]); len(ticks) != 0 || len(r.Problems()) != 1 {
		t.Errorf("cut: %q, %v", ticks, r.Problems())
	}
	failure := errors.New("no disk")
	r, err := Read(io.MultiReader(strings.NewReader(addF+"code-move,0x1000,0x2"), iotest.ErrReader(failure)))
	if _, ok := r.Map().Find(0x1000); !ok || err != failure {
		t.Errorf("after a failed read: found %v, error %v", ok, err)
	}
}

func TestHistoryAndLibraries(t *testing.T) {
	r, _ := Read(strings.NewReader("shared-library,a,0x10,0x20,-4\n"+addF+tickInF+"code-move,0x1000,0x2000\n"), jit.History(8))
	if frames, err := r.Map().At(9).Resolve(nil, 0x1004); show(frames) != inF {
		t.Errorf("at the tick's time: %v, %v", frames, err)
	}
	if got := r.Libraries(); !slices.Equal(got, []Library{{"a", 0x10, 0x20, -4}}) {
		t.Errorf("libraries: %v", got)
	}
	resolvertest.Check(t, r, []uint64{0x2000, 0x200f}, []uint64{0x10, 0x1000, 0x2010})
	resolvertest.CheckNoAllocs(t, r, []uint64{0x2000, 0x1000})
}

// checkInlining compares a log of v8-run.js with the scripts that it runs.
func checkInlining(t *testing.T, log string) {
	const (
		file    = "@src/my é,outer.js:"
		callers = " < middle" + file + "103:10 < outer" + file + "108:35"
		odd     = "a,b\\n;\ntick,1 /é" + file
	)
	r, ticks := readAll(t, log)
	if len(r.Problems()) > 0 {
		t.Error(r.Problems())
	}
	seen := map[string]bool{}
	for code := range r.Map().All() {
		for _, p := range code.Positions {
			frames, _ := r.Resolve(nil, code.Start+uint64(p.Offset))
			seen[show(frames)] = true
		}
	}
	// The columns of imul, ^ and >>>, and of the call from bytecode.
	for _, want := range []string{
		"leaf@/src/leaf.js:5:15" + callers, "leaf@/src/leaf.js:5:27" + callers, "leaf@/src/leaf.js:5:32" + callers, odd + "111:47",
	} {
		if !seen[want] {
			t.Errorf("no address gives %q", want)
		}
	}
	inLeaf := 0
	for _, tick := range ticks {
		if _, rest, ok := strings.Cut(tick, callers+" < "+odd); ok && strings.HasPrefix(tick, "leaf@/src/leaf.js:5:") {
			if inLeaf++; !strings.HasPrefix(rest, "111:47 ") && !strings.HasPrefix(rest, "0:0 ") { // baseline code has no lines
				t.Errorf("wrong call in %q", tick)
			}
		}
	}
	if inLeaf == 0 {
		t.Errorf("no tick is in leaf: %q", ticks)
	}
}

func TestRealLog(t *testing.T) { checkInlining(t, string(fixture.Read(t, "v8.log"))) }

func toUTF16(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestSavedFormsThatGrow(t *testing.T) {
	log := string(fixture.Read(t, "v8.log"))
	_, want := readAll(t, log)
	prefixed := func(p string) string { return p + strings.ReplaceAll(log[:len(log)-1], "\n", "\n"+p) + "\n" }
	for name, text := range map[string]string{
		"clean": log, "BOM": "\uFEFF" + log, "CRLF": strings.ReplaceAll(log, "\n", "\r\n"),
		"blank lines": "\n" + strings.ReplaceAll(log, "\n", "\n \n"),
		"UTF-16LE":    toUTF16(log, binary.LittleEndian), "UTF-16BE": toUTF16(log, binary.BigEndian),
		"colours": "\x1b[32m" + strings.ReplaceAll(log, "\n", "\x1b[0m\n\x1b[32m"), "spaces": strings.ReplaceAll(log, "\n", "  \n"),
		"time": prefixed("Fri, 2026-01-02 03:04:05,678 [info] "), "container": prefixed("web-1  | "),
	} {
		if !Detect([]byte(text[:4096])) {
			t.Errorf("%s: not detected", name)
		}
		same := func(seed int64) bool {
			var file bytes.Buffer
			var got []string
			r, random := NewReader(&file), rand.New(rand.NewSource(seed))
			for rest := text; rest != ""; {
				n := min(len(rest), 1+random.Intn(40))
				file.WriteString(rest[:n])
				rest, got = rest[n:], append(got, drain(t, r)...)
			}
			return slices.Equal(got, want) && len(r.Problems()) == 0
		}
		if err := quick.Check(same, &quick.Config{MaxCount: 5, Rand: rand.New(rand.NewSource(1))}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDetectRefuses(t *testing.T) {
	for _, text := range []string{"", "1000 10 tick,tock\n", "tick,count\n", "\x7fELF"} {
		if Detect([]byte(text)) {
			t.Errorf("%q is taken for a log", text)
		}
	}
}

// churn writes a log in which ever new scripts compile to the same 100 addresses.
func churn(w io.Writer, scripts int) {
	text := strings.Repeat(`x\n`, 300)
	for i := range scripts {
		start := 0x100000 + i%100*64
		fmt.Fprintf(w, "code-creation,JS,13,%d,%#x,64,f%d :1:1,%#x,*\nscript-source,%d,<unknown>,%s\ncode-source-info,%#x,%d,0,9,C0O0C8O4,,\ntick,%#x,%d,0,0x0,0\n",
			i, start, i, 8*i, i, text, start, i, start+8, i)
	}
}

func TestDeadScriptsAreForgotten(t *testing.T) {
	const scripts = 20000
	var log strings.Builder
	log.WriteString(addF + "script-source,99999,a.js,a\\nb\ncode-source-info,0x1000,99999,0,3,,,\n")
	churn(&log, scripts)
	log.WriteString(addF + "code-source-info,0x1000,99999,0,3,C0O2,,\n" + tickInF)
	r, ticks := readAll(t, log.String())
	if n, m := len(r.sources.scripts), len(r.sources.functions); max(n, m) > scripts/3 {
		t.Errorf("%d scripts and %d functions are kept", n, m)
	}
	for i, got := range ticks[:scripts] {
		if want := fmt.Sprintf("f%d@:3:1", i); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	if got := ticks[scripts]; got != "f@a.js:2:1" {
		t.Errorf("a live script gives %q", got)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(fixture.Read(f, "v8.log")[:3000])
	f.Add([]byte(addF + "script-source,1,a.js,a\\nb\ncode-source-info,0x1000,1,0,9,C0O2I0,F0O0,S0x90\ncode-move,0x1000,0x1002\n" + tickInF))
	f.Fuzz(func(t *testing.T, log []byte) {
		Detect(log)
		whole, bytewise := NewReader(bytes.NewReader(log)), NewReader(iotest.OneByteReader(bytes.NewReader(log)))
		whole.Finish()
		bytewise.Finish()
		// A line end as the first byte settles the encoding before the second arrives.
		if a, b := drain(t, whole), drain(t, bytewise); !reflect.DeepEqual(a, b) && log[0] != '\n' && log[0] != '\r' {
			t.Errorf("whole: %q; byte by byte: %q", a, b)
		}
		for code := range whole.Map().All() {
			for _, offset := range []uint64{0, code.Size / 2, code.Size - 1} {
				if frames, err := whole.Resolve(nil, code.Start+offset); err != nil || frames[len(frames)-1].Entry != code.Start {
					t.Fatalf("%+v at %d: got %+v and %v", code, offset, frames, err)
				}
			}
		}
	})
}
