package swift

// nominal is the kind of a type that has a declaration.
const nominal = aType | aNominal | aDeclaration | aContext | anEntity | aScope

// types are all but those of functions, and those that generics bring.
var types = topic{
	groups: []group{
		{kind: nominal, finish: (*parser).remember, rules: []rule{
			{"context decl-name 'V'", "$1"},  // struct
			{"context decl-name 'O'", "$1"},  // enum
			{"context decl-name 'a'", "$1"},  // alias
			{"context decl-name 'XY'", "$1"}, // any other
		}},
		{kind: nominal | aClass, finish: (*parser).remember, rules: []rule{{"context decl-name 'C'", "$1"}}},
		{kind: nominal | aProtocol, finish: (*parser).remember, rules: []rule{{"context decl-name 'P'", "$1"}}},

		{finish: (*parser).builtin, rules: []rule{
			{"'BA'", "ImplicitActor"},
			{"'BB'", "UnsafeValueBuffer"},
			{"'Bb'", "BridgeObject"},
			{"'Bc'", "RawUnsafeContinuation"},
			{"'BD'", "DefaultActorStorage"},
			{"'Bd'", "NonDefaultDistributedActorStorage"},
			{"'Be'", "Executor"},
			{"'Bf' WIDTH", "FPIEEE$0"},
			{"'BI'", "IntLiteral"},
			{"'Bi' WIDTH", "Int$0"},
			{"'Bj'", "Job"},
			{"'BO'", "UnknownObject"},
			{"'Bo'", "NativeObject"},
			{"'BP'", "PackIndex"},
			{"'Bp'", "RawPointer"},
			{"'Bt'", "SILToken"},
			{"type type 'BV'", "FixedArray<$0, $1>"},
			{"builtin 'Bv' WIDTH", "Vec$1x$0"},
			{"type 'BW'", "Borrow<$0>"},
			{"'Bw'", "Word"},
		}},

		{kind: aType | aTuple, rules: []rule{{"element-list 't'", "($0)"}}},
		{kind: aType, rules: []rule{
			{"type 'XD'", "Self"},
			{"'Xe'", "<ERROR TYPE>"},
			{"'$' INDEX", "$0"},
			{"'$n' INDEX", "-$0"},

			// Sugar, which only debug information keeps.
			{"simple-type 'XSq'", "$0?"},
			{"type 'XSa'", "[$0]"},
			{"type type 'XSD'", "[$0 : $1]"},
			{"type type 'XSA'", "[$0 of $1]"},
			{"type 'XSp'", "($0)"},

			// The boxes of captured variables.
			{"type 'Xb'", "@box $0"},
			{"field-list 'Xx'", `\{{ $0} \}`},
			{"field-list type-list signature 'XX'", `{$2 }\{{ $0} \} <$1>`},
		}},

		// How a parameter is passed, or a reference held.
		{kind: aType | aCompound | anInout, rules: []rule{{"type 'z'", "inout $0"}}},
		{kind: aType | aCompound, rules: []rule{
			{"type 'h'", "__shared $0"},
			{"type 'n'", "__owned $0"},
			{"type 'Yg'", "@const $0"},
			{"type 'Yi'", "isolated $0"},
			{"type 'Yk'", "@noDerivative $0"},
			{"type 'Yt'", "_const $0"},
			{"type 'Yu'", "sending $0"},
			{"type 'Xo'", "unowned $0"},
			{"type 'Xu'", "unowned(unsafe) $0"},
			{"type 'Xw'", "weak $0"},
		}},

		// Existentials and metatypes.
		{kind: aType | anExistential, finish: (*parser).composition, rules: []rule{{"protocol-list 'p'", "$0"}}},
		{kind: aType | anExistential, finish: (*parser).classComposition, rules: []rule{
			{"protocol-list 'Xl'", "{$0 & }Swift.AnyObject"},
			{"protocol-list type 'Xc'", "$1{ & $0}"},
		}},
		{kind: aType | aCompound, rules: []rule{{"type requirement-list 'XP'", "any $0<$1>"}}},
		{kind: aType | anExistential, rules: []rule{
			{"type 'Xp'", "$0.Type"},
			{"type 'Xm' REPRESENTATION", "$1 $0.Type"},
		}},
		{kind: aType, rules: []rule{
			{"metatype 'm'", "$0"},
			{"metatype 'XM' REPRESENTATION", "$1 $0"},
		}},
	},
	phrases: map[string]phrase{
		"element": {rule: rule{"type identifier? ellipsis?", elementText}},
	},
	lists: map[string]list{
		"type-list":     {"type", ", "},
		"element-list":  {"element", ", "},
		"field-list":    {"field", ", "},
		"protocol-list": {"protocol", " & "},
	},
	symbols: map[string]symbol{
		"type":           operand(aType),
		"ellipsis":       operand(anEllipsis),
		"simple-type":    func(p *parser) *node { return p.simple(p.popType()) },
		"builtin":        func(p *parser) *node { return need(p.pop(aBuiltin)).parts[0] },
		"protocol":       (*parser).protocol,
		"metatype":       (*parser).metatype,
		"field":          (*parser).field,
		"WIDTH":          (*parser).width,
		"REPRESENTATION": oneOf(0, spellings{"t": "@thin", "T": "@thick", "o": "@objc_metatype"}),
	},
}

// An element of a tuple has a type, perhaps a label, and perhaps an ellipsis.
const (
	elementText  = "{$1: }$0$2"
	elementLabel = 1
)

func (p *parser) popType() *node { return need(p.pop(aType)) }

// simple returns t in a form that a suffix can follow.
func (p *parser) simple(t *node) *node {
	if t.is(aCompound) {
		return p.node(aType, "($0)", t)
	}
	return t
}

// protocol takes a protocol, which needs no 'P' where nothing else can stand.
func (p *parser) protocol() *node {
	if known := p.pop(aProtocol); known != nil {
		return known
	}
	name := need(p.pop(aName))
	return p.node(nominal|aProtocol, "$1", need(p.context()), name)
}

func (p *parser) builtin(name *node) *node { return p.node(aType|aBuiltin, "Builtin.$0", name) }

// width reads "NATURAL '_'".
func (p *parser) width() *node {
	digits := p.takeWhile(isDigit)
	require(digits != "" && digits[0] != '0' && p.accept("_"))
	return p.literal(digits)
}

func (p *parser) composition(n *node) *node {
	switch protocols := len(n.parts[0].parts); {
	case protocols == 0:
		n.text = "Any"
	case protocols > 1:
		n.kind |= aCompound
	}
	return n
}

func (p *parser) classComposition(n *node) *node {
	if !n.parts[0].blank() {
		n.kind |= aCompound
	}
	return n
}

// metatype takes a type, and returns the type of that type itself.
func (p *parser) metatype() *node {
	t := p.popType()
	if t.is(anExistential) {
		return p.node(0, "$0.Protocol", p.simple(t))
	}
	return p.node(0, "$0.Type", p.simple(t))
}

// field takes the type of a variable in a box.
func (p *parser) field() *node {
	t := p.popType()
	if t.is(anInout) {
		return p.node(0, "var $0", t.parts[0])
	}
	return p.node(0, "let $0", t)
}
