package wasmmap

import (
	"strconv"
	"strings"
)

// A frameStyle is one engine's way to write a frame.
type frameStyle uint8

const (
	plainStyle        frameStyle = iota // a location in other text
	v8Style                             // at NAME (LOCATION)
	atSignStyle                         // NAME@LOCATION
	consoleStyle                        // NAME @ LOCATION
	foldedStyle                         // CALLER;LOCATION;CALLEE COUNT
	scriptStyle                         // a position in JavaScript, in any engine's frame
	wasmtimeStyle                       // 0: OFFSET - MODULE!NAME
	wazeroStyle                         // MODULE.NAME(SIGNATURE)
	wazeroSourceStyle                   // OFFSET: FILE:LINE, under a wazero frame
)

// A rewritten frame keeps the engine's location between these, and is known by them.
const (
	originOpen, originClose = " [from ", "]"
	inlinedMark, inlinedIn  = " [inlined]", ", inlined in "
	wazeroSourceOpen        = " [in "
)

// A foundFrame is a frame and its place in a line.
type foundFrame struct {
	TraceFrame
	style  frameStyle
	script ScriptLocator // for scriptStyle
	done   bool          // rewritten already, or by the engine itself

	// An answer replaces start:end, but keeps keepStart:keepEnd.
	start, keepStart, keepEnd, end int
	lead                           int // where "at " or wasmtime's frame number starts
}

// A traceLine is a line of the input, or of a quoted string within another.
type traceLine struct {
	text   string
	depth  int  // of quoting
	frames int  // how many were found in it so far
	count  int  // where the blank before its last word is, if that is a number, or else 0
	folded bool // it is a folded stack of several frames

	// Only rewriting uses these. Calls to replace go from left to right.
	replace func(start, end int, text string)
	lineEnd func() string // "" if no line can be added
}

// A traceScanner finds frames by their anchors: the few bytes that each shape
// is sure to have. To stay linear, a shape looks left no further than the frame
// before it, and gives up having looked no further than its next anchor.
type traceScanner struct {
	found   func(*foundFrame, *traceLine)
	scripts map[string]ScriptLocator

	// Some shapes are too common in other text to be trusted without a heading.
	inWasmtime, inWazero bool
	wazeroFrame          *TraceFrame // the frame that a source line would belong to
}

const (
	wasmtimeHeading = "wasm backtrace:"
	wazeroHeading   = "wasm stack trace:"
	nativeHeading   = "tack backtrace:" // Rust's, with either S
	goHeading       = "runtime stack trace:"
)

// scanSpan finds the frames in line.text[from:to], which holds no quotes.
func (s *traceScanner) scanSpan(line *traceLine, from, to int) {
	for line.folded {
		end := from + nextSeparator(line.text[from:to])
		if end == to {
			break
		}
		s.scanFrames(line, from, end)
		from = end + 1
	}
	s.scanFrames(line, from, to)
}

// noteFolding finds out whether the line is a folded stack: "a;b;c 12".
func (l *traceLine) noteFolding() {
	end := skipAnyBack(l.text, 0, blanks)
	digits := skipAnyBack(l.text[:end], 0, decimalDigits+".")
	l.count, l.folded = 0, false
	if digits < end && digits > 0 && isAny(l.text[digits-1], blanks) && isDigit(l.text[digits]) {
		l.count = digits - 1
		l.folded = nextSeparator(l.text) < len(l.text) && !strings.Contains(l.text, "\x1b")
	}
}

// nextSeparator returns where a frame of a folded stack ends. A semicolon with a
// blank after it is prose, or one of Rust's array types.
func nextSeparator(text string) int {
	for i := 0; ; i++ {
		i += len(upTo(text[i:], ";"))
		if !strings.HasPrefix(text[i:], "; ") {
			return i
		}
	}
}

func (s *traceScanner) scanFrames(line *traceLine, from, to int) {
	text, before := line.text[:to], line.frames
	lastNumber := from // the end of the latest offset or position, which no module or script holds
	for i := from; i < to; i++ {
		var f foundFrame
		switch rest := text[i:]; text[i] {
		case 'w':
			if strings.HasPrefix(rest, functionAnchor) {
				f = browserFrame(text, from, i)
			} else if n := s.heading(rest); n > 0 {
				from = i + n
			}
		case 't', 'r':
			if n := s.heading(rest); n > 0 {
				from = i + n
			}
		case '0':
			if strings.HasPrefix(rest, "0x") {
				f = s.frameAtOffset(text, from, i)
			}
		case '<':
			f = wasmtimeIndexFrame(text, from, i)
		case '.':
			f = wazeroIndexFrame(text, from, i)
		case ']':
			f = v8DumpFrame(text, from, i)
		case '#':
			f = wamrFrame(text, i)
		case ':':
			f, lastNumber = s.frameAtColon(text, max(from, lastNumber), i)
		case '-':
			f = v8PerfFrame(text, from, i)
		default:
			continue
		}
		if f.end > 0 {
			f.noteOrigin(text, from)
			alone := f.start == 0 && f.end == line.count && f.style == plainStyle
			if (line.folded || alone) && f.style != scriptStyle && f.style != wazeroSourceStyle {
				f.style = foldedStyle
			}
			s.emit(f, line)
			from, i = f.end, f.end-1
		}
	}
	if line.frames == before {
		if f := s.frameWithoutLocation(text, from); f.end > 0 {
			s.emit(f, line)
		}
	}
}

// frameAtColon reads the shapes that have only ":0xO" or ":LINE:COLUMN" for an
// anchor. It looks left no further than lastNumber, and returns the next one.
func (s *traceScanner) frameAtColon(text string, lastNumber, i int) (foundFrame, int) {
	if _, end := hexAt(text, i+1); end > i+1 {
		return offsetFrame(text, min(lastNumber, i), i), end
	}
	if len(s.scripts) == 0 {
		return foundFrame{}, lastNumber
	}
	line, column, end := positionAt(text, i)
	if end == i || i < lastNumber || line == 0 {
		return foundFrame{}, lastNumber
	}
	f := scriptFrame(text, lastNumber, i, end)
	if f.end > 0 {
		f.Line, f.Column, f.script = line, column, findScript(s.scripts, f.Module)
	}
	if f.script == nil {
		return foundFrame{}, end
	}
	return f, end
}

// heading returns the length of the heading that text starts with, or 0.
func (s *traceScanner) heading(text string) int {
	for _, heading := range [...]string{wasmtimeHeading, wazeroHeading, nativeHeading, goHeading} {
		if heading[0] == text[0] && strings.HasPrefix(text, heading) {
			s.inWasmtime, s.inWazero, s.wazeroFrame = heading == wasmtimeHeading, heading == wazeroHeading, nil
			return len(heading)
		}
	}
	return 0
}

func (s *traceScanner) emit(f foundFrame, line *traceLine) {
	s.wazeroFrame = nil
	if f.style == wazeroStyle {
		s.wazeroFrame = &f.TraceFrame
	}
	s.found(&f, line)
	line.frames++
}

// noteOrigin finds out whether f is the origin of a rewritten frame.
func (f *foundFrame) noteOrigin(text string, from int) {
	if strings.HasPrefix(text[f.end:], originClose) && strings.Contains(text[from:f.end], originOpen) {
		f.done = true
		f.end += len(originClose)
	}
}

// keepAll makes f span text that an answer keeps whole.
func (f *foundFrame) keepAll(start, end int) {
	f.start, f.keepStart, f.keepEnd, f.end = start, start, end, end
}

func (f *foundFrame) setIndex(digits string) bool {
	if digits == "" || skipAny(digits, 0, decimalDigits) < len(digits) {
		return false
	}
	index, err := strconv.ParseUint(digits, 10, 32)
	if err == nil {
		f.Location.Index, f.Location.HasIndex = FuncIndex(index), true
	}
	return err == nil
}

const (
	decimalDigits = "0123456789"
	hexDigits     = decimalDigits + "abcdefABCDEF"
	blanks        = " \t"
)

// hexAt reads a number that starts with "0x" at text[i:]. If there is none,
// end is i.
func hexAt(text string, i int) (value uint64, end int) {
	if !strings.HasPrefix(text[i:], "0x") {
		return 0, i
	}
	end = skipAny(text, i+2, hexDigits)
	value, err := strconv.ParseUint(text[i+2:end], 16, 64)
	if err != nil {
		return 0, i
	}
	return value, end
}

func isAny(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// skipAny returns the end of the run of bytes in set that starts at text[i].
func skipAny(text string, i int, set string) int {
	for i < len(text) && isAny(text[i], set) {
		i++
	}
	return i
}

// skipAnyBack returns the start of the run of bytes in set that ends text.
func skipAnyBack(text string, from int, set string) int {
	return from + len(strings.TrimRight(text[from:], set))
}

// upTo returns text before the first sep, or all of it.
func upTo(text, sep string) string {
	text, _, _ = strings.Cut(text, sep)
	return text
}
