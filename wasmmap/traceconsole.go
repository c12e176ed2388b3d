package wasmmap

import "strings"

// These shapes have an offset and no "wasm-function[N]", so only the text around
// the location tells that it is one.

// offsetFrame reads the shapes of Chrome's console and of Wasmer, around ":0xO".
func offsetFrame(text string, from, i int) (f foundFrame) {
	offset, end := hexAt(text, i+1)
	if end == i+1 || end < len(text) && isWordByte(text[end]) {
		return f
	}
	from = max(from, i-maxFrameText)
	f.Location.ModuleOffset = ModuleOffset(offset)
	if strings.HasSuffix(text[from:i], "]") {
		return f.wasmerFrame(text, from, i-1, end)
	}
	module := wordStart(text[:i], from)
	f.Module = text[module:i]
	if !isModuleName(f.Module) {
		return foundFrame{}
	}
	f.keepAll(module, end)
	left := text[from:module]
	switch {
	case endsInConsoleAt(left):
		f.style, f.start = consoleStyle, nameStart(text[:module-len(consoleAt)], from)
		f.lead = f.start
		f.readConsoleName(text[f.start : module-len(consoleAt)])
	case strings.HasSuffix(left, originOpen) && strings.HasPrefix(text[end:], originClose):
	default:
		f.readConsoleName(f.readV8Call(text, from))
		if f.style != v8Style {
			return foundFrame{}
		}
	}
	return f
}

const (
	consoleAt = " @ "
	// maxFrameText is how far before its location a frame of these shapes may start.
	maxFrameText = 4096
)

// endsInConsoleAt allows for tabs, which a copy of the console's table has.
func endsInConsoleAt(text string) bool {
	return strings.HasSuffix(text, consoleAt) || strings.HasSuffix(text, "\t@\t")
}

// isModuleName reports whether name is what Chrome shows for a module: the end of
// its URL, V8's hash, or the UUID of a blob.
func isModuleName(name string) bool {
	return strings.Contains(name, ".wasm") || strings.HasSuffix(name, ".unityweb") || endsInHash(name)
}

func endsInHash(name string) bool {
	const leastDigits = 8
	hash := skipAnyBack(name, 0, hexDigits)
	return len(name)-hash >= leastDigits && (hash == 0 || isAny(name[hash-1], "-/"))
}

// readConsoleName takes the name before the location. Chrome starts it with "$",
// and makes it up from the index if there is none.
func (f *foundFrame) readConsoleName(name string) {
	_, origin, rewritten := strings.Cut(name, originOpen)
	if rewritten {
		name = origin
	}
	if digits, ok := strings.CutPrefix(name, "$func"); ok && f.setIndex(digits) {
		f.keepStart, f.keepEnd = f.start, f.end // nothing else has the index
	} else if name != "(anonymous)" {
		f.Function = strings.TrimPrefix(name, "$")
	}
}

// wasmerFrame reads "at NAME (MODULE[N]:0xO)", whose "]" is at text[bracket].
func (f foundFrame) wasmerFrame(text string, from, bracket, end int) foundFrame {
	const unknownOffset = 0xffffffff
	digits := skipAnyBack(text[:bracket], from, decimalDigits)
	if !strings.HasSuffix(text[from:digits], "[") || !f.setIndex(text[digits:bracket]) {
		return foundFrame{}
	}
	if f.Location.ModuleOffset == unknownOffset {
		f.Location.ModuleOffset = 0
	}
	// The module's name is a path, which may hold blanks.
	opening, left := " (", text[from:digits-1]
	if strings.HasPrefix(text[end:], originClose) {
		opening = originOpen
	}
	module := strings.LastIndex(left, opening)
	if module < 0 {
		return foundFrame{}
	}
	module += len(opening)
	f.Module = left[module:]
	f.keepAll(from+module, end)
	if opening == originOpen {
		return f
	}
	if name := f.readV8Call(text, from); name != "<unnamed>" {
		f.Function = name
	}
	if f.style != v8Style || strings.Contains(f.Module, originOpen) {
		return foundFrame{}
	}
	return f
}

// wamrFrame reads "#00: 0xO - NAME" and "#00 $fN". A NAME may be $fN too.
func wamrFrame(text string, i int) (f foundFrame) {
	if !startsWAMRFrame(text[i:]) {
		return f
	}
	start := skipAny(text, i+1, decimalDigits)
	hasOffset := strings.HasPrefix(text[start:], ": 0x")
	switch {
	case hasOffset:
		offset, end := hexAt(text, start+len(": "))
		if !strings.HasPrefix(text[end:], wasmtimeDash) {
			return f
		}
		f.Location = Location{ModuleOffset: ModuleOffset(offset), Inexact: offset != 0}
		start = end + len(wasmtimeDash)
	case strings.HasPrefix(text[start:], " "):
		start++
	default:
		return f
	}
	text = text[:nextWAMRFrame(text, start)]
	if origin := strings.Index(text[start:], originOpen); origin >= 0 {
		f.done, start = true, start+origin+len(originOpen)
	}
	// A name runs to the end of its line, which may have been flattened or escaped.
	printed := strings.TrimRight(upTo(upTo(text[start:], "  "), `\n`), blanks)
	if f.done {
		printed = strings.TrimSuffix(printed, originClose)
	}
	index, numbered := strings.CutPrefix(printed, wamrAnchor)
	if digits := skipAny(index, 0, decimalDigits); numbered && (digits == len(index) || !isWordByte(index[digits])) && f.setIndex(index[:digits]) {
		printed = printed[:len(wamrAnchor)+digits]
	} else if hasOffset && printed != "" && !strings.Contains(printed, "0x") && !holdsPartOfFrame(printed) {
		f.Function = printed
	} else {
		return foundFrame{}
	}
	f.keepAll(start, start+len(printed))
	return f
}

const wamrAnchor = "$f"

// startsWAMRFrame reports whether text, which starts with "#", goes on with a frame's number.
func startsWAMRFrame(text string) bool {
	const leastDigits = 2
	end := skipAny(text, 1, decimalDigits)
	return end > leastDigits && (end == len(text) || isAny(text[end], ": "))
}

// nextWAMRFrame returns where another frame's number starts, or len(text).
func nextWAMRFrame(text string, from int) int {
	for i := from; ; i++ {
		i += len(upTo(text[i:], "#"))
		if i == len(text) || startsWAMRFrame(text[i:]) {
			return i
		}
	}
}
