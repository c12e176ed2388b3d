package swift

import (
	"slices"
	"strconv"
	"strings"

	"github.com/symkit/symkit/symbolize/demangle"
)

// A parser runs the operators of one name.
type parser struct {
	*arena
	operators *operators
	form      demangle.Form
	nesting   int // how many names this one is quoted within

	rest  string  // what is still to read
	stack []*node // what no operator has used yet
	right *node   // the operand after the one that is being taken
	seen  []*node // what a substitution can refer to
	words words
}

// parse reads name up to its end or its suffix.
func (p *parser) parse(name string) *node {
	i := slices.IndexFunc(prefixes[:], func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	require(i >= 0)
	p.rest = name[len(prefixes[i]):]
	for !p.atEnd() {
		p.push(p.next())
	}
	require(len(p.stack) == 1)
	whole := p.stack[0]
	require(whole.is(aGlobal|anEntity|aType|aConformance|anOpaqueDecl) && !isVariable(strings.TrimSuffix(name, p.rest), whole))
	return whole
}

// isVariable tells "$ex" or "$SSL" in a log from a type that stands alone.
func isVariable(name string, whole *node) bool {
	return whole.is(aType) && (!strings.Contains(name, "$s") || !strings.ContainsAny(name, "BS123456789"))
}

func (p *parser) atEnd() bool {
	if p.rest == "" {
		return true
	}
	// A dollar also starts an integer.
	if after, ok := strings.CutPrefix(p.rest, "$"); ok {
		return after != "" && !isDigit(after[0]) && after[0] != 'n' && after[0] != '_'
	}
	return p.rest[0] == '.' || p.rest[0] == '@'
}

// next runs one operator.
func (p *parser) next() *node {
	if isDigit(p.peek()) {
		return p.remember(p.identifier())
	}
	production, rest := p.operators.match(p.rest)
	require(production != nil)
	p.rest = rest
	return p.reduce(production)
}

// reduce reads what follows the operator, and then takes the operands, last first.
func (p *parser) reduce(r *production) *node {
	var room [10]*node
	n := p.node(r.kind, p.choose(r.full, r.short), room[:len(r.symbols)]...)
	for i := r.operands; i < len(r.symbols); i++ {
		n.parts[i] = r.symbols[i](p)
	}
	for i := r.operands - 1; i >= 0; i-- {
		n.parts[i] = r.symbols[i](p)
		p.right = n.parts[i]
	}
	if r.finish != nil {
		return r.finish(p, n)
	}
	return n
}

func (p *parser) choose(full, short string) string {
	if p.form == demangle.Full {
		return full
	}
	return short
}

func (p *parser) push(n *node) {
	p.spend(pointerCost)
	p.stack = append(p.stack, n)
}

// pop takes the top of the stack if it counts as k.
func (p *parser) pop(k kind) *node {
	last := len(p.stack) - 1
	if last < 0 || !p.stack[last].is(k) {
		return nil
	}
	n := p.stack[last]
	p.stack = p.stack[:last]
	return n
}

// popAll takes "item*".
func (p *parser) popAll(item symbol) (items []*node) {
	for n := item(p); n != nil; n = item(p) {
		items = append(items, n)
	}
	slices.Reverse(items)
	return items
}

// popList takes "item '_' item*", or 'y'.
func (p *parser) popList(item symbol) (items []*node) {
	for done := p.pop(anEmptyList) != nil; !done; {
		done = p.pop(aSeparator) != nil
		items = append(items, need(item(p)))
	}
	slices.Reverse(items)
	return items
}

// peek returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	if p.rest == "" {
		return 0
	}
	return p.rest[0]
}

// accept reads code if it is next.
func (p *parser) accept(code string) bool {
	if p.peek() != code[0] {
		return false
	}
	rest, ok := strings.CutPrefix(p.rest, code)
	p.rest = rest
	return ok
}

func (p *parser) take(n int) string {
	require(n <= len(p.rest))
	taken := p.rest[:n]
	p.rest = p.rest[n:]
	return taken
}

// takeWhile reads the bytes that are in a class.
func (p *parser) takeWhile(in func(byte) bool) string {
	n := 0
	for n < len(p.rest) && in(p.rest[n]) {
		n++
	}
	return p.take(n)
}

// number reads digits, few enough that sums of them fit an int.
func (p *parser) number() int {
	digits := p.takeWhile(isDigit)
	n, err := strconv.Atoi(digits)
	require(err == nil && len(digits) <= 9)
	return n
}

// index reads '_' as 0, and "N '_'" as N+1.
func (p *parser) index() int {
	if p.accept("_") {
		return 0
	}
	n := p.number()
	require(p.accept("_"))
	return n + 1
}

// indexFrom returns the symbol for an index that is shown as counting from first.
func indexFrom(first int) symbol {
	return func(p *parser) *node {
		if !isDigit(p.peek()) && p.peek() != '_' {
			return nil
		}
		return p.literal(strconv.Itoa(first + p.index()))
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
