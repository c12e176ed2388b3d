package demangle

import "strings"

// An msvcType is a type as a declaration has it, on both sides of a name:
// "int (*" and ")[3]". Qualifiers stay apart, since later codes add to them.
type msvcType struct {
	kind        typeKind
	left, right string // for a pointer, only its own "*", "&" or "C::*"
	qualifiers  qualifiers
	pointee     *msvcType
	convention  string // of a function
}

type typeKind uint8

const (
	namedType typeKind = iota
	placeholderType
	pointerType
	memberPointerType
	arrayType
	functionType
)

// The first two have the values that the codes count in.
type qualifiers uint8

const (
	isConst qualifiers = 1 << iota
	isVolatile
	isRestrict
	isUnaligned
)

// words spells the qualifiers that follow a type, each after a space.
func (q qualifiers) words() string {
	text := [...]string{"", " const", " volatile", " const volatile"}[q&(isConst|isVolatile)]
	if q&isRestrict != 0 {
		text += " __restrict"
	}
	return text
}

var msvcPrimitives = map[string]string{
	"C": "signed char", "D": "char", "E": "unsigned char", "F": "short", "G": "unsigned short",
	"H": "int", "I": "unsigned int", "J": "long", "K": "unsigned long", "_J": "__int64", "_K": "unsigned __int64",
	"_L": "__int128", "_M": "unsigned __int128", "M": "float", "N": "double", "O": "long double",
	"X": "void", "_N": "bool", "_Q": "char8_t", "_S": "char16_t", "_U": "char32_t", "_W": "wchar_t",
	"_P": "auto", "_T": "decltype(auto)", "$$T": "std::nullptr_t",
}

var msvcTags = map[string]string{"T": "union ", "U": "struct ", "V": "class ", "W4": "enum "}

var msvcConventions = map[string]string{
	"A": "__cdecl", "B": "__cdecl", "C": "__pascal", "D": "__pascal", "E": "__thiscall", "F": "__thiscall",
	"G": "__stdcall", "H": "__stdcall", "I": "__fastcall", "J": "__fastcall", "M": "__clrcall", "N": "__clrcall",
	"O": "__eabi", "P": "__eabi", "Q": "__vectorcall", "w": "__regcall",
	"S": "__attribute__((__swiftcall__)) ", "W": "__attribute__((__swiftasynccall__)) ",
}

// typ reads a type.
//
//	type = primitive | tag class scopes | "?" class "@" | "Y" array
//	     | "$$A6" signature | "$$A8@@" method
//	     | ("P" | "Q" | "R" | "S" | "A" | "$$Q") pointer
func (p *msvcParser) typ() *msvcType {
	p.enter()
	defer p.leave()
	switch c := p.peek(); {
	case oneOf(c, "TUVW"):
		return &msvcType{left: p.concat(p.code(msvcTags), p.typeName())}
	case oneOf(c, "PQRS"):
		return p.pointer("*", qualifiers(p.next()-'P'))
	case p.accept("A"):
		return p.pointer("&", 0)
	case p.accept("$$Q"):
		return p.pointer("&&", 0)
	case p.accept("Y"):
		return p.array()
	case p.accept("$$A6"):
		return p.signature()
	case p.accept("$$A8@@"):
		return p.method()
	case p.accept("?"):
		t := &msvcType{kind: placeholderType, left: p.className()} // such as "<auto>"
		p.expect("@")
		return t
	}
	return &msvcType{left: p.code(msvcPrimitives)}
}

// qualifiers reads one of four codes from first on: none, const, volatile, both.
// They start at "A", and for a member at "Q".
func (p *msvcParser) qualifiers(first byte) qualifiers {
	q := qualifiers(p.next() - first)
	if q > isConst|isVolatile {
		p.fail()
	}
	return q
}

// modifiers reads ["E"] ["I"] ["F"]. The first is __ptr64, which is not shown.
func (p *msvcParser) modifiers() (q qualifiers) {
	p.accept("E")
	if p.accept("I") {
		q |= isRestrict
	}
	if p.accept("F") {
		q |= isUnaligned
	}
	return q
}

// qualifiedType reads qualifiers type.
func (p *msvcParser) qualifiedType() *msvcType {
	q := p.qualifiers('A')
	t := p.typ()
	t.qualifiers |= q
	return t
}

// resultType reads ["?" qualifiers] type.
func (p *msvcParser) resultType() *msvcType {
	if p.accept("?") {
		return p.qualifiedType()
	}
	return p.typ()
}

// pointer reads what a pointer or a reference leads to.
//
//	pointer = "6" signature | "8" class scopes method
//	        | modifiers qualifiers type | modifiers member-qualifiers class scopes type
func (p *msvcParser) pointer(mark string, q qualifiers) *msvcType {
	t := &msvcType{kind: pointerType, left: mark, qualifiers: q | p.modifiers()}
	switch {
	case p.accept("6"):
		t.pointee = p.signature()
	case p.accept("8"):
		t.kind, t.left = memberPointerType, p.concat(p.typeName(), "::", mark)
		t.pointee = p.method()
	case oneOf(p.peek(), "QRST"):
		member := p.qualifiers('Q')
		t.kind, t.left = memberPointerType, p.concat(p.typeName(), "::", mark)
		t.pointee = p.typ()
		t.pointee.qualifiers = member
	default:
		t.pointee = p.qualifiedType()
	}
	return t
}

// array reads the number of dimensions, their lengths and the element.
//
//	array = unsigned {unsigned} ["$$C" qualifiers] type
func (p *msvcParser) array() *msvcType {
	var lengths []string
	for rank := p.unsigned(); rank > 0 && !p.failed; rank-- {
		length := p.number()
		if length == "0" {
			length = ""
		}
		lengths = append(lengths, length)
	}
	if len(lengths) == 0 {
		p.fail()
	}
	t := &msvcType{kind: arrayType}
	if p.accept("$$C") {
		t.qualifiers = p.qualifiers('A')
	}
	left, right := p.sides(p.typ())
	t.left, t.right = left, p.concat("[", p.join(lengths, "]["), "]", right)
	return t
}

// A this holds how a member function qualifies its object, on either side of "noexcept".
type this struct{ qualifiers, reference string }

// this reads modifiers ["G" | "H"] qualifiers.
func (p *msvcParser) this() (object this) {
	q := p.modifiers()
	if p.accept("G") {
		object.reference = " &"
	} else if p.accept("H") {
		object.reference = " &&"
	}
	object.qualifiers = (q | p.qualifiers('A')).words()
	if q&isUnaligned != 0 {
		object.qualifiers += " __unaligned"
	}
	return object
}

// method reads this signature.
func (p *msvcParser) method() *msvcType {
	t, _ := p.function(p.this())
	return t
}

// signature reads the type of a function that has no object.
func (p *msvcParser) signature() *msvcType {
	t, _ := p.function(this{})
	return t
}

// function reads a signature. A constructor or a destructor has no result.
//
//	signature = convention ("@" | result) parameters ("Z" | "_E")
func (p *msvcParser) function(object this) (t, result *msvcType) {
	t = &msvcType{kind: functionType, convention: p.code(msvcConventions)}
	if !p.accept("@") {
		result = p.resultType()
		left, right := p.sides(result)
		t.left, t.right = p.concat(left, " "), right
	}
	parameters, noexcept := p.parameters(), " noexcept"
	if !p.accept("_E") {
		p.expect("Z")
		noexcept = ""
	}
	t.right = p.concat("(", parameters, ")", object.qualifiers, noexcept, object.reference, t.right)
	return t, result
}

// parameters reads a function's. A type of more than one byte gets a digit.
//
//	parameters = "X" | {digit | type} ("@" | "Z")
func (p *msvcParser) parameters() string {
	if p.accept("X") {
		return "void"
	}
	var list []string
	for p.more() {
		if p.accept("Z") {
			list = append(list, "...")
			break
		}
		list = append(list, p.parameter())
	}
	return p.join(list, ", ")
}

func (p *msvcParser) parameter() string {
	if isDigit(p.peek()) {
		i := int(p.next() - '0')
		if i >= len(p.refs.params) {
			return p.fail()
		}
		return p.refs.params[i]
	}
	before := len(p.rest)
	text := p.spell(p.typ())
	if before-len(p.rest) > 1 && len(p.refs.params) < maxBackrefs {
		p.refs.params = append(p.refs.params, text)
	}
	return text
}

// spell returns t by itself.
func (p *msvcParser) spell(t *msvcType) string { return p.concat(p.sides(t)) }

// declare returns the declaration of name as a t.
func (p *msvcParser) declare(t *msvcType, name string) string {
	left, right := p.sides(t)
	return p.concat(left, spaceAfter(left), name, right)
}

// sides returns what t puts before and after a name.
func (p *msvcParser) sides(t *msvcType) (left, right string) {
	switch t.kind {
	case placeholderType:
		return t.left, ""
	case functionType:
		return p.concat(t.left, t.convention), t.right
	case pointerType, memberPointerType:
		return p.pointerSides(t)
	}
	return p.concat(t.left, t.qualifiers.words()), t.right
}

func (p *msvcParser) pointerSides(t *msvcType) (left, right string) {
	var unaligned, opening, closing string
	if t.qualifiers&isUnaligned != 0 {
		unaligned = "__unaligned "
	}
	if t.pointee.kind == functionType {
		left, right = t.pointee.left, t.pointee.right
		opening, closing = "("+t.pointee.convention+" ", ")"
	} else {
		left, right = p.sides(t.pointee)
	}
	if t.pointee.kind == arrayType {
		opening, closing = "(", ")"
	}
	own := strings.TrimPrefix(t.qualifiers.words(), " ")
	return p.concat(left, spaceAfter(left), unaligned, opening, t.left, own), p.concat(closing, right)
}
