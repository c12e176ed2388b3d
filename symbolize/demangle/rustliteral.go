package demangle

import (
	"encoding/hex"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/internal/format/punycode"
)

// constant reads a value. The book and LLVM 19 know only the scalars. The others
// come from unstable Rust, and are spelt as rustc's own demangler spells them.
func (p *rustParser) constant(isArgument bool) {
	p.enter()
	switch tag := p.next(); {
	case tag == 'p':
		p.print("_")
	case tag == 'B':
		p.backref(func() { p.constant(isArgument) })
	case oneOf(tag, "aslxni"):
		if p.take('n') {
			p.print("-")
		}
		p.integer()
	case oneOf(tag, "htmyoj"):
		p.integer()
	case tag == 'b':
		p.print(strconv.FormatBool(p.scalar(1) == 1))
	case tag == 'c':
		p.char()
	case tag == 'R' && p.take('e'):
		p.str()
	case isArgument:
		p.print("{")
		p.compound(tag)
		p.print("}")
	default:
		p.compound(tag)
	}
	p.leave()
}

func (p *rustParser) element() { p.constant(false) }

func (p *rustParser) compound(tag byte) {
	switch tag {
	case 'e':
		p.print("*")
		p.str()
	case 'R':
		p.print("&")
		p.element()
	case 'Q':
		p.print("&mut ")
		p.element()
	case 'A':
		p.print("[")
		p.list(", ", p.element)
		p.print("]")
	case 'T':
		p.tuple(p.element)
	case 'V':
		p.path(inValue)
		p.fields()
	default:
		p.fail()
	}
}

// fields reads those of a struct or of an enum's variant.
func (p *rustParser) fields() {
	switch p.next() {
	case 'U':
	case 'T':
		p.print("(")
		p.list(", ", p.element)
		p.print(")")
	case 'S':
		p.print(" { ")
		p.list(", ", func() {
			p.tagged('s')
			p.print(p.identifier())
			p.print(": ")
			p.element()
		})
		p.print(" }")
	default:
		p.fail()
	}
}

func (p *rustParser) hexDigits() string {
	start := p.pos
	for c := p.peek(); isDigit(c) || 'a' <= c && c <= 'f'; c = p.peek() {
		p.pos++
	}
	if !p.take('_') {
		p.fail()
		return ""
	}
	return p.name[start : p.pos-1]
}

func (p *rustParser) integer() {
	digits := p.hexDigits()
	if len(digits) > 16 {
		p.print("0x")
		p.print(digits)
		return
	}
	n, _ := strconv.ParseUint(digits, 16, 64) // no digits at all mean 0
	p.printNumber(n)
}

func (p *rustParser) scalar(limit rune) rune {
	n, err := strconv.ParseUint(p.hexDigits(), 16, 31)
	if err != nil || rune(n) > limit || !utf8.ValidRune(rune(n)) {
		p.fail()
	}
	return rune(n)
}

func (p *rustParser) char() {
	r := p.scalar(unicode.MaxRune)
	p.print("'")
	p.printEscaped(r, '\'', unicode.MaxASCII)
	p.print("'")
}

func (p *rustParser) str() {
	text, err := hex.DecodeString(p.hexDigits())
	if err != nil || !utf8.Valid(text) {
		p.fail()
		return
	}
	p.print(`"`)
	for _, r := range string(text) {
		p.printEscaped(r, '"', unicode.MaxRune)
	}
	p.print(`"`)
}

// printEscaped prints r as within a literal, and by number if it is past lastPlain.
func (p *rustParser) printEscaped(r, quote, lastPlain rune) {
	switch {
	case r == quote, r == '\\':
		p.print(`\` + string(r))
	case r == '\t':
		p.print(`\t`)
	case r == '\n':
		p.print(`\n`)
	case r == '\r':
		p.print(`\r`)
	case r <= lastPlain && unicode.IsPrint(r):
		p.print(string(r))
	default:
		p.print(`\u{` + strconv.FormatInt(int64(r), 16) + "}")
	}
}

// decodePunycode refuses characters that would make the name more than text.
func decodePunycode(id string) (text string, ok bool) {
	runes, ok := punycode.Decode(id, "0123456789")
	for _, r := range runes {
		if !utf8.ValidRune(r) || escape.IsUnsafe(r) {
			return "", false
		}
	}
	return string(runes), ok
}
