package demangle

import (
	"strconv"
	"strings"
)

// Microsoft's names are read by recursive descent. This file has the parser's
// state and tokens; the grammar is in msvcsymbol.go, msvcname.go, msvctype.go
// and msvcstring.go, with each rule above the method that reads it.

const (
	maxMSVCDepth = 256
	// maxMSVCText bounds all the text built for one name. It is above maxOutput
	// because a part is copied into each part that encloses it.
	maxMSVCText = 8 << 20
	// maxBackrefs is the number of things that one digit can tell apart.
	maxBackrefs = 10
)

// An msvcParser reads one name. After a failure no input is left, so that each
// rule returns at once, and a loop needs only to check failed.
type msvcParser struct {
	rest   string
	form   Form
	refs   backrefs
	depth  int
	built  int // bytes of text
	failed bool
}

// backrefs holds what a digit can refer to. Each template has its own.
type backrefs struct {
	names  []backref
	params []string
}

type backref struct{ mangled, text string }

// demangleMSVC reads a name of Microsoft's C++ ABI.
func demangleMSVC(name string, form Form) (text, rest string, ok bool) {
	p := msvcParser{rest: name, form: form}
	text = p.symbol().text
	return text, p.rest, !p.failed
}

// fail returns no text, for the rule that gives up to return in turn.
func (p *msvcParser) fail() string {
	p.failed, p.rest = true, ""
	return ""
}

// enter and leave surround the rules through which every recursion passes.
func (p *msvcParser) enter() {
	p.depth++
	if p.depth > maxMSVCDepth {
		p.fail()
	}
}

func (p *msvcParser) leave() { p.depth-- }

func (p *msvcParser) peek() byte {
	if p.rest == "" {
		return 0
	}
	return p.rest[0]
}

func (p *msvcParser) next() byte {
	if p.rest == "" {
		p.fail()
		return 0
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *msvcParser) at(prefix string) bool { return strings.HasPrefix(p.rest, prefix) }

func (p *msvcParser) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *msvcParser) expect(prefix string) {
	if !p.accept(prefix) {
		p.fail()
	}
}

// more reports whether a list goes on, and reads the "@" that ends it if not.
func (p *msvcParser) more() bool { return !p.failed && !p.accept("@") }

// word reads up to and including the next "@", and returns what is before it.
func (p *msvcParser) word() string {
	text, rest, found := strings.Cut(p.rest, "@")
	if !found || text == "" {
		return p.fail()
	}
	p.rest = rest
	return text
}

// code reads a key of table, of up to three bytes, and returns its value.
func (p *msvcParser) code(table map[string]string) string {
	for size := 1; size <= min(3, len(p.rest)); size++ {
		if text, ok := table[p.rest[:size]]; ok {
			p.rest = p.rest[size:]
			return text
		}
	}
	return p.fail()
}

// unsigned reads a number.
//
//	unsigned = "0"…"9"          1 to 10
//	         | {"A"…"P"} "@"    hexadecimal
func (p *msvcParser) unsigned() (n uint64) {
	if isDigit(p.peek()) {
		return uint64(p.next()-'0') + 1
	}
	for p.more() {
		if n>>60 != 0 {
			p.fail()
		}
		n = n<<4 | uint64(p.nibble())
	}
	return n
}

func (p *msvcParser) nibble() byte {
	n := p.next() - 'A'
	if n > 15 {
		p.fail()
	}
	return n
}

// number reads ["?"] unsigned, where the mark is a minus, and spells it.
func (p *msvcParser) number() string {
	if p.accept("?") {
		return "-" + strconv.FormatUint(p.unsigned(), 10)
	}
	return strconv.FormatUint(p.unsigned(), 10)
}

// offset reads a number that stands for 32 bits with a sign, and spells it.
func (p *msvcParser) offset() string {
	if p.accept("?") {
		return strconv.Itoa(int(-int32(p.unsigned())))
	}
	return strconv.Itoa(int(int32(p.unsigned())))
}

// join builds all text that back-references can multiply, and so holds the limits.
func (p *msvcParser) join(parts []string, separator string) string {
	size := -len(separator)
	for _, part := range parts {
		size += len(separator) + len(part)
		if size >= maxOutput {
			return p.fail()
		}
	}
	if p.failed || p.built+size > maxMSVCText {
		return p.fail()
	}
	p.built += max(size, 0)
	return strings.Join(parts, separator)
}

func (p *msvcParser) concat(parts ...string) string { return p.join(parts, "") }

// spaceAfter returns the space that parts text from a word after it, if any.
// Like LLVM, it puts none after an underscore: "struct HWND__*".
func spaceAfter(text string) string {
	if text == "" {
		return ""
	}
	if c := text[len(text)-1]; isDigit(c) || isLower(c) || isUpper(c) || c == '>' {
		return " "
	}
	return ""
}
