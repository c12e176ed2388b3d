package swift

import "slices"

const function = aType | aFunction | aCompound

// functions are function types as the source has them.
var functions = topic{
	groups: []group{
		{kind: function | aCallable, rules: []rule{
			{"function-signature 'c'", "$0"},
			{"function-signature 'XE'", "$0"}, // does not escape
			{"function-signature 'XU'", "$0"}, // uncurried
		}},
		{kind: function | aCallable | anAttributed, rules: []rule{
			{"function-signature 'Xf'", "@convention(thin) $0"},
			{"function-signature 'XC'", "@convention(c) $0"},
			{"function-signature 'XzC' C-TYPE", `@convention(c, mangledCType: "$1") $0`},
		}},
		{kind: function | anAttributed, rules: []rule{
			{"function-signature 'XA'", "@autoclosure $0"},
			{"function-signature 'XK'", "@autoclosure $0"},
			{"function-signature 'XB'", "@convention(block) $0"},
			{"function-signature 'XL'", "@escaping @convention(block) $0"},
			{"function-signature 'XzB' C-TYPE", `@convention(block, mangledCType: "$1") $0`},
			{"function-signature 'XO'", "@called(atMostOnce) $0"},
		}},

		{kind: anAsync, rules: []rule{{"'Ya'", "async"}}},
		{kind: aSendable, rules: []rule{{"'Yb'", "@Sendable"}}},
		{kind: aThrows, rules: []rule{
			{"'K'", "throws"},
			{"type 'YK'", "throws($0)"},
		}},
		{kind: aDifferentiable, rules: []rule{{"'Yj' DIFFERENTIABLE", "$0"}}},
		{kind: anIsolation, rules: []rule{
			{"type 'Yc'", "@$0"},
			{"'YA'", "@isolated(any)"},
			{"'YC'", "nonisolated(nonsending)"},
		}},
		{kind: aSendingResult, rules: []rule{{"'YT'", "sending"}}},
	},
	phrases: map[string]phrase{
		"function-signature": {rule: rule{
			"result parameters async? sendable? throws? differentiable? isolation? sending-result?",
			"{$6 }{$5 }{$3 }$1{ $2}{ $4} -> {$7 }$0",
			"{$6 }{$5 }{$3 }$1",
		}},
		"generic-function": {function | aCallable, rule{"function-signature signature?", "$1$0"}},
	},
	symbols: map[string]symbol{
		"result":         (*parser).result,
		"parameters":     (*parser).parameters,
		"labels":         (*parser).labels,
		"async":          operand(anAsync),
		"sendable":       operand(aSendable),
		"throws":         operand(aThrows),
		"differentiable": operand(aDifferentiable),
		"isolation":      operand(anIsolation),
		"sending-result": operand(aSendingResult),
		"C-TYPE":         (*parser).cType,
		"DIFFERENTIABLE": differentiable,
	},
}

var differentiable = oneOf(0, spellings{
	"d": "@differentiable",
	"f": "@differentiable(_forward)",
	"l": "@differentiable(_linear)",
	"r": "@differentiable(reverse)",
})

// cType reads a type in the mangling of C++, which is shown as it is.
func (p *parser) cType() *node { return p.literal(p.counted()) }

func (p *parser) result() *node {
	if p.pop(anEmptyList) != nil {
		return p.literal("()")
	}
	return p.pop(aType)
}

// parameters takes 'y' for none, a tuple, or the type of a single one.
func (p *parser) parameters() *node {
	if p.pop(anEmptyList) != nil {
		return p.node(aParameters, "")
	}
	t := p.popType()
	if t.is(aTuple) {
		return p.node(aParameters, "", t.parts[0].parts...)
	}
	return p.node(aParameters, "", p.node(0, elementText, t, nil, nil))
}

// labels takes the argument labels of the type on its right, and puts them into it.
// They are 'y' if no parameter has one, and otherwise an identifier or '_' for each.
func (p *parser) labels() *node {
	t := p.right
	if p.pop(anEmptyList) != nil || !t.is(aFunction) || len(p.stack) == 0 {
		return nil
	}
	for t.is(aFunction) {
		t = t.parts[0]
	}
	elements, labelled := t.find(aParameters).parts, false
	for _, element := range slices.Backward(elements) {
		label := need(p.pop(anIdentifier | aSeparator))
		element.parts[elementLabel] = label
		labelled = labelled || label.is(anIdentifier)
	}
	if !labelled {
		for _, element := range elements {
			element.parts[elementLabel] = nil
		}
	}
	return nil
}
