package swift

import "slices"

// lowered are function types as the compiler implements them, with a convention
// for every value. Thunks are named by them.
var lowered = topic{
	groups: []group{{finish: (*parser).loweredFunction, rules: []rule{{"'I'"}}}},
}

// The attributes of a lowered function, in the order in which they come.
var (
	escaping  = oneOf(0, spellings{"e": "@escaping"})
	isolation = oneOf(0, spellings{"A": "@isolated(any)", "N": "@caller_isolated"})
	once      = oneOf(0, spellings{"O": "@called(atMostOnce)"})
	callee    = oneOf(0, spellings{"g": "@callee_guaranteed", "t": "@convention(thin)", "x": "@callee_owned", "y": "@callee_unowned"})
	language  = oneOf(0, spellings{
		"B": "block", "C": "c", "J": "objc_method", "K": "closure", "M": "method", "O": "objc_method", "W": "witness_method",
	})
	foreign   = oneOf(0, spellings{"zB": "block", "zC": "c"})
	coroutine = oneOf(0, spellings{"A": "@yield_once", "G": "@yield_many", "I": "@yield_once_2"})
	sendable  = oneOf(0, spellings{"h": "@Sendable"})
	async     = oneOf(0, spellings{"H": "@async"})
	sending   = oneOf(0, spellings{"T": "sending"})
)

// The attributes of its values.
var (
	parameterConvention = oneOf(0, spellings{
		"b": "@inout_aliasable", "c": "@in_constant", "e": "@deallocating", "g": "@guaranteed", "i": "@in",
		"l": "@inout", "m": "@pack_inout", "n": "@in_guaranteed", "p": "@pack_guaranteed", "v": "@pack_owned",
		"X": "@in_cxx", "x": "@owned", "y": "@unowned",
	})
	resultConvention = oneOf(0, spellings{
		"a": "@autoreleased", "d": "@unowned", "k": "@pack_out", "o": "@owned", "r": "@out", "u": "@unowned_inner_pointer",
	})
	hidden       = oneOf(0, spellings{"I": "isolated", "L": "sil_implicit_leading_param"})
	noDerivative = oneOf(0, spellings{"w": "@noDerivative"})
)

// loweredFunction reads what follows 'I', which says which operands there are:
//
//	type* signature? arguments? (signature arguments)?
//	'I' 's'? 'I'? 'P'? ATTRIBUTES PARAMETER* RESULT* ('Y' PARAMETER)* ('z' RESULT)? '_'
func (p *parser) loweredFunction(*node) *node {
	var pattern, patternArguments, arguments *node
	if p.accept("s") {
		patternArguments = p.flatArguments()
		pattern = need(p.pop(aSignature))
	}
	if p.accept("I") {
		arguments = p.flatArguments()
	}
	signature := p.pop(aSignature)
	p.accept("P") // the signature is only for Objective-C's generics

	attributes := []*node{escaping(p), isolation(p), once(p), differentiable(p), need(callee(p)),
		p.convention(), coroutine(p), sendable(p), async(p), signature}
	sendsResult := sending(p)
	parameters := p.values("", "", parameterConvention)
	results := slices.Concat(
		p.values("", "", resultConvention),
		p.values("Y", "@yields", parameterConvention),
		p.values("z", "@error", resultConvention))
	require(p.accept("_"))
	for _, value := range slices.Backward(slices.Concat(parameters, results)) {
		value.parts[0] = p.popType()
	}
	return p.node(aType|aCompound, "$0 {@substituted $1 }($2) -> {$3 }($4){ for <$5>}{ for <$6>}",
		p.list(" ", slices.DeleteFunc(attributes, (*node).blank)...), pattern,
		p.list(", ", parameters...), sendsResult, p.list(", ", results...), patternArguments, arguments)
}

// flatArguments takes generic arguments of one level. Swift's tools put nothing between them.
func (p *parser) flatArguments() *node {
	levels := p.arguments()
	require(len(levels.parts) == 1)
	return p.list("", levels.parts[0].parts...)
}

func (p *parser) convention() *node {
	if name := foreign(p); name != nil {
		return p.node(0, `@convention($0, mangledCType: "$1")`, name, p.cType())
	}
	if name := language(p); name != nil {
		return p.node(0, "@convention($0)", name)
	}
	return nil
}

// values reads a run of conventions, each after mark if there is one. The first part
// of each is left for its type.
func (p *parser) values(mark, role string, convention symbol) (values []*node) {
	for mark == "" || p.accept(mark) {
		passed := convention(p)
		if passed == nil {
			require(mark == "")
			break
		}
		constant := noDerivative(p)
		marks := slices.DeleteFunc([]*node{sending(p), hidden(p), hidden(p)}, (*node).blank)
		if len(marks) > 1 {
			marks = nil // Swift's tools show one only if it is alone
		}
		values = append(values, p.node(0, "{$1 }$2 {$3 }{$4 }$0", nil, p.literal(role), passed, constant, p.list("", marks...)))
	}
	return values
}
