package main

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/symbolize"
)

const unknown = "??"

// A textPrinter writes the LLVM and GNU styles.
type textPrinter struct{ *lookupOptions }

func (p *textPrinter) print(out []byte, r *request) []byte {
	if p.addresses && r.hasAddr {
		out = append(appendHex(out, r.addr), p.separator(": ")...)
	}
	switch r.kind {
	case codeRequest:
		for i := range r.frames {
			out = p.frame(out, &r.frames[i], i == 0)
		}
	case dataRequest:
		out = append(escape.Append(out, cmp.Or(r.variable.Name, unknown)), '\n')
		out = append(strconv.AppendUint(out, r.variable.Addr, 10), ' ')
		out = append(strconv.AppendUint(out, r.variable.Size, 10), "\n??:?\n"...)
	case frameRequest:
		out = append(out, unknown+"\n"...)
	}
	if p.style.value == "LLVM" {
		out = append(out, '\n')
	}
	return out
}

func (p *textPrinter) separator(pretty string) string {
	if p.pretty {
		return pretty
	}
	return "\n"
}

func (p *textPrinter) frame(out []byte, f *symbolize.Frame, innermost bool) []byte {
	if p.functions.value != "none" {
		if p.pretty && !innermost {
			out = append(out, " (inlined by) "...)
		}
		out = append(escape.Append(out, cmp.Or(f.Function, unknown)), p.separator(" at ")...)
	}
	if p.verbose {
		return appendFields(out, f)
	}
	out = append(escape.Append(out, cmp.Or(f.File, unknown)), ':')
	out = appendInt(out, f.Line)
	if p.style.value == "LLVM" {
		out = appendInt(append(out, ':'), f.Column)
	}
	out = append(out, '\n')
	for _, line := range p.sourceAround(f) {
		out = appendSource(out, line)
	}
	return out
}

// appendSource escapes a line of source, but for its tabs and its end.
func appendSource(out []byte, line string) []byte {
	for part := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\t") {
		out = append(escape.Append(out, part), '\t')
	}
	out[len(out)-1] = '\n'
	return out
}

func appendFields(out []byte, f *symbolize.Frame) []byte {
	out = escape.Append(append(out, "  Filename: "...), cmp.Or(f.File, unknown))
	if f.StartLine != 0 {
		out = appendInt(append(out, "\n  Function start line: "...), f.StartLine)
	}
	if hasStartAddress(f) {
		out = appendHex(append(out, "\n  Function start address: "...), f.Entry)
	}
	out = appendInt(append(out, "\n  Line: "...), f.Line)
	out = appendInt(append(out, "\n  Column: "...), f.Column)
	return append(out, '\n')
}

// An inlined frame's Entry is its host's, which LLVM's field does not mean.
func hasStartAddress(f *symbolize.Frame) bool { return f.Entry != 0 && !f.Inlined }

func appendInt(out []byte, n int) []byte { return strconv.AppendInt(out, int64(n), 10) }

func appendHex(out []byte, n uint64) []byte { return strconv.AppendUint(append(out, "0x"...), n, 16) }
