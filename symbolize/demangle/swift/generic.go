package swift

import (
	"slices"
	"strconv"

	"github.com/symkit/symkit/symbolize/demangle"
)

// generics are generic parameters, what is required of them, and what is made of them.
var generics = topic{
	groups: []group{
		{kind: aType | aGenericParam, rules: []rule{
			{"'x'", "A"},
			{"'q' PARAM", "$0"},
		}},
		{kind: aType, finish: (*parser).remember, rules: []rule{
			{"member 'Qz'", "A.$0"},
			{"member-list 'QZ'", "A.$0"},
			{"member 'Qy' PARAM", "$1.$0"},
			{"member-list 'QY' PARAM", "$1.$0"},
			{"type member 'Qx'", "$0.$1"},
			{"type member-list 'QX'", "$0.$1"},
			{"type identifier 'Qa'", "$0.$1"},
			{"opaque-decl arguments 'Qo' INDEX", "$0.$2"},
		}},
		{kind: aType, finish: (*parser).generic, rules: []rule{{"type signature 'u'", "{$1 }$0"}}},
		{finish: (*parser).bound, rules: []rule{{"nominal arguments 'G'"}}},
		{finish: (*parser).optional, rules: []rule{{"type 'Sg'"}}},

		// Opaque result types.
		{kind: anOpaqueDecl, rules: []rule{{"entity 'QO'", "<<opaque return type of $0>>"}}},
		{kind: aType, rules: []rule{
			{"'Qr'", "some"},
			{"'QR' INDEX", "some"},
			{"'Qu'", "some"},
			{"'QU' INDEX", "some"},
		}},

		// Packs.
		{kind: aType, rules: []rule{
			{"type-list 'QP'", `Pack\{$0\}`},
			{"type-list 'QSd'", `@direct Pack\{$0\}`},
			{"type-list 'QSi'", `@indirect Pack\{$0\}`},
			{"type 'Qe' INDEX", "/* level: $1 */ each $0"},
		}},
		{kind: aType | aCompound, rules: []rule{{"type type 'Qp'", "repeat $0"}}},

		{kind: aSignature, finish: (*parser).signature, rules: []rule{
			{"requirement* 'l'"},
			{"requirement* 'r' PARAM-COUNTS"},
		}},
		{kind: aRequirement | aParamMarker, rules: []rule{
			{"'Rv' PARAM", "each $0"},
			{"type 'RV' PARAM", "let $1"},
		}},
		// Requirements on a parameter, or on a type that came before.
		{kind: aRequirement, rules: []rule{
			{"protocol 'R' PARAM", "$1: $0"},
			{"protocol type 'RQ'", "$1: $0"},
			{"type 'Rb' PARAM", "$1: $0"},
			{"type type 'RB'", "$1: $0"},
			{"type 'Rs' PARAM", "$1 == $0"},
			{"type type 'RS'", "$1 == $0"},
			{"'Rl' PARAM LAYOUT", "$0: $1"},
			{"type 'RL' LAYOUT", "$0: $1"},
			{"'Ri' INVERTIBLE PARAM", "$1: ~$0"},
			{"type 'RI' INVERTIBLE", "$0: ~$1"},
			{"type 'Rh' PARAM", "$1.shape == $0.shape"},
		}},
		// Requirements on an associated type.
		{kind: aRequirement, finish: (*parser).rememberSubject, rules: []rule{
			{"protocol member 'Rp' PARAM", "$2.$1: $0"},
			{"protocol member-list 'RP' PARAM", "$2.$1: $0"},
			{"type member 'Rc' PARAM", "$2.$1: $0"},
			{"type member-list 'RC' PARAM", "$2.$1: $0"},
			{"type member 'Rt' PARAM", "$2.$1 == $0"},
			{"type member-list 'RT' PARAM", "$2.$1 == $0"},
			{"member 'Rm' PARAM LAYOUT", "$1.$0: $2"},
			{"member-list 'RM' PARAM LAYOUT", "$1.$0: $2"},
			{"member 'Rj' INVERTIBLE PARAM", "$2.$0: ~$1"},
			{"member-list 'RJ' INVERTIBLE PARAM", "$2.$0: ~$1"},
		}},
	},
	lists: map[string]list{"requirement-list": {"requirement", ", "}},
	symbols: map[string]symbol{
		"nominal":      operand(aNominal),
		"signature":    operand(aSignature),
		"requirement":  operand(aRequirement),
		"opaque-decl":  operand(anOpaqueDecl),
		"member":       (*parser).member,
		"member-list":  (*parser).members,
		"arguments":    (*parser).arguments,
		"PARAM":        (*parser).param,
		"PARAM-COUNTS": (*parser).paramCounts,
		"LAYOUT":       (*parser).layout,
		"INVERTIBLE":   (*parser).invertible,
	},
}

// param reads which generic parameter is meant.
func (p *parser) param() *node {
	switch {
	case p.accept("s"):
		return p.node(aGenericParam|aLiteral, "Self")
	case p.accept("z"):
		return p.paramAt(0, 0)
	case p.accept("d"):
		depth := p.index() + 1
		return p.paramAt(depth, p.index())
	}
	return p.paramAt(0, p.index()+1)
}

// paramAt makes up a name for a generic parameter, since its own is not kept: letters
// for its place, lowest first, and then the depth of its declaration.
func (p *parser) paramAt(depth, index int) *node {
	name := []byte{'A' + byte(index%26)}
	for index /= 26; index > 0; index /= 26 {
		name = append(name, 'A'+byte(index%26))
	}
	if depth > 0 {
		name = strconv.AppendInt(name, int64(depth), 10)
	}
	return p.node(aGenericParam|aLiteral, string(name))
}

// member takes the name of an associated type, and its protocol if that is given.
func (p *parser) member() *node {
	protocol := p.pop(aProtocol)
	return p.node(aMember, "{$0.}$1", protocol, need(p.pop(anIdentifier)))
}

func (p *parser) members() *node {
	path := p.popList((*parser).member)
	require(len(path) > 0)
	return p.node(aMember|aList, ".", path...)
}

// rememberSubject lets substitutions refer to the associated type of a requirement.
func (p *parser) rememberSubject(requirement *node) *node {
	at := slices.IndexFunc(requirement.parts, func(n *node) bool { return n.is(aMember) })
	p.remember(p.node(aType, "$0.$1", requirement.find(aGenericParam), requirement.parts[at]))
	return requirement
}

var (
	plainLayout = oneOf(0, spellings{
		"B": "_BridgeObject", "C": "AnyObject", "D": "_NativeClass", "N": "_NativeRefCountedObject",
		"R": "_RefCountedObject", "T": "_Trivial", "U": "_UnknownLayout",
	})
	sizedLayout   = oneOf(0, spellings{"e": "_Trivial", "m": "_TrivialAtMost", "S": "_TrivialStride"})
	alignedLayout = oneOf(0, spellings{"E": "_Trivial", "M": "_TrivialAtMost"})
)

func (p *parser) layout() *node {
	bits := func() *node { return p.literal(strconv.Itoa(p.index())) }
	if name := sizedLayout(p); name != nil {
		return p.node(0, "$0($1)", name, bits())
	}
	if name := alignedLayout(p); name != nil {
		return p.node(0, "$0($1, $2)", name, bits(), bits())
	}
	return plainLayout(p)
}

// invertible reads a protocol that holds unless a signature says otherwise.
func (p *parser) invertible() *node {
	switch bit := p.index(); bit {
	case 0:
		return p.literal("Swift.Copyable")
	case 1:
		return p.literal("Swift.Escapable")
	default:
		return p.literal("Swift.<bit " + strconv.Itoa(bit) + ">")
	}
}

// paramCounts reads "('z' | INDEX)* 'l'", and returns the parameters of each depth.
func (p *parser) paramCounts() *node {
	var levels []*node
	for !p.accept("l") {
		var params []*node
		if !p.accept("z") {
			for i := range p.index() + 1 {
				params = append(params, p.paramAt(len(levels), i))
			}
		}
		levels = append(levels, p.list(", ", params...))
	}
	return p.list("><", levels...)
}

// signature gives "<A, each B><A1 where A: P>". Without counts, there is one parameter.
func (p *parser) signature(n *node) *node {
	if p.form == demangle.NoTemplates {
		return p.node(aSignature, "")
	}
	levels := n.find(aList)
	if levels == nil {
		levels = p.list("", p.list("", p.paramAt(0, 0)))
	}
	var requirements []*node
	for _, r := range n.parts[0].parts {
		if r.is(aParamMarker) {
			p.mark(levels, r)
		} else {
			requirements = append(requirements, r)
		}
	}
	return p.node(aSignature, p.choose("<$0{ where $1}>", "<$0>"), levels, p.list(", ", requirements...))
}

// mark puts "each A" or "let A" in the place of the parameter that it is about.
func (p *parser) mark(levels, marker *node) {
	name := marker.parts[len(marker.parts)-1].text
	for _, level := range levels.parts {
		p.spend(pointerCost * (1 + len(level.parts)))
		if i := slices.IndexFunc(level.parts, func(param *node) bool { return param.text == name }); i >= 0 {
			level.parts[i] = marker
		}
	}
}

// generic lets a function type remain one under a signature.
func (p *parser) generic(n *node) *node {
	t := n.parts[0]
	n.kind |= t.kind & (aFunction | aCallable)
	if t.is(aFunction) && !t.is(anAttributed) {
		n.text = "$1$0"
	}
	return n
}
