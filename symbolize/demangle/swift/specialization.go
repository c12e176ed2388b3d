package swift

import (
	"slices"
	"strconv"
	"strings"

	"github.com/symkit/symkit/symbolize/demangle"
)

// specializations are the optimizer's copies of a function, for certain types or
// arguments. The short forms say only "specialized".
var specializations = topic{
	groups: []group{
		{kind: aGlobal | aSpecialization, rules: []rule{
			{"global type-list 'T' GENERIC-COPY PASS?", "$2 <{$3, }$1> of $0"},
			{"global type 'Tp' PASS?", "generic partial specialization <{$2, }Signature = $1> of $0"},
			{"global type 'TP' PASS?", "generic not-reabstracted partial specialization <{$2, }Signature = $1> of $0"},
			{"global 'Tfr' PASS?", "representation changed of $0"},
			{"global 'Tf' CHANGES", "function signature specialization <$1> of $0"},
		}},
	},
	symbols: map[string]symbol{
		"GENERIC-COPY": (*parser).genericCopy,
		"PASS":         (*parser).pass,
		"CHANGES":      (*parser).changes,
	},
}

var (
	serialized  = oneOf(0, spellings{"q": "serialized"})
	genericCopy = oneOf(0, spellings{
		"g": "generic specialization",
		"B": "generic specialization",
		"G": "generic not re-abstracted specialization",
		"s": "generic pre-specialization",
		"i": "inlined generic function",
	})
)

// genericCopy reads the kind of copy, after a 't' for each argument that it drops.
func (p *parser) genericCopy() *node {
	for p.accept("t") {
		p.takeWhile(isDigit)
	}
	return genericCopy(p)
}

// pass reads some flags and the digit of the pass that made a copy. Only one flag is shown.
func (p *parser) pass() *node {
	p.accept("m") // without metatype parameters
	shown := serialized(p)
	p.accept("a") // no longer async
	p.accept("r") // in another representation
	require(isDigit(p.take(1)[0]))
	return shown
}

// changes reads "PASS CHANGE* '_' CHANGE": what became of each argument, and of the
// result. Then it takes the operands that they call for.
func (p *parser) changes() *node {
	var shown []*node
	var pending []pendingOperands
	if flag := p.pass(); flag != nil {
		shown = append(shown, flag)
	}
	for i := 0; !p.accept("_"); i++ {
		if !p.accept("n") {
			shown = append(shown, p.node(0, "Arg[$0] = $1", p.literal(strconv.Itoa(i)), p.change(&pending)))
		}
	}
	if !p.accept("n") {
		shown = append(shown, p.node(0, "Return = $0", p.change(&pending)))
	}
	for _, change := range slices.Backward(pending) {
		for i, operand := range slices.Backward(change.operands) {
			change.node.parts[i] = need(operand(p))
		}
	}
	return p.list(", ", shown...)
}

// pendingOperands are those of a change, which can be taken only after those of later ones.
type pendingOperands struct {
	node     *node
	operands []symbol
}

// propagated are the closures and constants that a copy has built in, by their codes.
var propagated = map[string]struct {
	text     string
	operands []symbol
}{
	"c":   {"[Closure Propagated : $0, Argument Types : [$1]", []symbol{(*parser).quotedName, (*parser).captures}},
	"E":   {"[Escaping Closure Propagated : $0, Argument Types : [$1]", []symbol{(*parser).quotedName, (*parser).captures}},
	"pf":  {"[Constant Propagated Function : $0]", []symbol{(*parser).quotedName}},
	"pg":  {"[Constant Propagated Global : $0]", []symbol{(*parser).quotedName}},
	"pk":  {"[Constant Propagated KeyPath : $0<$1,$2>]", []symbol{operand(anIdentifier), operand(aType), operand(aType)}},
	"pS":  {"[Constant Propagated Struct : $0]", []symbol{operand(aType)}},
	"psb": {"[Constant Propagated String : u8'$0']", []symbol{(*parser).stringLiteral}},
	"psw": {"[Constant Propagated String : u16'$0']", []symbol{(*parser).stringLiteral}},
	"psc": {"[Constant Propagated String : objc'$0']", []symbol{(*parser).stringLiteral}},
}

var (
	promotion = oneOf(0, spellings{"i": "Value Promoted from Box", "s": "Stack Promoted from Box", "r": "InOut Converted to Out"})

	// These combine, in this order, with a capital for all but the first.
	passingChanges = [...]struct{ first, later, text string }{
		{"e", "", "Existential To Protocol Constrained Generic"},
		{"d", "D", "Dead"},
		{"g", "G", "Owned To Guaranteed"},
		{"o", "O", "Guaranteed To Owned"},
		{"x", "X", "Exploded"},
	}
)

func (p *parser) change(pending *[]pendingOperands) *node {
	switch {
	case p.accept("p"):
		return p.constants(pending)
	case p.accept("C"):
		return p.node(0, "[Same As Argument $0]", p.literal(strconv.Itoa(p.number())))
	case p.peek() == 'c' || p.peek() == 'E':
		return p.propagate(p.take(1), pending)
	}
	if n := promotion(p); n != nil {
		return n
	}
	var all []*node
	for _, c := range passingChanges {
		if len(all) == 0 && p.accept(c.first) || len(all) > 0 && p.accept(c.later) {
			all = append(all, p.literal(c.text))
		}
	}
	require(len(all) > 0)
	return p.list(" and ", all...)
}

// constants reads one constant. If it is a struct, those of its fields follow.
func (p *parser) constants(pending *[]pendingOperands) *node {
	isStruct := p.peek() == 'S'
	all := []*node{need(p.constant(pending))}
	for isStruct {
		field := p.constant(pending)
		if field == nil {
			break
		}
		all = append(all, field)
	}
	return p.list("", all...)
}

func (p *parser) constant(pending *[]pendingOperands) *node {
	if len(p.rest) < 2 {
		return nil
	}
	switch first, second := p.rest[0], p.rest[1]; {
	case first == 'i' && isDigit(second):
		p.take(1)
		return p.node(0, "[Constant Propagated Integer : $0]", p.literal(p.takeWhile(isDigit)))
	case first == 'd' && isDigit(second):
		p.take(1)
		return p.node(0, "[Constant Propagated Float : $0]", p.literal(p.takeWhile(isDigit)))
	}
	for length := 1; length <= 2; length++ {
		if code := "p" + p.rest[:length]; propagated[code].text != "" {
			p.take(length)
			return p.propagate(code, pending)
		}
	}
	return nil
}

func (p *parser) propagate(code string, pending *[]pendingOperands) *node {
	change := propagated[code]
	n := p.node(0, change.text, make([]*node, len(change.operands))...)
	*pending = append(*pending, pendingOperands{n, change.operands})
	return n
}

func (p *parser) captures() *node { return p.list("", p.popAll(operand(aType))...) }

// stringLiteral takes an identifier, less the '_' that guards a leading digit or '_'.
func (p *parser) stringLiteral() *node {
	return p.literal(strings.TrimPrefix(need(p.pop(anIdentifier)).text, "_"))
}

// quotedName takes an identifier that is the name of another symbol, and demangles it if it can.
func (p *parser) quotedName() *node {
	const maxNesting = 8
	name := need(p.pop(anIdentifier))
	if p.form != demangle.Full || p.nesting == maxNesting {
		return name
	}
	p.spend(len(name.text) + parserCost)
	inner := parser{arena: p.arena, operators: p.operators, form: p.form, nesting: p.nesting + 1}
	var whole *node
	if attempt(func() { whole = inner.parse(name.text) }) && inner.rest == "" {
		return whole
	}
	return name
}
