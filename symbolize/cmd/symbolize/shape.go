package main

import (
	"strings"

	"github.com/symkit/symkit/symbolize"
)

// shape returns the frames to print: at least one, cut down as the flags ask.
// The result is valid until the next call.
func (l *lookup) shape(r *request) []symbolize.Frame {
	frames := r.frames
	shaped := append(l.shaped[:0], frames...) // repeats of an address share frames
	if len(frames) == 0 {
		shaped = append(shaped, symbolize.Frame{})
	}
	if !l.inlines || r.symbol != "" {
		// llvm-symbolizer pairs the innermost line with the name that a symbol
		// table has, except where it imitates addr2line or wants a short name.
		if outer := shaped[len(shaped)-1]; (l.style.value != "GNU" || r.symbol != "") && l.functions.value == "linkage" {
			shaped[0].Function, shaped[0].Entry, shaped[0].Inlined = outer.Function, outer.Entry, false
		}
		shaped = shaped[:1]
	}
	for i := range shaped {
		f := &shaped[i]
		if l.basenames {
			// The paths are those of the system that built the file.
			f.File = f.File[strings.LastIndexAny(f.File, `/\`)+1:]
		}
		switch l.functions.value {
		case "none":
			f.Function = ""
		case "short":
			f.Function = unqualified(f.Function)
		}
	}
	l.shaped = shaped
	return shaped
}

// unqualified drops the scopes from a demangled name that has no parameters.
func unqualified(name string) string {
	start, depth := 0, 0
	for i := range len(name) {
		switch name[i] {
		case '<', '(':
			// An operator's own brackets need not balance.
			if depth == 0 && strings.HasPrefix(name[start:], "operator") && !strings.HasPrefix(name[i:], "()") {
				return name[start:]
			}
			depth++
		case '>', ')':
			depth--
		case ':':
			// Rust writes generic arguments as name::<T>, and a conversion operator names a type.
			if depth == 0 && strings.HasPrefix(name[i:], "::") && !strings.HasPrefix(name[i:], "::<") &&
				!strings.HasPrefix(name[start:], "operator ") {
				start = i + 2
			}
		}
	}
	return name[start:]
}
