package wasmmap_test

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/symkit/symkit/wasmmap"
)

var engines = []string{"v8", "spidermonkey", "javascriptcore", "wasmtime", "wasmtime-details", "wasmer", "wazero"}

func engineTrace(t testing.TB, engine string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/traces/" + engine + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func parseTrace(t testing.TB, text string) []wasmmap.TraceFrame {
	t.Helper()
	frames, err := wasmmap.ParseTrace(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return frames
}

func indexAt(index wasmmap.FuncIndex, offset wasmmap.ModuleOffset) wasmmap.Location {
	return wasmmap.Location{Index: index, HasIndex: true, ModuleOffset: offset}
}

func TestParseEnginesTraces(t *testing.T) {
	names := []string{"demo::Box<int>::leaf(int, char const*) (.specialized.1)", "demo::middle(int)", "run"}
	indexes, offsets := []wasmmap.FuncIndex{1, 0, 2}, []wasmmap.ModuleOffset{0x67, 0x47, 0x7d}
	const nameless = "-"
	stack := func(module, namePrefix, parts string) (frames []wasmmap.TraceFrame) {
		for i := range names {
			f := wasmmap.TraceFrame{Module: module}
			if namePrefix != nameless {
				f.Function = namePrefix + names[i]
			}
			if strings.Contains(parts, "index") {
				f.Location = indexAt(indexes[i], 0)
			}
			if strings.Contains(parts, "module") {
				f.Location.ModuleOffset = offsets[i]
			}
			if strings.Contains(parts, "code") {
				f.Location.CodeOffset = wasmmap.CodeOffset(offsets[i] - 0x40)
			}
			frames = append(frames, f)
		}
		return frames
	}
	const script = "app.js line 2 > WebAssembly.Module"
	details := stack("", "", "module")
	details[0].Function = "demo::check(int)"
	for engine, want := range map[string][][]wasmmap.TraceFrame{
		"v8":               {stack("wasm://wasm/dwarf4.wasm-f2d1f68e", "dwarf4.wasm.", "index module"), stack("wasm://wasm/2ffe8b52", nameless, "index module")},
		"spidermonkey":     {stack(script, "dwarf4.wasm.", "index module"), stack(script, nameless, "index module")},
		"javascriptcore":   {stack("dwarf4.wasm", "", "index"), stack("<?>", nameless, "index")},
		"wasmtime":         {stack("<unknown>", nameless, "index module"), stack("dwarf4.wasm", "", "module")},
		"wasmer":           {stack("dwarf4.wasm", "", "index module"), stack("<module>", nameless, "index module")},
		"wasmtime-details": {details},
		"wazero":           {stack("", "dwarf4.wasm.", "code"), stack("", "dwarf5.wasm.", ""), stack("", nameless, "index")},
	} {
		for way, save := range waysToPaste {
			if got := parseTrace(t, save(engineTrace(t, engine))); !slices.Equal(got, slices.Concat(want...)) {
				t.Errorf("%s, %s:\n got %+v\nwant %+v", engine, way, got, slices.Concat(want...))
			}
		}
	}
}

// frameShapes are single frames, with what trapLocator makes of them.
var frameShapes = []struct {
	text, module, function string
	at                     wasmmap.Location
	rewritten              string
}{
	{"at http://127.0.0.1:8080/a.wasm?v=2:wasm-function[0]:0x47", "http://127.0.0.1:8080/a.wasm?v=2", "", indexAt(0, 0x47),
		"at middle (trap.cpp:15:13) [from http://127.0.0.1:8080/a.wasm?v=2:wasm-function[0]:0x47]"},
	{"at $func0 (http://[::1]:80/p@1.2/a(1).wasm:wasm-function[0]:0x47)", "http://[::1]:80/p@1.2/a(1).wasm", "", indexAt(0, 0x47),
		"at middle (trap.cpp:15:13) [from http://[::1]:80/p@1.2/a(1).wasm:wasm-function[0]:0x47]"},
	{"at float f(float, int) (<anonymous>:wasm-function[0]:0x47)", "<anonymous>", "float f(float, int)", indexAt(0, 0x47),
		"at middle (trap.cpp:15:13) [from <anonymous>:wasm-function[0]:0x47]"},
	{"at my app.f (wasm://wasm/my app-0a:wasm-function[0]:0x47)", "wasm://wasm/my app-0a", "my app.f", indexAt(0, 0x47),
		"at middle (trap.cpp:15:13) [from wasm://wasm/my app-0a:wasm-function[0]:0x47]"},
	{"at wasm-function[0]:71", "", "", indexAt(0, 0), "at middle [from wasm-function[0]:71]"},
	{"\x1b[90mat x:wasm-function[0]:0x47\x1b[39m", "x", "", indexAt(0, 0x47),
		"\x1b[90mat middle (trap.cpp:15:13) [from x:wasm-function[0]:0x47]\x1b[39m"},
	{"5: WASM [009712b2], function #0 (''), pc=0x7c16 (+0x53), pos=71 (+3)", "009712b2", "", indexAt(0, 0x47),
		"5: middle at trap.cpp:15:13 [from WASM [009712b2], function #0 (''), pc=0x7c16 (+0x53), pos=71 (+3)]"},
	{"Wasm [wasm://wasm/31], function #0 ('f'), pc=0x21, pos=3", "wasm://wasm/31", "f", indexAt(0, 0),
		"middle [from Wasm [wasm://wasm/31], function #0 ('f'), pc=0x21, pos=3]"},
	{"me@host: void ns::f<int>(int) const@https://x.test/p@1/a.wasm:wasm-function[0]:0x47", "https://x.test/p@1/a.wasm", "void ns::f<int>(int) const", indexAt(0, 0x47),
		"me@host: middle@trap.cpp:15:13 [from https://x.test/p@1/a.wasm:wasm-function[0]:0x47]"},
	{"host a::operator>>=(int)@/my dir/a.js line 2 > eval line 1 > WebAssembly.Module:wasm-function[0]:0x47", "/my dir/a.js line 2 > eval line 1 > WebAssembly.Module", "a::operator>>=(int)", indexAt(0, 0x47),
		"host middle@trap.cpp:15:13 [from /my dir/a.js line 2 > eval line 1 > WebAssembly.Module:wasm-function[0]:0x47]"},
	{"<T as a::B>::f@a.wasm:wasm-function[0]", "a.wasm", "<T as a::B>::f", indexAt(0, 0), "middle [from a.wasm:wasm-function[0]]"},
	{"wasm-function[0]@a.wasm:wasm-function[0]:0x47", "a.wasm", "", indexAt(0, 0x47), "middle@trap.cpp:15:13 [from a.wasm:wasm-function[0]:0x47]"},
	{"<?>.wasm-function[0]@[wasm code]", "<?>", "", indexAt(0, 0), "middle [from <?>.wasm-function[0]@[wasm code]]"},
	{"a.wasm.wasm-function[V::operator[](int)]@[wasm code]", "a.wasm", "V::operator[](int)", wasmmap.Location{}, ""},
	{"at a.wasm:wasm-function[_f@0]:0x47", "a.wasm", "_f", indexAt(0, 0x47), "at middle (trap.cpp:15:13) [from a.wasm:wasm-function[_f@0]:0x47]"},
	{"at j2 (wasm-function[0]:0x47)", "", "", indexAt(2, 0), "at run [from j2 (wasm-function[0]:0x47)]"},
	{"at j1 (a.wasm:wasm-function[0]:0x47)", "a.wasm", "j1", indexAt(0, 0x47), "at middle (trap.cpp:15:13) [from a.wasm:wasm-function[0]:0x47]"},
	{"7f00 40 JS:wasm-function[2]-2-liftoff", "", "", indexAt(2, 0), "7f00 40 run [from JS:wasm-function[2]-2-liftoff]"},
	{"7f00 40 JS:b-2-turbofan", "", "b", indexAt(2, 0), "7f00 40 run [from JS:b-2-turbofan]"},
	{"  3: <unknown>!<wasm function 2>", "<unknown>", "", indexAt(2, 0), "  3: run [from <unknown>!<wasm function 2>]"},
	{"wasm backtrace:\n  3: app!f", "app", "f", wasmmap.Location{}, ""},
	{"\tapp.$2(i32,f64) (i32,v128)", "app", "", indexAt(2, 0), "\trun [from app.$2(i32,f64) (i32,v128)]"},
	{"    .$2()", "", "", indexAt(2, 0), "    run [from .$2()]"},
	{"\tapp.f() (i32,i32)\n\t\t0x7: a.c:1:2", "", "app.f", wasmmap.Location{CodeOffset: 7}, "\tapp.f() (i32,i32)\n\t\t0x7: a.c:1:2 [in middle at trap.cpp:15:13]"},
	{"at f(int) (f(int) (http://h/a.wasm:wasm-function[0]:0x47))", "http://h/a.wasm", "f(int)", indexAt(0, 0x47), "at middle (trap.cpp:15:13) [from http://h/a.wasm:wasm-function[0]:0x47]"},
	{"(at f (x:wasm-function[2]))", "x", "f", indexAt(2, 0), "(at run [from x:wasm-function[2]])"},
	{"    at a.wasm?v=1:0x47", "a.wasm?v=1", "", wasmmap.Location{ModuleOffset: 0x47}, "    at middle (trap.cpp:15:13) [from a.wasm?v=1:0x47]"},
	{"at 1a2b3c4d:0x47", "1a2b3c4d", "", wasmmap.Location{ModuleOffset: 0x47}, "at middle (trap.cpp:15:13) [from 1a2b3c4d:0x47]"},
	{"at g(int) (0f8fad5b-d9cb-469f-a165-70867728950e:0x47)", "0f8fad5b-d9cb-469f-a165-70867728950e", "g(int)", wasmmap.Location{ModuleOffset: 0x47},
		"at middle (trap.cpp:15:13) [from 0f8fad5b-d9cb-469f-a165-70867728950e:0x47]"},
	{"$g @ B.wasm.br:0x47", "B.wasm.br", "g", wasmmap.Location{ModuleOffset: 0x47}, "middle @ trap.cpp:15:13 [from B.wasm.br:0x47]"},
	{"$func0 @ a.wasm:0x47", "a.wasm", "", indexAt(0, 0x47), "middle @ trap.cpp:15:13 [from $func0 @ a.wasm:0x47]"},
	{"$func0\t@\ta.wasm:0x47", "a.wasm", "", indexAt(0, 0x47), "middle @ trap.cpp:15:13 [from $func0\t@\ta.wasm:0x47]"},
	{"at $func0 (a.wasm:0x47)", "a.wasm", "", indexAt(0, 0x47), "at middle (trap.cpp:15:13) [from $func0 (a.wasm:0x47)]"},
	{"at <unnamed> (my app.wasm[2]:0xffffffff)", "my app.wasm", "", indexAt(2, 0), "at run [from my app.wasm[2]:0xffffffff]"},
	{"#01: 0x0047 - $f0", "", "", wasmmap.Location{HasIndex: true, ModuleOffset: 0x47, Inexact: true}, "#01: 0x0047 - middle at trap.cpp:15:13 [from $f0]"},
	{"#02: 0x007d - run", "", "run", wasmmap.Location{ModuleOffset: 0x7d, Inexact: true}, "#02: 0x007d - run at trap.cpp:22:11 [from run]"},
	{"#02: 0x007d - _start", "", "_start", wasmmap.Location{ModuleOffset: 0x7d, Inexact: true}, ""},
	{"#00: 0x0000 - $f2", "", "", indexAt(2, 0), "#00: 0x0000 - run [from $f2]"},
	{"#00 $f2", "", "", indexAt(2, 0), "#00 run [from $f2]"},
	{"stack [at x:wasm-function[2]]", "x", "", indexAt(2, 0), "stack [at run [from x:wasm-function[2]]]"},
	{"at app.run (x:wasm-function[2])", "x", "app.run", indexAt(2, 0), ""},
	{"at x:wasm-function[4294967295]:0xFFFFFFFFFFFFFFFF", "x", "", indexAt(1<<32-1, 1<<64-1), ""},
}

func TestEveryFrameShape(t *testing.T) {
	for _, shape := range frameShapes {
		want := []wasmmap.TraceFrame{{Module: shape.module, Function: shape.function, Location: shape.at}}
		if got := parseTrace(t, shape.text); !slices.Equal(got, want) {
			t.Errorf("%q:\n got %+v\nwant %+v", shape.text, got, want)
		}
		if shape.rewritten == "" {
			shape.rewritten = shape.text
		}
		expectRewrite(t, trapRewriter, shape.text, shape.rewritten)
		if got := parseTrace(t, shape.rewritten); len(got) != 1 || got[0].Location != shape.at || got[0].Module != shape.module {
			t.Errorf("%q reads back as %+v", shape.rewritten, got)
		}
	}
}

const otherTraces = `Error: x
    at Object.<anonymous> (/app/main.js:3:9)
f@https://x.test/wasm-function.js:1:2
wasm-stub@[wasm code]
wasm-function[] wasm-function[-1] wasm-function[4294967296]:0x1 wasm-function[1
  at Demo.Work.Fail () [0x00001] in <0123456789abcdef0123456789abcdef>:0
	at com.example.Main.$1(Main.java:5)
	main.main()
		0x27: a.c:1
wasm backtrace:
Stack backtrace:
   0:     0x55d0c0a1b2c3 - std::rt::lang_start
   1:     0x55d0c0a1b2c4 - <fn() -> ! as Fn>::call
wasm stack trace:
Go runtime stack trace:
	main.f(i32)x
JS:*run /app/main.js:1:2 pre-liftoff
fault at address:0x47 in f (libc.so:0x47), eax:0x47 at 12:0x47
a.wasm:0x47 Uncaught RuntimeError
regs[1]:0x47 (regs[1]:0x47)
#00 pc 0004 libc.so #12 $foo #1 $f2
`

func TestOtherTextHasNoFrames(t *testing.T) {
	if got := parseTrace(t, otherTraces); got != nil {
		t.Errorf("got %+v", got)
	}
}

func TestParseKeepsFramesBeforeAFailedRead(t *testing.T) {
	broken := errors.New("broken")
	// The second offset may have been cut.
	text := strings.NewReader("at x:wasm-function[0]:0x47\nat x:wasm-function[2]:0x7")
	frames, err := wasmmap.ParseTrace(io.MultiReader(text, iotest.ErrReader(broken)))
	if err != broken || len(frames) != 1 || frames[0].Location != indexAt(0, 0x47) {
		t.Errorf("got %+v, %v", frames, err)
	}
}
