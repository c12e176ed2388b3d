package swift

import "strconv"

// conformances say where a type comes by a protocol. Those with an operator occur
// among generic arguments, where they are read but not shown.
var conformances = topic{
	groups: []group{
		{kind: aConformanceRef, rules: []rule{
			{"protocol 'HP'", "protocol conformance ref (type's module) $0"},
			{"protocol 'Hp'", "protocol conformance ref (protocol's module) $0"},
		}},
		{kind: aConformance, rules: []rule{
			{"type conformance-ref any-conformance-list 'HC'", "concrete protocol conformance $0 to $1{ with conditional requirements: ($2)}"},
			{"any-conformance-list 'HX'", "pack protocol conformance ($0)"},
			{"type protocol 'HD' POSITION?", "dependent root protocol conformance {#$2 }$0 to $1"},
			{"any-conformance protocol 'HI' POSITION?", "dependent inherited protocol conformance {#$2 }$0 to $1"},
			{"any-conformance type protocol 'HA' POSITION?", "dependent associated protocol conformance {#$3 }$0 to $1: $2"},
			{"any-conformance type 'HO'", "opaque result conformance $0 of $1"},
		}},
		{kind: aRetroactive, rules: []rule{{"any-conformance 'g' INDEX"}}},
	},
	phrases: map[string]phrase{
		"conformance": {rule: rule{"type protocol module signature?", "{$3 }$0 : $1 in $2", "{$3 }$0"}},
	},
	lists: map[string]list{"any-conformance-list": {"any-conformance", ", "}},
	symbols: map[string]symbol{
		"any-conformance": operand(aConformance),
		"conformance-ref": (*parser).conformanceRef,
		"POSITION":        (*parser).position,
	},
}

// position reads where a conformance is in its table, plus 2. An index of 1 means unknown.
func (p *parser) position() *node {
	if i := p.index(); i >= 2 {
		return p.literal(strconv.Itoa(i - 2))
	}
	return nil
}

// conformanceRef takes the result of 'HP' or 'Hp', or else "protocol module".
func (p *parser) conformanceRef() *node {
	if ref := p.pop(aConformanceRef); ref != nil {
		return ref
	}
	module := need(p.module())
	return p.node(aConformanceRef, "protocol conformance ref (retroactive) $0 in $1", p.protocol(), module)
}
