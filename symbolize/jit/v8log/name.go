package v8log

import (
	"bytes"
	"cmp"
	"math"

	"github.com/symkit/symkit/internal/format/v8name"
	"github.com/symkit/symkit/symbolize/jit"
)

// A function is what V8 calls a SharedFunctionInfo. All its tiers share it.
type function struct {
	logged       string // "name url:line:column", with only the url escaped
	located      int    // the length of "name url"
	name, url    string
	line, column int

	script *script
	// An embedder may say that a script starts further down or to the right.
	lineShift, columnShift int
}

func (fn *function) label(code *jit.Code) {
	code.Name, code.File, code.StartLine = fn.title(), fn.url, fn.line
}

func (fn *function) title() string { return cmp.Or(fn.name, "(anonymous)") }

func parseFunction(logged []byte) *function {
	fn := &function{logged: string(logged)}
	rest, columnText, _ := cutLast(logged, ':')
	rest, lineText, _ := cutLast(rest, ':')
	line, lineOK := parsePosition(lineText)
	column, columnOK := parsePosition(columnText)
	space := v8name.Separator(fn.logged[:len(rest)])
	if !lineOK || !columnOK || space < 0 {
		fn.name = fn.logged // as for WebAssembly
		return fn
	}
	fn.located, fn.line, fn.column = len(rest), max(line, 0), column
	fn.name, fn.url = fn.logged[:space], unescape(rest[space+1:])
	return fn
}

func parsePosition(text []byte) (int, bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	n, ok := parseDecimal(digits)
	ok = ok && n <= math.MaxInt32
	if negative {
		return -int(n), ok
	}
	return int(n), ok
}

// cutFunctionFields takes the descriptor and the tier's mark from the right,
// since a function's name may hold commas.
func cutFunctionFields(text []byte) (name []byte, descriptor uint64, tier v8name.Tier, ok bool) {
	text, mark, _ := cutLast(text, ',')
	name, address, _ := cutLast(text, ',')
	if descriptor, ok = parseAddress(address); !ok {
		return nil, 0, 0, false
	}
	tier, rest := v8name.CutMark(string(mark))
	return name, descriptor, tier, rest == ""
}

// A brokenName is a code-creation record whose function has line ends in its name.
type brokenName struct {
	text   []byte // after the keyword; nil if there is no such record
	at     place
	prefix int // the length of the log prefix
}

// startsRecord tells the next record from more of a name, so that a record that
// was cut does not swallow those after it.
func startsRecord(keyword string, rest []byte) bool {
	f := fields{rest: rest}
	switch keyword {
	case "code-creation":
		f.creation()
	case "tick", "code-source-info", "code-move", "sfi-move", "code-delete":
		f.address()
	case "script-source":
		f.decimal()
	case "shared-library":
		f.next()
		f.address()
	default:
		return false
	}
	return f.fault == ""
}

func (r *Reader) continueName(line []byte) bool {
	b := &r.broken
	if line = trimEnd(line[min(b.prefix, len(line)):]); len(line) == 0 {
		return false
	}
	if b.text = append(append(b.text, '\n'), line...); len(b.text) > maxRecord {
		r.dropBrokenName()
		return false
	}
	if _, _, _, ok := cutFunctionFields(line); !ok {
		return false
	}
	f := fields{rest: b.text}
	b.text = nil
	return r.create(&f) != 0
}

func (r *Reader) dropBrokenName() {
	if r.broken.text != nil {
		r.broken.text = nil
		r.skip(r.broken.at, "skipped code-creation: the function's name has no end")
	}
}
