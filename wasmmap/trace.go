package wasmmap

import (
	"io"
	"strings"

	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/wasmmap/internal/fingerprint"
)

// A TraceFrame is what a stack trace says about one frame.
type TraceFrame struct {
	// Module is as the engine names it: a URL, a name, a placeholder such as
	// "<unknown>", or "".
	Module string
	// Function is the name that the engine printed, or "". V8, SpiderMonkey
	// and wazero start it with the module's name and a dot.
	Function string
	// Location is zero if the engine printed only a name.
	Location Location
	// Line and Column are set for a frame of JavaScript, whose Module is its script.
	// Only a [Rewriter] with Scripts looks for those.
	Line, Column int
}

// ParseTrace returns the WebAssembly frames in text, in order. It reads the
// traces of V8, Chrome's console, SpiderMonkey, JavaScriptCore, wasmtime, Wasmer,
// WAMR and wazero, also within logs and JSON strings, in UTF-8 or UTF-16. It skips
// lines longer than 1 MiB.
//
// It fails only if reading does, and then returns the frames read so far.
func ParseTrace(text io.Reader) (frames []TraceFrame, err error) {
	scanner := traceScanner{found: func(f *foundFrame, _ *traceLine) {
		if f.style == wazeroSourceStyle { // more about the frame above
			frames[len(frames)-1].Location = f.Location
			return
		}
		// Clones, so that a frame does not keep its whole line alive.
		frames = append(frames, TraceFrame{Module: strings.Clone(f.Module), Function: strings.Clone(f.Function), Location: f.Location})
	}}
	err = textio.Rewrite(io.Discard, text, func(l *textio.Line) { scanner.scanLine(&traceLine{text: l.Text}) })
	return frames, err
}

const v8Scheme = "wasm://wasm/"

// moduleMatch rates how surely f is in the module called name; 0 means not.
// What the engine calls the module beats the start of the function's name, and
// then a longer name beats a shorter.
func (f *TraceFrame) moduleMatch(name string) int {
	path := f.Module
	if i := strings.IndexAny(path, "?#"); i >= 0 {
		path = path[:i]
	}
	matches := name == f.Module || name == path || strings.HasSuffix(path, "/"+name)
	// Chrome's console leaves out the scheme.
	if id, ok := strings.CutPrefix(f.Module, v8Scheme); ok || endsInHash(id) {
		if i := strings.LastIndexByte(id, '-'); i >= 0 { // the name, then a hash
			matches = matches || name == id[:i] || name == id[i+1:]
		}
	}
	switch {
	case name == "":
	case matches:
		return 2*textio.MaxLine + len(name)
	case name == fingerprint.Strip(path[strings.LastIndexByte(path, '/')+1:]):
		return textio.MaxLine + len(name)
	case strings.HasPrefix(f.Function, name+"."):
		return len(name)
	}
	return 0
}
