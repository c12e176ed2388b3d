package wasmmap_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// A sourceFile puts each position at the same line and column of itself.
type sourceFile string

func (s sourceFile) LocateScript(dst []symbolize.Frame, line, column int) ([]symbolize.Frame, error) {
	return append(dst, symbolize.Frame{File: string(s), Line: line, Column: column}), nil
}

// appScript's source has the script's name, which a second run must not map again.
var appScript = map[string]wasmmap.ScriptLocator{"a.js": sourceFile("src/a.js")}

func TestEveryScriptFrameShape(t *testing.T) {
	r := &wasmmap.Rewriter{Default: trapLocator, Scripts: appScript}
	for text, want := range map[string]string{
		"    at f (https://h:8/a.js?v=1:2:30)":            "    at f (src/a.js:2:30) [from https://h:8/a.js?v=1:2:30]",
		"12:30:01 at async /n/@s/a.js:2:3":                "12:30:01 at async src/a.js:2:3 [from /n/@s/a.js:2:3]",
		`at new C (C:\Program Files (x86)\a.js:2:3)`:      `at new C (src/a.js:2:3) [from C:\Program Files (x86)\a.js:2:3]`,
		"at /my app/a.js:2:3":                             "at src/a.js:2:3 [from /my app/a.js:2:3]",
		"at f [as g] (http://[::1]:80/a.js:2:3) {":        "at f [as g] (src/a.js:2:3) [from http://[::1]:80/a.js:2:3] {",
		"at eval (eval at f (a.js:2:3), <anonymous>:1:1)": "at eval (eval at f (src/a.js:2:3) [from a.js:2:3], <anonymous>:1:1)",
		"f/<@https://h/p@1/a.js:2:3":                      "f/<@src/a.js:2:3 [from https://h/p@1/a.js:2:3]",
		"global code@file:///a.js:2:3":                    "global code@src/a.js:2:3 [from file:///a.js:2:3]",
		"f@a.js:2:3,@a.js:4:5":                            "f@src/a.js:2:3 [from a.js:2:3],@src/a.js:4:5 [from a.js:4:5]",
		"f @ a.js:2:3":                                    "f @ src/a.js:2:3 [from a.js:2:3]",
		"at u:wasm-function[2] at f (a.js:2:3)":           "at run [from u:wasm-function[2]] at f (src/a.js:2:3) [from a.js:2:3]",

		"f @ a.js:2":                   "",
		"a.js:2:3: warning: unused":    "",
		"look at line a.js:2:3":        "",
		"at f (data.js:2:3)":           "",
		"f@a.js line 2 > eval:1:1":     "",
		"at f (a.js:2:99999999999999)": "",
	} {
		if want == "" {
			want = text
		}
		expectRewrite(t, r, text, want)
		expectRewrite(t, r, inJSON(text), inJSON(want))
	}
}

func TestEachScriptHasItsMap(t *testing.T) {
	r := &wasmmap.Rewriter{Scripts: map[string]wasmmap.ScriptLocator{}}
	for _, name := range []string{"index.js", "v2/index.js", "p/index.js", "my app.js", "dotnet.runtime.js", "jquery.js", "loader"} {
		r.Scripts[name] = sourceFile("<" + name + ">")
	}
	for address, name := range map[string]string{
		"http://h/index.js#x":                     "index.js",
		"http://h/v2/index.js":                    "v2/index.js",
		`C:\v2\index.js`:                          "v2/index.js",
		"file:///my%20app.js":                     "my app.js",
		"/node_modules/p/index.js":                "p/index.js",
		"/node_modules/q/index.js":                "",
		"http://h/dotnet.runtime.a1b2c3d4e5.js":   "dotnet.runtime.js",
		"dotnet.runtime.8.0.0-rc.2.q1b2c3d4e5.js": "dotnet.runtime.js",
		"http://h/jquery.validation.js":           "",
		"node:internal/modules/cjs/loader":        "",
	} {
		text := "at f (" + address + ":1:2)"
		want := fmt.Sprintf("at f (<%s>:1:2) [from %s:1:2]", name, address)
		if name == "" {
			want = text
		}
		expectRewrite(t, r, text, want)
	}
}

func TestFoldedStacksStayFolded(t *testing.T) {
	r := &wasmmap.Rewriter{Default: trapLocator, Demangle: func(name string) string { return strings.Replace(name, "run", "run<[u8; 4]>", 1) }}
	for text, want := range map[string]string{
		"main;JS:wasm-function[1]-1-turbofan 5":                "main;leaf [from JS:wasm-function[1]-1-turbofan] 5",
		"JS:wasm-function[2]-2-liftoff 5":                      `run<[u8\x3b 4]> [from JS:wasm-function[2]-2-liftoff] 5`,
		"a;JS:f-2-liftoff_[j];wasm-function[0];b 12":           `a;run<[u8\x3b 4]> [from JS:f-2-liftoff]_[j];middle [from wasm-function[0]];b 12`,
		"f (http://h/a.js);http://h/m:wasm-function[1]:0x67 3": "f (http://h/a.js);leaf at trap.cpp:9:5 [from http://h/m:wasm-function[1]:0x67];check at trap.cpp:5:5 [inlined] 3",
	} {
		expectRewrite(t, r, text, want)
	}
}
