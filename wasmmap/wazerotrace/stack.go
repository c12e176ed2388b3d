package wazerotrace

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
)

// Source is the [symbolize.Frame.Source] of a frame that has only the name that
// wazero gave it.
const Source = "wazero"

// A Stack is the raw form of a call stack, innermost first. It stays valid
// after its modules and their runtime are closed.
type Stack []Site

// A Site is one physical frame. Sites are comparable, so they can key a map.
type Site struct {
	Module   *wasmdebug.Module // nil for a host function, or a module that the Tracer did not compile
	Location wasmmap.Location  // the trapping instruction or the call, if it has a CodeOffset
	Name     string            // wazero's: "module.function", or "module.$index"
	Gap      bool              // not a frame: wazero stopped unwinding here, and callers may be missing
}

// FunctionOnly reports whether the position within the function is unknown.
func (s Site) FunctionOnly() bool { return !s.Gap && s.Location.CodeOffset == 0 }

// A Frame is one level of source position. Several share a Site if they were
// inlined into each other. Where the site is FunctionOnly, it has no line.
type Frame struct {
	symbolize.Frame
	Site
	Err error // why the site's Module could not answer
}

// HasGap reports whether the stack has a gap.
func (s Stack) HasGap() bool {
	return slices.ContainsFunc(s, func(site Site) bool { return site.Gap })
}

// Frames symbolizes the stack, with at least one frame for each site. A
// function that nothing else names gets wazero's name.
func (s Stack) Frames() []Frame {
	frames := make([]Frame, 0, len(s))
	var found []symbolize.Frame
	for _, site := range s {
		var err error
		found = found[:0]
		if site.Module != nil {
			found, err = site.Module.Locate(found, site.Location)
		}
		if len(found) == 0 {
			found = append(found, symbolize.Frame{})
		}
		physical := &found[len(found)-1]
		if physical.Function == "" && !site.Gap {
			physical.Function = strings.TrimPrefix(site.Name, ".")
			if physical.Source == "" {
				physical.Source = Source
			}
		}
		if site.FunctionOnly() {
			// The line of the entry, and what is inlined there, would mislead.
			physical.Line, physical.Column = 0, 0
			found = found[len(found)-1:]
		}
		for _, frame := range found {
			frames = append(frames, Frame{Frame: frame, Site: site, Err: err})
		}
	}
	return frames
}

// String symbolizes the stack and gives a line for each site, with names
// demangled and control characters escaped:
//
//	demo::check at trap.cpp:5:5, inlined in demo::Box<int>::leaf at trap.cpp:9:5
func (s Stack) String() string {
	var text strings.Builder
	names := demangle.New(demangle.NoParams)
	for _, frame := range s.Frames() {
		text.WriteString(escape.String(frame.describe(names)))
		if frame.Inlined {
			text.WriteString(", inlined in ")
		} else {
			text.WriteByte('\n')
		}
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func (f Frame) describe(names *demangle.Demangler) string {
	if f.Gap {
		return "... cut by wazero: callers may be missing"
	}
	text := names.Name(f.Function)
	if text == "" {
		text = "??"
	}
	switch {
	case f.FunctionOnly():
		text += " (function only)"
	case f.Line != 0 && f.Column != 0:
		text += fmt.Sprintf(" at %s:%d:%d", f.File, f.Line, f.Column)
	case f.Line != 0:
		text += fmt.Sprintf(" at %s:%d", f.File, f.Line)
	default:
		text += fmt.Sprintf(" at code offset %#x", f.Location.CodeOffset)
	}
	if f.Err != nil && !errors.Is(f.Err, symbolize.ErrNotFound) {
		text += " (" + f.Err.Error() + ")"
	}
	return text
}
