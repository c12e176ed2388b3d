package demangle

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This is the v0 scheme of the rustc book's chapter "Symbol Mangling", with a
// method for each production. Where the book leaves the spelling open, it is LLVM's.

const (
	// A level takes at least a byte, so only back-references can lead deeper.
	maxRustDepth = maxMangled
	// The limit on output does not bound the work, because a back-reference
	// can lead to a long stretch that prints next to nothing.
	maxRustWork = 2 << 20
)

func demangleRust(name string, form Form) (text, rest string, ok bool) {
	_, name, _ = strings.Cut(name, "R")
	p := rustParser{name: name, noGenerics: form >= NoTemplates, out: make([]byte, 0, 2*len(name))}
	p.path(inValue)
	if isUpper(p.peek()) { // the instantiating crate
		p.hidden = true
		p.path(inValue)
	}
	if p.failed {
		return "", "", false
	}
	return string(p.out), name[p.pos:], true
}

// A rustParser prints a name as it reads it. Its first failure sticks.
type rustParser struct {
	name       string // without "_R", as back-references count
	pos        int
	out        []byte
	noGenerics bool
	hidden     bool // whether what is being read goes unprinted
	failed     bool
	lifetimes  uint64 // how many the enclosing binders bind
	depth      int
	work       int // bytes read before the last jump
	jumpedTo   int
}

// fail empties the input, which ends every loop and recursion.
func (p *rustParser) fail() { p.failed, p.name = true, "" }

func (p *rustParser) peek() byte {
	if p.pos < len(p.name) {
		return p.name[p.pos]
	}
	return 0
}

func (p *rustParser) next() byte {
	c := p.peek()
	p.pos++
	return c
}

func (p *rustParser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.pos++
	return true
}

func (p *rustParser) print(text string) {
	switch {
	case p.hidden:
	case len(p.out)+len(text) >= maxOutput:
		p.fail()
	default:
		p.out = append(p.out, text...)
	}
}

func (p *rustParser) printNumber(n uint64) { p.print(strconv.FormatUint(n, 10)) }

// enter and leave bracket each production through which the grammar can recur.
func (p *rustParser) enter() {
	p.depth++
	if p.depth > maxRustDepth {
		p.fail()
	}
}

func (p *rustParser) leave() { p.depth-- }

func (p *rustParser) spend(work int) {
	p.work += work
	if p.work > maxRustWork {
		p.fail()
	}
}

func (p *rustParser) jump(to int) {
	p.spend(p.pos - p.jumpedTo)
	p.pos, p.jumpedTo = to, to
}

// backref reads with rule what the reference after a "B" points to. A hidden
// one is not followed, since nothing depends on its target.
func (p *rustParser) backref(rule func()) {
	start := p.pos - 1
	target := p.base62()
	if target >= uint64(start) {
		p.fail()
	}
	if p.hidden || p.failed {
		return
	}
	resume := p.pos
	p.jump(int(target))
	rule()
	p.jump(resume)
}

// list applies rule up to and including an "E", and returns how often.
func (p *rustParser) list(separator string, rule func()) (count int) {
	for ; !p.failed && !p.take('E'); count++ {
		if count > 0 {
			p.print(separator)
		}
		rule()
	}
	return count
}

func (p *rustParser) tuple(element func()) {
	p.print("(")
	if p.list(", ", element) == 1 {
		p.print(",")
	}
	p.print(")")
}

func (p *rustParser) base62() uint64 {
	if p.take('_') {
		return 0
	}
	var n uint64
	for i := p.pos; i < len(p.name); i++ {
		if p.name[i] == '_' {
			p.pos = i + 1
			return n + 1
		}
		// The number is incremented once here and once after a tag.
		digit := uint64(base62Digits[p.name[i]])
		if digit >= 62 || n >= math.MaxUint64/62 && (n > math.MaxUint64/62 || digit > math.MaxUint64%62-2) {
			break
		}
		n = 62*n + digit
	}
	p.fail()
	return 0
}

// base62Digits has the value of each letter and digit, 62 for the other bytes
// of identifiers, and 63 for the rest. Branches mispredict on a crate's hash.
var base62Digits = func() (values [256]uint8) {
	for c := range utf8.RuneSelf {
		values[c], values[utf8.RuneSelf+c] = notInIdentifier, 62
	}
	for value, c := range "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" {
		values[c] = uint8(value)
	}
	return values
}()

const notInIdentifier = 63

// tagged reads a disambiguator or the size of a binder, which is 0 without its tag.
func (p *rustParser) tagged(tag byte) uint64 {
	if !p.take(tag) {
		return 0
	}
	return p.base62() + 1
}

// identifier reads one that has no disambiguator.
func (p *rustParser) identifier() string {
	isPunycode := p.take('u')
	if !isDigit(p.peek()) {
		p.fail()
		return ""
	}
	size := int(p.next() - '0')
	// A digit after a zero is the next identifier's, as in nested closures.
	for size > 0 && size <= len(p.name) && isDigit(p.peek()) {
		size = 10*size + int(p.next()-'0')
	}
	p.take('_')
	if size > len(p.name)-p.pos {
		p.fail()
		return ""
	}
	id := p.name[p.pos : p.pos+size]
	p.pos += size
	for _, c := range []byte(id) {
		if base62Digits[c] == notInIdentifier {
			p.fail()
			return ""
		}
	}
	if !isPunycode || p.hidden {
		return id
	}
	p.spend(size * size / 64) // each character is inserted among the others
	if p.failed {
		return ""
	}
	id, ok := decodePunycode(id)
	if !ok {
		p.fail()
	}
	return id
}

// What opens the generic arguments of a path depends on where it stands.
const (
	inValue = "::<"
	inType  = "<"
)

func (p *rustParser) path(opening string) {
	if p.openPath(opening) {
		p.print(">")
	}
}

// openPath reads a path and reports whether it ends in generic arguments. It
// leaves their bracket open, for the associated types of a dyn trait to join.
func (p *rustParser) openPath(opening string) (open bool) {
	p.enter()
	switch tag := p.next(); tag {
	case 'C':
		p.tagged('s')
		p.print(p.identifier())
	case 'N':
		p.nestedPath(opening)
	case 'M', 'X', 'Y':
		if tag != 'Y' {
			p.implPath()
		}
		p.print("<")
		p.typ()
		if tag != 'M' {
			p.print(" as ")
			p.path(inType)
		}
		p.print(">")
	case 'I':
		p.path(opening)
		hidden := p.hideIf(p.noGenerics)
		p.print(opening)
		p.list(", ", p.genericArg)
		p.hidden, open = hidden, !p.noGenerics
	case 'B':
		p.backref(func() { open = p.openPath(opening) })
	default:
		p.fail()
	}
	p.leave()
	return open
}

// hideIf returns the value of p.hidden to restore.
func (p *rustParser) hideIf(hide bool) (before bool) {
	before = p.hidden
	p.hidden = before || hide
	return before
}

// implPath skips the place where an impl is written, which Rust never shows.
func (p *rustParser) implPath() {
	hidden := p.hideIf(true)
	p.tagged('s')
	p.path(inValue)
	p.hidden = hidden
}

func (p *rustParser) nestedPath(opening string) {
	namespace := p.next()
	if !isLower(namespace) && !isUpper(namespace) {
		p.fail()
	}
	p.path(opening)
	disambiguator := p.tagged('s')
	id := p.identifier()
	if isLower(namespace) {
		p.printAfter("::", id)
		return
	}
	p.print("::{")
	switch namespace {
	case 'C':
		p.print("closure")
	case 'S':
		p.print("shim")
	default:
		p.print(string(rune(namespace)))
	}
	p.printAfter(":", id)
	p.print("#")
	p.printNumber(disambiguator)
	p.print("}")
}

// printAfter prints nothing for an empty identifier.
func (p *rustParser) printAfter(separator, id string) {
	if id != "" {
		p.print(separator)
		p.print(id)
	}
}

func (p *rustParser) genericArg() {
	if p.take('L') {
		p.printLifetime(p.base62())
	} else {
		p.typeOrConst()
	}
}

func (p *rustParser) typeOrConst() {
	if p.take('K') {
		p.constant(true)
	} else {
		p.typ()
	}
}

// printLifetime names a de Bruijn index, where 0 is an erased lifetime.
func (p *rustParser) printLifetime(index uint64) {
	switch level := p.lifetimes - index; {
	case index == 0:
		p.print("'_")
	case index > p.lifetimes:
		p.fail()
	case level < 26:
		p.print("'")
		p.print(string(rune('a' + level)))
	default:
		p.print("'z")
		p.printNumber(level - 25)
	}
}

// binder reads an optional binder, whose lifetimes are in scope for rule.
func (p *rustParser) binder(rule func()) {
	count := p.tagged('G')
	if count > maxOutput {
		p.fail()
		return
	}
	p.lifetimes += count
	if count > 0 && !p.hidden {
		p.print("for<")
		for index := count; index > 1 && !p.failed; index-- {
			p.printLifetime(index)
			p.print(", ")
		}
		p.printLifetime(1)
		p.print("> ")
	}
	rule()
	p.lifetimes -= count
}

var rustBasicTypes = [256]string{
	'a': "i8", 's': "i16", 'l': "i32", 'x': "i64", 'n': "i128", 'i': "isize",
	'h': "u8", 't': "u16", 'm': "u32", 'y': "u64", 'o': "u128", 'j': "usize",
	'f': "f32", 'd': "f64", 'b': "bool", 'c': "char", 'e': "str",
	'u': "()", 'v': "...", 'z': "!", 'p': "_",
}

func (p *rustParser) typ() {
	p.enter()
	switch tag := p.next(); tag {
	case 'A', 'S':
		p.print("[")
		p.typ()
		if tag == 'A' {
			p.print("; ")
			p.constant(false)
		}
		p.print("]")
	case 'T':
		p.tuple(p.typ)
	case 'R', 'Q':
		p.print("&")
		if index := p.tagged('L'); index > 1 {
			p.printLifetime(index - 1)
			p.print(" ")
		}
		if tag == 'Q' {
			p.print("mut ")
		}
		p.typ()
	case 'P':
		p.print("*const ")
		p.typ()
	case 'O':
		p.print("*mut ")
		p.typ()
	case 'F':
		p.binder(p.fnSig)
	case 'D':
		p.dynTraitType()
	case 'W':
		// The book omits the type, but rustc writes it.
		p.typ()
		p.print(" is ")
		p.pattern()
	case 'B':
		p.backref(p.typ)
	default:
		if basic := rustBasicTypes[tag]; basic != "" {
			p.print(basic)
		} else {
			p.pos--
			p.path(inType)
		}
	}
	p.leave()
}

func (p *rustParser) fnSig() {
	if p.take('U') {
		p.print("unsafe ")
	}
	if p.take('K') {
		abi := "C"
		if !p.take('C') {
			abi = strings.ReplaceAll(p.identifier(), "_", "-")
		}
		p.print(`extern "`)
		p.print(abi)
		p.print(`" `)
	}
	p.print("fn(")
	p.list(", ", p.typ)
	p.print(")")
	if !p.take('u') {
		p.print(" -> ")
		p.typ()
	}
}

func (p *rustParser) dynTraitType() {
	p.print("dyn ")
	p.binder(func() { p.list(" + ", p.dynTrait) })
	if !p.take('L') {
		p.fail()
	}
	if index := p.base62(); index > 0 {
		p.print(" + ")
		p.printLifetime(index)
	}
}

func (p *rustParser) dynTrait() {
	open := p.openPath(inType)
	hidden := p.hideIf(p.noGenerics)
	for p.take('p') {
		if open {
			p.print(", ")
		} else {
			p.print("<")
		}
		open = true
		p.print(p.identifier())
		p.print(" = ")
		p.typeOrConst()
	}
	if open {
		p.print(">")
	}
	p.hidden = hidden
}

func (p *rustParser) pattern() {
	p.enter()
	switch p.next() {
	case 'R':
		p.constant(false)
		p.print("..=")
		p.constant(false)
	case 'O':
		p.list(" | ", p.pattern)
	case 'N', 'u': // rustc's demangler expects the first, and rustc 1.95 writes the second
		p.print("!null")
	default:
		p.fail()
	}
	p.leave()
}
