package swift

import "strconv"

// derivatives are what differentiable programming adds.
var derivatives = topic{
	groups: []group{
		{kind: aGlobal, rules: []rule{
			{"global signature? 'TJ' DERIVATIVE WITH-RESPECT-TO", "$2 of $0 $3{ with $1}", "$2 of $0"},
			{"global signature? 'TJV' DERIVATIVE WITH-RESPECT-TO", "vtable thunk for $2 of $0 $3{ with $1}", "vtable thunk for $2 of $0"},
			{"global signature? 'WJ' DIFFERENTIABILITY WITH-RESPECT-TO", "$2 differentiability witness for $0 $3{ with $1}"},
			{
				"type type signature? 'TJO' DERIVATIVE",
				"autodiff self-reordering reabstraction thunk for $3 {$2 }from $0 to $1",
				"autodiff self-reordering reabstraction thunk for $0",
			},
			{
				"global derivative-type? 'TJS' DERIVATIVE WITH-RESPECT-TO TO-PARAMETERS",
				"autodiff subset parameters thunk for $2 from $0 $3 to parameters $4{ of type $1}",
				"autodiff subset parameters thunk for $2 from $0",
			},
		}},
	},
	symbols: map[string]symbol{
		"DERIVATIVE":        oneOf(0, spellings{"f": "forward-mode derivative", "r": "reverse-mode derivative", "d": "differential", "p": "pullback"}),
		"DIFFERENTIABILITY": oneOf(0, spellings{"f": "forward-mode", "r": "reverse-mode", "d": "normal", "l": "linear"}),
		"TO-PARAMETERS":     func(p *parser) *node { return p.subset("P") },
		"WITH-RESPECT-TO": func(p *parser) *node {
			return p.node(0, "with respect to parameters $0 and results $1", p.subset("p"), p.subset("r"))
		},
		"derivative-type": (*parser).derivativeType,
	},
}

// derivativeType takes a type only if a function precedes it. A linear map has none, and
// goes by its type.
func (p *parser) derivativeType() *node {
	if len(p.stack) < 2 {
		return nil
	}
	return p.pop(aType)
}

// subset reads 'S' or 'U' for whether each index is in the set, and then end.
func (p *parser) subset(end string) *node {
	bits := p.takeWhile(func(c byte) bool { return c == 'S' || c == 'U' })
	require(bits != "" && p.accept(end))
	var members []*node
	for i, bit := range bits {
		if bit == 'S' {
			members = append(members, p.literal(strconv.Itoa(i)))
		}
	}
	return p.node(0, `\{$0\}`, p.list(", ", members...))
}
