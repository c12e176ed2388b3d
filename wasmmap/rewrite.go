package wasmmap

import (
	"io"
	"strings"

	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

// A Rewriter puts names, source lines and inlined calls into stack traces of
// the kinds that [ParseTrace] reads.
//
// It writes each frame in its engine's style, followed by "[from LOCATION]".
// All else stays byte for byte: other text, line ends, the encoding, and frames
// that are unknown or rewritten already. It asks a Locator only when it meets a
// frame, and is safe for concurrent use if its funcs are.
type Rewriter struct {
	// Modules holds a Locator for each module, by any name that a trace has
	// for it: its URL or the end of that ("app.wasm", "v2/app.wasm"), the name
	// in its name section, or the hash in V8's "wasm://wasm/HASH".
	Modules map[string]Locator

	// Default, if set, answers for frames that name none of Modules.
	Default Locator

	// Scripts holds the source map of each JavaScript file, by its URL or path, or
	// the end of that: "app.js", "v2/app.js". The longest name that matches wins.
	// Below node_modules, a name must start with the package's. A frame keeps the
	// function's name that the engine printed, and frames of other scripts are text.
	Scripts map[string]ScriptLocator

	// Demangle, if set, gives the name to show for a function.
	Demangle func(name string) string

	// Unresolved, if set, learns why a frame got no answer. For a frame that
	// has no Locator, err is [symbolize.ErrUnmapped].
	Unresolved func(frame TraceFrame, err error)

	// Found, if set, learns of every frame, also one that needs no answer.
	Found func(frame TraceFrame)
}

// Rewrite copies src to dst and rewrites the frames in it. It writes each line
// before it waits for the next, and fails only if reading or writing does.
func (r *Rewriter) Rewrite(dst io.Writer, src io.Reader) error {
	var answer []symbolize.Frame
	scanner := traceScanner{scripts: r.Scripts, found: func(f *foundFrame, line *traceLine) {
		if r.Found != nil {
			r.Found(f.TraceFrame)
		}
		if answer = r.locate(answer[:0], f); len(answer) > 0 {
			f.rewrite(line, answer)
		}
	}}
	var line traceLine
	return textio.Rewrite(dst, src, func(l *textio.Line) {
		if line.replace == nil {
			line.replace, line.lineEnd = l.Replace, l.End
		}
		line.text, line.frames = l.Text, 0
		scanner.scanLine(&line)
	})
}

// RewriteString is like [Rewriter.Rewrite] for a trace in memory.
func (r *Rewriter) RewriteString(trace string) string {
	var out strings.Builder
	r.Rewrite(&out, strings.NewReader(trace)) // neither can fail
	return out.String()
}

// locate appends the frames to show for f, if there is anything to add to it.
func (r *Rewriter) locate(dst []symbolize.Frame, f *foundFrame) []symbolize.Frame {
	if f.done || f.Location == (Location{}) && f.script == nil {
		return dst
	}
	frames, err := dst, error(symbolize.ErrUnmapped)
	if f.script != nil {
		frames, err = f.script.LocateScript(dst, f.Line, f.Column)
	} else if locator := r.locatorFor(&f.TraceFrame); locator != nil {
		frames, err = locator.Locate(dst, f.Location)
	}
	if err != nil && r.Unresolved != nil {
		r.Unresolved(f.TraceFrame, err)
	}
	if err != nil || len(frames) == 0 {
		return dst
	}
	outer := &frames[len(frames)-1]
	if outer.Function == "" { // a source map has only lines
		outer.Function = f.Function
	}
	for i := range frames {
		if r.Demangle != nil {
			frames[i].Function = r.Demangle(frames[i].Function)
		}
	}
	named := outer.Function == f.Function || strings.HasSuffix(f.Function, "."+outer.Function)
	// WAMR's offset may be none, so without an index the name must bear it out.
	if f.Location.Inexact && !f.Location.HasIndex && !named && !strings.HasPrefix(outer.Function, f.Function+"(") {
		return dst
	}
	if len(frames) == 1 && outer.File == "" && (named || f.style == wazeroSourceStyle) {
		return dst
	}
	return frames
}

func (r *Rewriter) locatorFor(f *TraceFrame) Locator {
	best, bestName, locator := 0, "", r.Default
	for name, candidate := range r.Modules {
		if match := f.moduleMatch(name); match > best || match == best && name < bestName {
			best, bestName, locator = match, name, candidate
		}
	}
	return locator
}
