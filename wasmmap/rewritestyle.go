package wasmmap

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/symbolize"
)

const (
	unknownName = "??"
	// Longer text before a frame is a message, not a log's prefix to repeat.
	maxLogPrefix = 256
)

// rewrite puts answer, which is innermost first, in the place of f.
func (f *foundFrame) rewrite(line *traceLine, answer []symbolize.Frame) {
	if f.style == wazeroSourceStyle { // wazero has given the lines, but no names
		line.replace(f.end, f.end, wazeroSourceOpen+plainStyle.join(answer)+originClose)
		return
	}
	if strings.HasSuffix(line.text[:f.start], `\`) { // it would escape the answer
		return
	}
	var before, after string
	if f.style == scriptStyle {
		before = line.keepFolded(sourcePosition(answer[0])) + line.text[f.keepEnd:f.end]
	} else if f.style == foldedStyle {
		before, after = foldedFrames(answer)
	} else if newLine := f.newLine(line, answer); newLine == "" {
		before = f.style.join(answer)
	} else if f.style == wasmtimeStyle {
		before, after = wasmtimeLines(answer, newLine+strings.Repeat(" ", f.start-f.lead-len("- ")))
	} else {
		for _, inlined := range answer[:len(answer)-1] {
			before += f.style.format(inlined) + inlinedMark + newLine
			if f.style == v8Style {
				before += "at "
			}
		}
		before += f.style.format(answer[len(answer)-1])
	}
	line.replace(f.start, f.keepStart, before+originOpen)
	line.replace(f.keepEnd, f.end, originClose+after)
}

// newLine returns a line end and the prefix of f's line, or "" if the answer
// needs no more lines or must share its own.
func (f *foundFrame) newLine(line *traceLine, answer []symbolize.Frame) string {
	switch {
	case f.style == plainStyle, f.style == wazeroStyle:
	case len(answer) == 1 && (f.style != wasmtimeStyle || answer[0].File == ""):
	case line.frames > 0, f.lead > maxLogPrefix, skipAny(line.text, f.end, blanks) < len(line.text):
	case f.style == wasmtimeStyle && f.start > maxLogPrefix:
	case holdsPartOfFrame(line.text[:f.lead]):
	default:
		if end := line.lineEnd(); end != "" {
			return end + strings.TrimPrefix(line.text[:f.lead], byteOrderMark)
		}
	}
	return ""
}

// holdsPartOfFrame reports whether prefix could start a frame if other text followed it.
func holdsPartOfFrame(prefix string) bool {
	return nextWasmtimeFrame(prefix, 0) < len(prefix) ||
		slices.ContainsFunc(anchors[:], func(anchor string) bool { return strings.Contains(prefix, anchor) })
}

// foldedFrames writes the outermost function, and then the calls inlined in it.
func foldedFrames(answer []symbolize.Frame) (outer, inlined string) {
	for i, frame := range slices.Backward(answer) {
		text := escapeSeparators(plainStyle.format(frame))
		if i == len(answer)-1 {
			outer = text
		} else {
			inlined += ";" + text + inlinedMark
		}
	}
	return outer, inlined
}

func escapeSeparators(text string) string { return strings.ReplaceAll(text, ";", `\x3b`) }

// keepFolded keeps text from adding a frame to a folded stack.
func (l *traceLine) keepFolded(text string) string {
	if l.count > 0 {
		return escapeSeparators(text)
	}
	return text
}

// wasmtimeLines writes as WASMTIME_BACKTRACE_DETAILS does.
func wasmtimeLines(answer []symbolize.Frame, newLine string) (first, rest string) {
	for i, frame := range answer {
		if name := cmp.Or(safeText(frame.Function), unknownName); i == 0 {
			first = name
		} else {
			rest += newLine + "- " + name
		}
		if frame.File != "" {
			rest += newLine + "    at " + sourcePosition(frame)
		}
	}
	return first, rest
}

// join writes an answer on one line.
func (s frameStyle) join(answer []symbolize.Frame) string {
	parts := make([]string, len(answer))
	for i, frame := range answer {
		parts[i] = s.format(frame)
	}
	return strings.Join(parts, inlinedIn)
}

func (s frameStyle) format(frame symbolize.Frame) string {
	name := safeText(frame.Function)
	switch {
	case frame.File == "":
		return cmp.Or(name, unknownName)
	case s == atSignStyle:
		return name + "@" + sourcePosition(frame)
	case s == consoleStyle:
		return cmp.Or(name, unknownName) + consoleAt + sourcePosition(frame)
	case name == "":
		return sourcePosition(frame)
	case s == v8Style:
		return name + " (" + sourcePosition(frame) + ")"
	}
	return name + " at " + sourcePosition(frame)
}

func sourcePosition(frame symbolize.Frame) string {
	text := safeText(frame.File)
	if frame.Line > 0 {
		text += ":" + strconv.Itoa(frame.Line)
		if frame.Column > 0 {
			text += ":" + strconv.Itoa(frame.Column)
		}
	}
	return text
}

// safeText writes as \xNN whatever in a name could end a line or a string,
// steer a terminal, or pass for a frame.
func safeText(name string) string {
	var out []byte
	copied := 0
	for i, size := 0, 0; i < len(name); i += size {
		var r rune
		r, size = utf8.DecodeRuneInString(name[i:])
		unsafe := r == '"' || r == utf8.RuneError && size == 1 || escape.IsUnsafe(r)
		if unsafe || i > 0 && startsWithAnchor(name[i-1:]) {
			out = append(out, name[copied:i]...)
			for _, c := range []byte(name[i : i+size]) {
				out = fmt.Appendf(out, `\x%02x`, c)
			}
			copied = i + size
		}
	}
	if copied == 0 {
		return name
	}
	return string(out) + name[copied:]
}

var anchors = [...]string{
	functionAnchor, dumpAnchor, wasmtimeAnchor, v8Tiers[0], v8Tiers[1], originOpen[1:],
	wasmtimeHeading, wazeroHeading, nativeHeading, goHeading,
}

// startsWithAnchor reports whether the scanner might take text for a frame.
func startsWithAnchor(text string) bool {
	switch text[0] {
	case '0':
		_, end := hexAt(text, 0)
		return end > 0 && (end == len(text) || isAny(text[end], ": "))
	case ':':
		_, _, end := positionAt(text, 0)
		return end > 0 || strings.HasPrefix(text, ":0x")
	case '#':
		return startsWAMRFrame(text)
	case '.':
		return strings.HasPrefix(text, wazeroAnchor) && skipAny(text, len(wazeroAnchor), decimalDigits) > len(wazeroAnchor)
	}
	for _, anchor := range anchors {
		if anchor[0] == text[0] && strings.HasPrefix(text, anchor) {
			return true
		}
	}
	return false
}
