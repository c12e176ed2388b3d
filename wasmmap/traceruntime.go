package wasmmap

import "strings"

const (
	wasmtimeAnchor = "<wasm function "
	wasmtimeDash   = " - "
	wazeroAnchor   = ".$"
)

// frameAtOffset reads the shapes that start with a hexadecimal offset.
func (s *traceScanner) frameAtOffset(text string, from, i int) foundFrame {
	if i == from || !isAny(text[i-1], blanks) {
		return foundFrame{}
	}
	switch offset, end := hexAt(text, i); {
	case end == i:
	case strings.HasPrefix(text[end:], wasmtimeDash):
		if number := frameNumber(text[:i], from); number >= 0 && !strings.HasSuffix(text[:number], "#") { // which is WAMR's
			return s.wasmtimeFrame(text, number, end+len(wasmtimeDash), ModuleOffset(offset))
		}
	case strings.HasPrefix(text[end:], ": ") && s.wazeroFrame != nil && i-skipAnyBack(text[:i], from, blanks) >= 2:
		f := foundFrame{TraceFrame: *s.wazeroFrame, style: wazeroSourceStyle}
		s.wazeroFrame = nil
		if !strings.Contains(text[end+1:], ":") { // so no FILE:LINE
			break
		}
		f.Location.CodeOffset = CodeOffset(offset)
		f.keepAll(i, skipAnyBack(text, i, blanks))
		f.done = strings.Contains(text[i:], wazeroSourceOpen)
		return f
	}
	return foundFrame{}
}

// frameNumber returns where the "N: " that ends text starts, or -1.
func frameNumber(text string, from int) int {
	colon := skipAnyBack(text, from, blanks) - 1
	if colon < from || colon == len(text)-1 || text[colon] != ':' {
		return -1
	}
	if number := skipAnyBack(text[:colon], from, decimalDigits); number < colon {
		return number
	}
	return -1
}

// wasmtimeFrame reads what follows "N: 0xO - " at text[start:].
func (s *traceScanner) wasmtimeFrame(text string, number, start int, offset ModuleOffset) foundFrame {
	f := foundFrame{style: wasmtimeStyle, lead: number}
	f.Location.ModuleOffset = offset
	text = text[:nextWasmtimeFrame(text, start)]
	if i := strings.Index(text[start:], originOpen); i >= 0 {
		f.done, start = true, start+i+len(originOpen)
	}
	// A name runs to the end of its line, which may have been flattened or escaped.
	printed := strings.TrimRight(upTo(upTo(text[start:], "  "), `\n`), blanks)
	module, name, ok := strings.Cut(printed, "!")
	if n := f.readWasmtimeIndex(name); n > 0 {
		f.Module, printed = module, printed[:len(module)+len("!")+n]
	} else if ok && module != "" && name != "" && (s.inWasmtime || !strings.ContainsAny(module, blanks)) {
		if f.done {
			name = strings.TrimSuffix(name, originClose)
		}
		f.Module, f.Function = module, name
	} else if s.inWasmtime && printed != "" {
		// With WASMTIME_BACKTRACE_DETAILS, which looks like a native Rust frame.
		f.Function, f.done = printed, true
	} else {
		return foundFrame{}
	}
	f.keepAll(start, start+len(printed))
	return f
}

// nextWasmtimeFrame returns where another "N: 0xO - " starts, or len(text).
func nextWasmtimeFrame(text string, from int) int {
	for i := from; ; i++ {
		i += len(upTo(text[i:], "0x"))
		if i == len(text) {
			return i
		}
		if _, end := hexAt(text, i); end > i && strings.HasPrefix(text[end:], wasmtimeDash) {
			if number := frameNumber(text[:i], from); number >= 0 {
				return number
			}
		}
	}
}

// readWasmtimeIndex returns the length of the "<wasm function N>" that text
// starts with, or 0.
func (f *foundFrame) readWasmtimeIndex(text string) int {
	if strings.HasPrefix(text, wasmtimeAnchor) {
		end := skipAny(text, len(wasmtimeAnchor), decimalDigits)
		if strings.HasPrefix(text[end:], ">") && f.setIndex(text[len(wasmtimeAnchor):end]) {
			return end + 1
		}
	}
	return 0
}

// wasmtimeIndexFrame reads "module!<wasm function N>" without an offset.
func wasmtimeIndexFrame(text string, from, i int) (f foundFrame) {
	if i == from || text[i-1] != '!' {
		return f
	}
	if n := f.readWasmtimeIndex(text[i:]); n > 0 {
		f.keepAll(wordStart(text[:i-1], from), i+n)
		f.Module = text[f.start : i-1]
	}
	return f
}

// wazeroIndexFrame reads "module.$N(i32) i32".
func wazeroIndexFrame(text string, from, i int) (f foundFrame) {
	if !strings.HasPrefix(text[i:], wazeroAnchor) {
		return f
	}
	digits := skipAny(text, i+len(wazeroAnchor), decimalDigits)
	end := signatureEnd(text, digits)
	if end == digits || !f.setIndex(text[i+len(wazeroAnchor):digits]) {
		return foundFrame{}
	}
	f.keepAll(wordStart(text[:i], from), end)
	f.style, f.Module = wazeroStyle, text[f.start:i]
	return f
}

// frameWithoutLocation reads the frames that are a name alone on a line:
// wazero's "module.name(i32) i32" and wasmtime's "N: module!name".
func (s *traceScanner) frameWithoutLocation(text string, from int) (f foundFrame) {
	text = text[:skipAnyBack(text, from, blanks)]
	if s.inWasmtime {
		if bang := from + len(upTo(text[from:], "!")); bang < len(text)-1 {
			if start := wordStart(text[:bang], from); start < bang && frameNumber(text[:start], from) >= 0 {
				f.Module, f.Function = text[start:bang], text[bang+1:]
				f.keepAll(start, len(text))
				return f
			}
		}
	}
	// The signature starts at the last parenthesis, or the one before if there are several results.
	open := from + strings.LastIndexByte(text[from:], '(')
	if open > from && text[open-1] == ' ' {
		open = from + strings.LastIndexByte(text[from:open], '(')
	}
	if open <= from || signatureEnd(text, open) != len(text) {
		return f
	}
	tab := strings.LastIndexByte(text[from:open], '\t')
	start := from + tab + 1
	if tab < 0 {
		start = nameStart(text[:open], from)
	}
	// Any one of these signs is also found in traces of other languages.
	indented, typed := tab >= 0, text[open:] != "()"
	if !strings.Contains(text[start:open], ".") || !(indented && typed || s.inWazero && (indented || typed)) {
		return f
	}
	f.style, f.Function = wazeroStyle, strings.TrimPrefix(text[start:open], ".")
	f.keepAll(start, len(text))
	return f
}

// signatureEnd returns the end of the "(i32,i64) f32" at text[i:], or i.
func signatureEnd(text string, i int) int {
	end := typeListEnd(text, i)
	if end > i && strings.HasPrefix(text[end:], " ") {
		if results := max(typeEnd(text, end+1), typeListEnd(text, end+1)); results > end+1 {
			return results
		}
	}
	return end
}

func typeListEnd(text string, i int) int {
	if !strings.HasPrefix(text[i:], "(") {
		return i
	}
	end := typeEnd(text, i+1)
	for strings.HasPrefix(text[end:], ",") && typeEnd(text, end+1) > end+1 {
		end = typeEnd(text, end+1)
	}
	if !strings.HasPrefix(text[end:], ")") {
		return i
	}
	return end + 1
}

func typeEnd(text string, i int) int {
	for _, name := range [...]string{"i32", "i64", "f32", "f64", "v128", "funcref", "externref", "exnref", "unknown"} {
		if end := i + len(name); strings.HasPrefix(text[i:], name) && (end == len(text) || !isWordByte(text[end])) {
			return end
		}
	}
	return i
}
