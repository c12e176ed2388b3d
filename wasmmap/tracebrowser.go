package wasmmap

import (
	"strconv"
	"strings"
)

// Each function that finds a frame takes text[from:] as what no other frame has
// claimed, and an anchor at text[i]. It returns the zero frame if there is none.

const (
	functionAnchor = "wasm-function["
	safariSuffix   = "@[wasm code]"
	dumpAnchor     = "], function #"
)

var v8Tiers = [...]string{"-liftoff", "-turbofan"}

// browserFrame reads the shapes around "wasm-function[N]".
func browserFrame(text string, from, i int) (f foundFrame) {
	end := f.readBrackets(text, i+len(functionAnchor))
	if end == 0 {
		return foundFrame{}
	}
	rest := text[end:]
	switch offset, after := hexAt(rest, min(1, len(rest))); {
	case strings.HasPrefix(rest, safariSuffix):
		start := wordStart(text[:i], from)
		f.Module = strings.TrimSuffix(text[start:i], ".")
		f.keepAll(start, end+len(safariSuffix))
		return f
	case strings.HasPrefix(rest, "@"): // a name that old Firefox made up
		return foundFrame{}
	case strings.HasPrefix(rest, ":") && after > 1:
		f.Location.ModuleOffset, end = ModuleOffset(offset), end+after
	case strings.HasPrefix(rest, ":") && skipAny(rest, 1, decimalDigits) > 1:
		end += skipAny(rest, 1, decimalDigits+"x"+hexDigits) // old V8 counts from the function
	case strings.HasPrefix(rest, "-"):
		digits := skipAny(rest, 1, decimalDigits)
		if tier := tierAt(rest[digits:]); tier > 0 {
			start := wordStart(text[:i], from)
			f.keepAll(start+strings.LastIndexByte(text[start:i], ';')+1, end+digits+tier)
			return f
		}
	}
	f.readLeft(text, from, i, end)
	return f
}

// readBrackets reads an index, Unity's "name@index" or old Safari's name from
// text[i:], and returns what follows the closing bracket, or 0.
func (f *foundFrame) readBrackets(text string, i int) (end int) {
	end = skipAny(text, i, decimalDigits)
	if strings.HasPrefix(text[end:], "]") {
		if !f.setIndex(text[i:end]) {
			return 0
		}
		return end + 1
	}
	inside := upTo(upTo(text[i:], functionAnchor), originOpen)
	for n := range len(inside) {
		if inside[n] != ']' {
			continue
		}
		digits := skipAnyBack(inside[:n], 0, decimalDigits)
		if name, ok := strings.CutSuffix(inside[:digits], "@"); ok && f.setIndex(inside[digits:n]) {
			f.Function = name
			return i + n + 1
		}
		if strings.HasPrefix(inside[n+1:], safariSuffix) {
			f.Function = inside[:n]
			return i + n + 1
		}
	}
	return 0
}

// readLeft reads the module and name before the location in text[i:end].
func (f *foundFrame) readLeft(text string, from, i, end int) {
	moduleEnd, module := i, i
	if i > from && isAny(text[i-1], ":.") {
		moduleEnd--
		module = moduleStart(text[:moduleEnd], from)
	}
	f.Module = text[module:moduleEnd]
	f.keepAll(module, end)

	left, name := text[from:module], ""
	switch {
	case strings.HasSuffix(left, "@"):
		f.style, f.start = atSignStyle, nameStart(text[:module-1], from)
		f.lead, name = f.start, text[f.start:module-1]
	case f.Module == "" && strings.HasSuffix(left, " (") && strings.HasPrefix(text[end:], ")") &&
		f.readWeChat(text[wordStart(text[:module-2], from):module-2]):
		f.keepAll(wordStart(text[:module-2], from), end+1)
		if at := lastAt(left); at >= 0 && from+at+len("at ") == f.start {
			f.style, f.lead = v8Style, from+at
		}
	default:
		name = f.readV8Call(text, from)
	}
	index := strconv.Itoa(int(f.Location.Index))
	if madeUp := name == index || name == "$func"+index || name == functionAnchor+index+"]"; !madeUp && name != "" {
		f.Function = name
	}
}

// readV8Call widens f, which spans a location, to what follows the "at " before
// it, if there is one. It returns the name in that.
func (f *foundFrame) readV8Call(text string, from int) (name string) {
	left := text[from:f.start]
	at := lastAt(left)
	start := from + at + len("at ")
	switch {
	case at < 0:
		return ""
	case start == f.start:
	case strings.HasSuffix(text[start:f.start], " (") && strings.HasPrefix(text[f.end:], ")"):
		name = text[start : f.start-len(" (")]
		f.start, f.end = start, f.end+1
		// .NET wraps a frame that has its name already: at f (f (LOCATION)).
		for strings.HasPrefix(text[f.end:], ")") && f.end-f.keepEnd <= maxWraps {
			open := firstUnclosed(name)
			if open < 0 {
				break
			}
			name = name[open+1:]
			f.end++
		}
	default:
		return ""
	}
	f.style, f.lead = v8Style, from+at
	return name
}

const maxWraps = 8

// firstUnclosed returns the first "(" in text that is left open, or -1.
func firstUnclosed(text string) int {
	first, depth := -1, 0
	for i := len(text) - 1; i >= 0; i-- {
		switch {
		case text[i] == ')':
			depth++
		case text[i] == '(' && depth > 0:
			depth--
		case text[i] == '(':
			first = i
		}
	}
	return first
}

// readWeChat reads the name "jN" that WeChat gives a function whose index was N
// before it split the module.
func (f *foundFrame) readWeChat(name string) bool {
	printed := f.Location.Index
	if digits, ok := strings.CutPrefix(name, "j"); !ok || !f.setIndex(digits) {
		return false
	}
	if f.Location.Index != printed { // so the offset is in another module too
		f.Location.ModuleOffset = 0
	}
	return true
}

// lastAt returns where the last word "at" is in text, or -1.
func lastAt(text string) int {
	for {
		i := strings.LastIndex(text, "at ")
		if i <= 0 || !isWordByte(text[i-1]) || endsInEscape(text[:i]) {
			return i
		}
		text = text[:i]
	}
}

// moduleStart returns where the URL or name that ends text starts.
func moduleStart(text string, from int) int {
	origin := strings.LastIndex(text[from:], originOpen)
	if origin >= 0 {
		from += origin + len(originOpen)
	}
	// SpiderMonkey adds how the script made the module: " line 2 > eval line 1 > WebAssembly.Module".
	script := text
	for {
		line := from + len(strings.TrimRightFunc(script[from:], func(r rune) bool { return r != ' ' }))
		if !strings.HasSuffix(script[from:line], " > ") {
			break
		}
		line = skipAnyBack(script[:line-len(" > ")], from, decimalDigits)
		if !strings.HasSuffix(script[from:line], " line ") {
			break
		}
		script = script[:line-len(" line ")]
	}
	start := wordStart(script, from)
	word := script[start:]
	if i := strings.IndexByte(upTo(word, "://"), '@'); i >= 0 { // a URL may have its own
		return start + i + 1
	}
	if strings.Contains(word, "://") {
		return start
	}
	// Only these two may hold blanks.
	if i := strings.LastIndexByte(script[from:], '@'); (i >= 0 || origin >= 0) && len(script) < len(text) {
		return from + i + 1
	}
	if i := strings.LastIndex(text[from:], v8Scheme); i >= 0 && lastAt(text[from+i:]) < 0 {
		return from + i
	}
	return start
}

// v8DumpFrame reads "WASM [module], function #N ('name'), pc=0x1 (+0x1), pos=D (+D)".
func v8DumpFrame(text string, from, i int) (f foundFrame) {
	const opening = "wasm ["
	if !strings.HasPrefix(text[i:], dumpAnchor) {
		return f
	}
	from = max(from, i-maxDumpField-len(opening))
	module := from + strings.LastIndexByte(text[from:i], '[') + 1
	start, digits := module-len(opening), i+len(dumpAnchor)
	end := skipAny(text, digits, decimalDigits)
	if start < from || !strings.EqualFold(text[start:module], opening) || !f.setIndex(text[digits:end]) {
		return foundFrame{}
	}
	f.Module = text[module:i]
	if rest, ok := strings.CutPrefix(text[end:min(len(text), end+maxDumpField+len(" ('')"))], " ('"); ok {
		if name, _, ok := strings.Cut(upTo(rest, originOpen), "')"); ok {
			f.Function, end = name, end+len(" ('")+len(name)+len("')")
		}
	}
	// field skips a number between two texts.
	field := func(before, after string) (number string) {
		if strings.HasPrefix(text[end:], before) {
			n := skipAny(text, end+len(before), hexDigits+"x")
			if strings.HasPrefix(text[n:], after) {
				number, end = text[end+len(before):n], n+len(after)
			}
		}
		return number
	}
	field(", pc=", "")
	field(" (+", ")")
	// Before V8 also printed the offset within the function, pos may have been that.
	if pos, err := strconv.ParseUint(field(", pos=", ""), 10, 32); err == nil && field(" (+", ")") != "" {
		f.Location.ModuleOffset = ModuleOffset(pos)
	}
	f.keepAll(start, end)
	return f
}

// maxDumpField is the longest name in a line that V8 logs. It bounds the search
// for the name's ends.
const maxDumpField = 1024

// v8PerfFrame reads "JS:name-N-liftoff", as V8 names code for perf.
func v8PerfFrame(text string, from, i int) (f foundFrame) {
	const opening = "JS:"
	tier := tierAt(text[i:])
	if tier == 0 {
		return f
	}
	digits := skipAnyBack(text[:i], max(from, i-maxDumpField), decimalDigits)
	from = max(from, digits-maxDumpField-len(opening+"-"))
	name, ok := strings.CutSuffix(text[from:digits], "-")
	start := strings.LastIndex(name, opening)
	if !ok || start < 0 || strings.Contains(name[start:], originOpen) || !f.setIndex(text[digits:i]) {
		return foundFrame{}
	}
	f.Function = name[start+len(opening):]
	f.keepAll(from+start, i+tier)
	return f
}

// tierAt returns the length of the compiler's name that text starts with, or 0.
func tierAt(text string) int {
	for _, tier := range v8Tiers {
		if strings.HasPrefix(text, tier) {
			return len(tier)
		}
	}
	return 0
}
