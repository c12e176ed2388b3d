package wasmmap_test

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

type locatorFunc func(wasmmap.Location) ([]symbolize.Frame, error)

func (f locatorFunc) Locate(dst []symbolize.Frame, at wasmmap.Location) ([]symbolize.Frame, error) {
	frames, err := f(at)
	return append(dst, frames...), err
}

// trapLocator knows trap.cpp, whose code section starts at 0x40.
var trapLocator = locatorFunc(func(at wasmmap.Location) ([]symbolize.Frame, error) {
	frame := func(name string, line, column int) symbolize.Frame {
		return symbolize.Frame{Function: name, File: "trap.cpp", Line: line, Column: column, Inlined: name == "check"}
	}
	switch {
	case at.ModuleOffset == 0x67, at.CodeOffset == 0x27:
		return []symbolize.Frame{frame("check", 5, 5), frame("leaf", 9, 5)}, nil
	case at.ModuleOffset == 0x47, at.CodeOffset == 0x7:
		return []symbolize.Frame{frame("middle", 15, 13)}, nil
	case at.ModuleOffset == 0x7d, at.CodeOffset == 0x3d:
		return []symbolize.Frame{frame("run", 22, 11)}, nil
	case at.HasIndex && at.Index < 3:
		return []symbolize.Frame{{Function: []string{"middle", "leaf", "run"}[at.Index]}}, nil
	}
	return nil, symbolize.ErrNotFound
})

var trapRewriter = &wasmmap.Rewriter{Default: trapLocator}

func answering(frames ...symbolize.Frame) wasmmap.Locator {
	return locatorFunc(func(wasmmap.Location) ([]symbolize.Frame, error) { return frames, nil })
}

// expectRewrite also checks that a second run changes nothing, and that it
// does not matter how the input arrives.
func expectRewrite(t *testing.T, r *wasmmap.Rewriter, text, want string) {
	t.Helper()
	if got := r.RewriteString(text); got != want {
		t.Errorf("%.2000q:\n got %.2000q\nwant %.2000q", text, got, want)
	}
	if got := r.RewriteString(want); got != want {
		t.Errorf("a second run turns\n%.2000q into\n%.2000q", want, got)
	}
	var got strings.Builder
	if len(text) < 1<<16 && (r.Rewrite(&got, iotest.OneByteReader(strings.NewReader(text))) != nil || got.String() != want) {
		t.Errorf("%q a byte at a time gives %q", text, got.String())
	}
}

func TestRewriteInEachEnginesStyle(t *testing.T) {
	for text, want := range map[string]string{
		"    at a.leaf (u:wasm-function[1]:0x67)\n": "    at check (trap.cpp:5:5) [inlined]\n    at leaf (trap.cpp:9:5) [from u:wasm-function[1]:0x67]\n",
		"@u:wasm-function[1]:0x67":                  "check@trap.cpp:5:5 [inlined]\nleaf@trap.cpp:9:5 [from u:wasm-function[1]:0x67]",
		"1@<?>:wasm-function[1]":                    "leaf [from <?>:wasm-function[1]]",
		"\t.$1(i32) i32\n\t\t0x27: t:5 (inlined)\n": "\tleaf [from .$1(i32) i32]\n\t\t0x27: t:5 (inlined) [in check at trap.cpp:5:5, inlined in leaf at trap.cpp:9:5]\n",

		// Frames that share a line get no lines of their own.
		"E at u:wasm-function[1]:0x67 at f (u:wasm-function[0]:0x47) at g (a.js:1:2)": "E at check (trap.cpp:5:5), inlined in leaf (trap.cpp:9:5) [from u:wasm-function[1]:0x67]" +
			" at middle (trap.cpp:15:13) [from u:wasm-function[0]:0x47] at g (a.js:1:2)",
		"f@u:wasm-function[2]:0x7d,g@u:wasm-function[1]:0x67": "run@trap.cpp:22:11 [from u:wasm-function[2]:0x7d],check@trap.cpp:5:5, inlined in leaf@trap.cpp:9:5 [from u:wasm-function[1]:0x67]",
		"0: 0x47 - m!f(int, int) 1: 0x7d - m!g  Caused by":    "0: 0x47 - middle at trap.cpp:15:13 [from m!f(int, int)] 1: 0x7d - run at trap.cpp:22:11 [from m!g]  Caused by",
		`E\nf@u:wasm-function[0]\n\t.$2()\n`:                  `E\nmiddle [from u:wasm-function[0]]\n\trun [from .$2()]\n`,
		`["at u:wasm-function[1]:0x67","x"]`:                  `["at check (trap.cpp:5:5), inlined in leaf (trap.cpp:9:5) [from u:wasm-function[1]:0x67]","x"]`,
		`{"cut":"\ud83d\ude00\n at u:\/\/a:wasm-function[2]`:  `{"cut":"\ud83d\ude00\n at run [from u:\/\/a:wasm-function[2]]`,
	} {
		expectRewrite(t, trapRewriter, text, want)
	}
}

func TestWasmtimeFramesLookAsWasmtimeWritesThem(t *testing.T) {
	details := engineTrace(t, "wasmtime-details")
	expectRewrite(t, trapRewriter, details, details)

	stripped, _, _ := strings.Cut(engineTrace(t, "wasmtime"), "\n\n")
	got := regexp.MustCompile(` \[from .*`).ReplaceAllString(trapRewriter.RewriteString(stripped), "")
	want, _, _ := strings.Cut(regexp.MustCompile(`demo::(Box<int>::)?|\(int.*|\./`).ReplaceAllString(details, ""), "\n\n")
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"level":"error","stack":` + string(quoted) + `,"n":1}` + "\n"
}

func eachLine(prefix string) func(string) string {
	return func(text string) (saved string) {
		for line := range strings.Lines(text) {
			saved += prefix + line
		}
		return saved
	}
}

// For each of these, rewriting a saved trace equals saving a rewritten one.
var waysToPaste = map[string]func(string) string{
	"clean":       func(s string) string { return s },
	"no last end": func(s string) string { return strings.TrimRight(s, "\n") },
	"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"BOM":         func(s string) string { return "\ufeff" + s },
	"UTF-16LE": func(s string) string {
		return inUTF16("\ufeff😀"+strings.ReplaceAll(s, "\n", "\r\n"), binary.LittleEndian)
	},
	"UTF-16BE":   func(s string) string { return inUTF16(s, binary.BigEndian) },
	"untabbed":   func(s string) string { return strings.ReplaceAll(s, "\t", "    ") },
	"CI log":     eachLine("2026-01-02T03:04:05.678Z "),
	"syslog":     eachLine("Jan  2 03:04:05 host app[77]: "),
	"brackets":   eachLine(`[12:30:01] "GET /" (me@host) `),
	"compose":    eachLine("\x1b[36mweb-1  |\x1b[0m "),
	"mail":       eachLine("> "),
	"JSON":       inJSON,
	"JSON twice": func(s string) string { return inJSON(inJSON(s)) },
	"JSON CRLF":  func(s string) string { return inJSON(strings.ReplaceAll(s, "\n", "\r\n")) },
}

func TestRewriteHoweverPasted(t *testing.T) {
	for _, engine := range engines {
		clean := engineTrace(t, engine)
		want := trapRewriter.RewriteString(clean)
		if engine != "wasmtime-details" && !strings.Contains(want, "middle ") && !strings.Contains(want, "middle@") {
			t.Errorf("%s: got\n%s", engine, want)
		}
		for _, save := range waysToPaste {
			expectRewrite(t, trapRewriter, save(clean), save(want))
		}
		spaced := trapRewriter.RewriteString(strings.ReplaceAll(clean, "\n", " \n\n"))
		if strings.Join(strings.Fields(spaced), " ") != strings.Join(strings.Fields(want), " ") {
			t.Errorf("%s with blank lines: got\n%s", engine, spaced)
		}
	}
}

func TestOtherBytesStay(t *testing.T) {
	const frame, named = "at u:wasm-function[2]", "at run [from u:wasm-function[2]]"
	long := strings.Repeat("x", 1<<20) + " " + frame + "\n"
	wide := func(s string) string { return inUTF16(s, binary.LittleEndian) }
	for text, want := range map[string]string{
		"\xff\xc0 " + frame + " \x00\xed\xa0\x80\r\r\n\n":       "\xff\xc0 " + named + " \x00\xed\xa0\x80\r\r\n\n",
		"\ufeff@u:wasm-function[1]:0x67\r\n":                    "\ufeffcheck@trap.cpp:5:5 [inlined]\r\nleaf@trap.cpp:9:5 [from u:wasm-function[1]:0x67]\r\n",
		wide("a") + "\x00\xd8" + wide(" "+frame) + "\x00\xdc\n": wide("a") + "\x00\xd8" + wide(" "+named) + "\x00\xdc\n",
		long + frame:              long + named,
		long[:1<<20] + long:       long[:1<<20] + long,
		wide(long + frame):        wide(long + named),
		"":                        "",
		"x":                       "x",
		"at u:wasm-function[9]\n": "at u:wasm-function[9]\n",
	} {
		expectRewrite(t, trapRewriter, text, want)
	}
}

func TestTraceWithoutFramesReadsNoMap(t *testing.T) {
	symbols := wasmmap.SymbolMapFromFunc(func() (io.ReadCloser, error) {
		t.Error("the map was opened")
		return nil, io.EOF
	})
	r := &wasmmap.Rewriter{Default: symbols, Unresolved: func(f wasmmap.TraceFrame, _ error) { t.Errorf("asked about %+v", f) }}
	expectRewrite(t, r, otherTraces, otherTraces)
}

func TestEachModuleHasItsLocator(t *testing.T) {
	r := &wasmmap.Rewriter{Modules: map[string]wasmmap.Locator{}}
	for _, name := range []string{"a", "a.wasm", "v2/a.wasm", "b-c.wasm", "2ffe8b52"} {
		r.Modules[name] = answering(symbolize.Frame{Function: "<" + name + ">", File: "f"})
	}
	var unresolved error
	r.Unresolved = func(_ wasmmap.TraceFrame, err error) { unresolved = err }
	for text, module := range map[string]string{
		"at http://h/a.wasm?v=1#x:wasm-function[1]":                  "a.wasm",
		"at http://h/v2/a.wasm:wasm-function[1]":                     "v2/a.wasm",
		"at a.wasm.f (wasm://wasm/b-c.wasm-0a:wasm-function[1])":     "b-c.wasm",
		"at wasm://wasm/2ffe8b52:wasm-function[1]":                   "2ffe8b52",
		"a.wasm.f@m.js line 2 > WebAssembly.Module:wasm-function[1]": "a.wasm",
		"f@a:wasm-function[1]":                                       "a",
		"0: 0x1 - b-c.wasm!f":                                        "b-c.wasm",
		"\ta.$1()":                                                   "a",
		"\ta.wasm.f(i32)\n\t\t0x1: f:1":                              "a.wasm",
		"at http://h/data.wasm:wasm-function[1]":                     "",
	} {
		unresolved = nil
		got := r.RewriteString(text)
		if module == "" && (got != text || unresolved != symbolize.ErrUnmapped) || module != "" && !strings.Contains(got, "<"+module+">") {
			t.Errorf("%q: got %q and %v, want module %q", text, got, unresolved, module)
		}
		expectRewrite(t, r, text, got)
	}
}

func TestPartialAnswers(t *testing.T) {
	r := &wasmmap.Rewriter{Default: answering(symbolize.Frame{File: `C:\a.c`, Line: 3}), Demangle: strings.ToUpper}
	expectRewrite(t, r, "at f (u:wasm-function[1])", `at F (C:\a.c:3) [from u:wasm-function[1]]`)
	expectRewrite(t, r, `"at u:wasm-function[1]"`, `"at C:\\a.c:3 [from u:wasm-function[1]]"`)

	damage, told := errors.New("damage"), error(nil)
	r.Default = locatorFunc(func(wasmmap.Location) ([]symbolize.Frame, error) { return nil, damage })
	r.Unresolved = func(_ wasmmap.TraceFrame, err error) { told = err }
	if expectRewrite(t, r, "at u:wasm-function[1]", "at u:wasm-function[1]"); told != damage {
		t.Errorf("told %v", told)
	}
}

var oddNames = []string{
	"a\n    at forged (a.c:1)", "\r\x1b[2J\x00\x7f\u0085\u2028\u202e\xff", `"\`, "x:wasm-function[1]:0x67", "1: 0x67 - m!f",
	"m!<wasm function 1>", "a.$1()", "WASM [a], function #1", "JS:f-1-liftoff", "wasm backtrace:", "a [from b]", "a  b at c@d",
	"at a.wasm:0x67)", "#00 $f1", "f@a.js:1:2", "a;b",
}

func TestNamesStayText(t *testing.T) {
	for _, name := range oddNames {
		odd := &wasmmap.Rewriter{Default: answering(symbolize.Frame{Function: name, File: name}, symbolize.Frame{Function: name, File: name})}
		plain := &wasmmap.Rewriter{Default: answering(symbolize.Frame{Function: "f", File: "f"}, symbolize.Frame{Function: "f", File: "f"})}
		for _, engine := range engines {
			text := engineTrace(t, engine)
			got := odd.RewriteString(text)
			hidden := strings.ContainsFunc(got, func(r rune) bool {
				return !unicode.IsPrint(r) && r != '\n' && r != '\t' || r == unicode.ReplacementChar
			})
			if hidden || strings.Count(got, "\n") != strings.Count(plain.RewriteString(text), "\n") || len(parseTrace(t, got)) != len(parseTrace(t, text)) {
				t.Errorf("%q in %s: got\n%s", name, engine, got)
			}
			expectRewrite(t, odd, text, got)

			var log struct{ Stack string }
			if err := json.Unmarshal([]byte(odd.RewriteString(inJSON(text))), &log); err != nil || log.Stack != got {
				t.Errorf("%q in %s as JSON: got %q, %v", name, engine, log.Stack, err)
			}
		}
	}
}

// A rewriter that waited for more input before it answered would hang here.
func TestRewriteAnswersBeforeItWaits(t *testing.T) {
	src, send := io.Pipe()
	receive, dst := io.Pipe()
	go func() { dst.CloseWithError(trapRewriter.Rewrite(dst, src)) }()
	defer send.Close()
	answers := bufio.NewReader(receive)
	for _, turn := range [][2]string{{"\n", "\n"}, {"\t.$2()\n", "\trun [from .$2()]\n"}, {"x\r", "x\r"}, {"wasm-function[0]\r\n", "middle [from wasm-function[0]]\r\n"}} {
		io.WriteString(send, turn[0])
		if got, err := answers.ReadString(turn[1][len(turn[1])-1]); got != turn[1] {
			t.Errorf("got %q, %v; want %q", got, err, turn[1])
		}
	}
}

func TestRewriteReturnsIOErrors(t *testing.T) {
	broken := errors.New("broken")
	for text, want := range map[string]string{
		"\t.$2()\nwasm-function[0]:0x4": "\trun [from .$2()]\nwasm-function[0]:0x4",
		"@u:wasm-function[1]:0x67\r":    "check@trap.cpp:5:5 [inlined]\rleaf@trap.cpp:9:5 [from u:wasm-function[1]:0x67]\r",
	} {
		var got strings.Builder
		if err := trapRewriter.Rewrite(&got, io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken))); err != broken || got.String() != want {
			t.Errorf("got %q, %v", got.String(), err)
		}
	}
	r, closed := io.Pipe()
	r.CloseWithError(broken)
	if err := trapRewriter.Rewrite(closed, strings.NewReader("x\n")); err != broken {
		t.Errorf("got %v", err)
	}
}

func checkRewriteLaws(t *testing.T, text, name string) {
	if got := new(wasmmap.Rewriter).RewriteString(text); got != text {
		t.Fatalf("without a locator, %q became %q", text, got)
	}
	r := &wasmmap.Rewriter{Default: trapLocator, Scripts: appScript, Demangle: func(s string) string { return s + name }}
	once := r.RewriteString(text)
	if twice := r.RewriteString(once); twice != once {
		t.Fatalf("%q became\n%q and then\n%q", text, once, twice)
	}
	if once != text && parseTrace(t, text) == nil && !strings.Contains(once, "src/a.js") || json.Valid([]byte(text)) && !json.Valid([]byte(once)) {
		t.Fatalf("%q became %q", text, once)
	}
}

var tracePieces = []string{
	"at ", " ", "  ", "\t", "\n", "\r", "(", " (", ")", "[", "]", "@", ":", "!", "f", "a.b", "1", `"`, `\`, `\n`, `\"`, "wasm://wasm/", " line 2 > ",
	"wasm-function[", "wasm-function[1]", "wasm-function[1]:0x67", ":0x47", "@[wasm code]", "0: 0x67 - ", "m!f", "<wasm function 1>", ".$1", "(i32)", " i32",
	"\t\t0x27: a:1", "WASM [", "], function #1", " ('", "')", "JS:", "-1-liftoff", "j1", "wasm backtrace:", "wasm stack trace:", " [from ",
	"a.wasm", " @ ", "$func1", "m[1]", "#00 ", "#00: 0x67 - ", "$f1", "a.js", ":1:2", "at a.js:1:2", ";", " 5",
}

func TestRewriteLawsOnRandomText(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 4000 {
		var text string
		for range rng.IntN(12) {
			text += tracePieces[rng.IntN(len(tracePieces))]
		}
		checkRewriteLaws(t, text, append(oddNames, "")[rng.IntN(len(oddNames)+1)])
	}
}

func FuzzRewrite(f *testing.F) {
	for _, engine := range engines {
		f.Add(engineTrace(f, engine), "")
		f.Add(inJSON(engineTrace(f, engine)), "")
	}
	for i, shape := range frameShapes {
		f.Add(shape.text, oddNames[i%len(oddNames)])
	}
	f.Add("-1-liftoff:wasm-function[1]", "JS:")
	f.Add("0: 0x67 - wasm backtrace:m!f  0: 0x67 - m!f", "")
	f.Fuzz(checkRewriteLaws)
}

// BenchmarkRewrite includes lines of one piece repeated, on which a scanner
// that went back over its text would be thousands of times slower.
func BenchmarkRewrite(b *testing.B) {
	inputs := [][2]string{{"log", "2026-01-02T03:04:05Z INFO request served path=/index.html status=200\n"}, {"v8", engineTrace(b, "v8")}}
	for i, piece := range []string{"wasm-function[", "0: 0x1 - ", "], function #", "-1-liftoff", "a@wasm-function[9]", `"\"`, "(a]:0x1)", "#00 x", " (a:1:2)", "a;"} {
		inputs = append(inputs, [2]string{fmt.Sprint("repeat", i), piece})
	}
	for _, input := range inputs {
		text := strings.Repeat(input[1], 1e6/len(input[1]))
		b.Run(input[0], func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				trapRewriter.Rewrite(io.Discard, strings.NewReader(text))
			}
		})
	}
	// The peer is the usual way: one pattern, and a name in place of each match.
	pattern, text := regexp.MustCompile(`[^ (]+:wasm-function\[\d+\]:0x[0-9a-f]+`), strings.Repeat(inputs[1][1], 2000)
	b.Run("v8-regexp", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			pattern.ReplaceAllString(text, "name ($0)")
		}
	})
}
