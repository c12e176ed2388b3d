package demangle

import (
	"strconv"
	"strings"
)

// An msvcSymbol is a whole name, which may be a scope or an argument in another.
type msvcSymbol struct {
	text       string // in the parser's form
	identifier string // without its scopes
}

var msvcAccess = [...]string{"private: ", "protected: ", "public: "}

// symbol reads a whole name. One that was replaced by its hash, "??@…@", fits no rule.
//
//	symbol = "?" (special | declaration)
func (p *msvcParser) symbol() msvcSymbol {
	p.enter()
	defer p.leave()
	p.expect("?")
	if text, ok := p.special(); ok {
		return msvcSymbol{text: text}
	}
	return p.declaration()
}

// inForm chooses between a declaration and its bare name.
func (p *msvcParser) inForm(full, name string) string {
	if p.form == Full {
		return full
	}
	return name
}

// declaration reads a function or a variable.
//
//	declaration = identifier scopes (variable | function)
func (p *msvcParser) declaration() (s msvcSymbol) {
	id, scopes := p.identifier(), p.scopes()
	var e entity
	if oneOf(p.peek(), "01234") {
		e = p.variable()
	} else {
		e = p.functionEntity()
	}
	switch {
	case !id.isDeferred():
		s.identifier = p.concat(id.text, id.args)
	case id.text == conversion && e.result != nil:
		s.identifier = p.concat("operator", id.args, " ", p.spell(e.result))
	case id.text == constructor && len(scopes) > 0:
		s.identifier = p.concat(scopes[0], id.args)
	case id.text == destructor && len(scopes) > 0:
		s.identifier = p.concat("~", scopes[0], id.args)
	default:
		p.fail()
	}
	s.text = p.describe(e, p.qualify(s.identifier, scopes))
	return s
}

// An entity is all that a declaration has besides its name.
type entity struct {
	specifiers  string // such as "public: static "
	adjustment  string // what a thunk does to "this"
	typ, result *msvcType
}

// describe keeps a thunk's adjustment in every form, to tell it from its target.
func (p *msvcParser) describe(e entity, name string) string {
	name = p.concat(name, e.adjustment)
	if p.form != Full {
		return name
	}
	return p.concat(e.specifiers, p.declare(e.typ, name))
}

// variable reads a static member (0 to 2, by access), a global or a local static.
//
//	variable = "0"…"4" type [modifiers] (qualifiers | member-qualifiers class scopes)
func (p *msvcParser) variable() (e entity) {
	if storage := int(p.next() - '0'); storage < len(msvcAccess) {
		e.specifiers = msvcAccess[storage] + "static "
	}
	e.typ = p.typ()
	switch t := e.typ; t.kind {
	case pointerType:
		t.qualifiers |= p.modifiers()
		t.pointee.qualifiers |= p.qualifiers('A')
	case memberPointerType:
		t.qualifiers |= p.modifiers()
		t.pointee.qualifiers |= p.qualifiers('Q')
		p.typeName() // the class once more
	default:
		t.qualifiers = p.qualifiers('A')
	}
	return e
}

// functionEntity reads what kind of function it is, and its type.
//
//	function = ["$$J0"] ("Y" | "Z") signature | "9" | "A"…"X" member | "$" vtordisp method
func (p *msvcParser) functionEntity() (e entity) {
	const externC = `extern "C" `
	isC, hasThis := p.accept("$$J0"), false
	switch c := p.next(); {
	case c == '9': // a C function as the scope of its statics, with no type
		return entity{specifiers: externC, typ: &msvcType{}}
	case c == '$':
		e, hasThis = p.vtordisp(), true
	case 'A' <= c && c <= 'X':
		e, hasThis = p.member(c - 'A')
	case c != 'Y' && c != 'Z':
		p.fail()
	}
	if isC {
		e.specifiers += externC
	}
	var object this
	if hasThis {
		object = p.this()
	}
	e.typ, e.result = p.function(object)
	return e
}

// member interprets a member function's code. There are eight for each access:
// plain, static, virtual and thunk, each near and far. A thunk's offset follows.
func (p *msvcParser) member(code byte) (e entity, hasThis bool) {
	e.specifiers = msvcAccess[code/8]
	switch code % 8 / 2 {
	case 1:
		e.specifiers += "static "
		return e, false
	case 2:
		e.specifiers += "virtual "
	case 3:
		e.specifiers = "[thunk]: " + e.specifiers
		if code >= 8 { // LLVM does not call a private one virtual
			e.specifiers += "virtual "
		}
		e.adjustment = "`adjustor{" + p.staticOffset() + "}'"
	}
	return e, true
}

// vtordisp reads a thunk that adjusts "this" through a virtual base.
//
//	vtordisp = "0"…"5" 2 offsets | "R" "0"…"5" 4 offsets
func (p *msvcParser) vtordisp() (e entity) {
	name, count := "`vtordisp{", 1
	if p.accept("R") {
		name, count = "`vtordispex{", 3
	}
	access := int(p.next()-'0') / 2
	if access >= len(msvcAccess) {
		p.fail()
		return e
	}
	for range count {
		name += p.offset() + ", "
	}
	e.specifiers = "[thunk]: " + msvcAccess[access] + "virtual "
	e.adjustment = name + p.staticOffset() + "}'"
	return e
}

// staticOffset reads a thunk's last offset, which LLVM spells without a sign.
func (p *msvcParser) staticOffset() string {
	negative, n := p.accept("?"), uint32(p.unsigned())
	if negative {
		n = -n
	}
	return strconv.FormatUint(uint64(n), 10)
}

// special reads a symbol that the compiler makes, if one is next.
func (p *msvcParser) special() (text string, ok bool) {
	switch {
	case p.accept("?_7"):
		text = p.table("`vftable'")
	case p.accept("?_8"):
		text = p.table("`vbtable'")
	case p.accept("?_S"):
		text = p.table("`local vftable'")
	case p.accept("?_9"):
		text = p.vcall()
	case p.accept("?_B"):
		text = p.guard("`local static guard'")
	case p.accept("?__J"):
		text = p.guard("`local static thread guard'")
	case p.accept("?_C@_"):
		text = p.stringLiteral()
	case p.accept("?_R"):
		text = p.rtti()
	case p.accept("?__E"):
		text = p.initializer("`dynamic initializer for ")
	case p.accept("?__F"):
		text = p.initializer("`dynamic atexit destructor for ")
	default:
		return "", false
	}
	return text, true
}

// table reads a class's table, and the path to the base that it is for.
//
//	table = scopes ("6" | "7") qualifiers {class scopes} "@"
func (p *msvcParser) table(kind string) string {
	name := p.scoped(kind)
	if !p.accept("6") {
		p.expect("7")
	}
	specifiers := strings.TrimPrefix(p.qualifiers('A').words()+" ", " ")
	var bases []string
	for p.more() {
		bases = append(bases, p.typeName())
	}
	if len(bases) > 0 {
		name = p.concat(name, "{for `", p.join(bases, "'s `"), "'}")
	}
	return p.inForm(p.concat(specifiers, name), name)
}

// vcall reads the thunk that a pointer to a virtual function leads to.
//
//	vcall = scopes "$B" number "A" convention
func (p *msvcParser) vcall() string {
	name := p.scoped("`vcall'")
	p.expect("$B")
	name = p.concat(name, "{", p.number(), ", {flat}}")
	p.expect("A")
	return p.inForm(p.concat("[thunk]: ", p.code(msvcConventions), " ", name), name)
}

// guard reads the flag that says whether local statics are initialized.
//
//	guard = scopes ("4IA" | "5") [number]
func (p *msvcParser) guard(kind string) string {
	name := p.scoped(kind)
	if !p.accept("5") {
		p.expect("4IA")
	}
	if c := p.peek(); isDigit(c) || isUpper(c) {
		return p.concat(name, "{", p.number(), "}")
	}
	return name
}

// rtti reads a record of run-time type information.
//
//	rtti = "0" result "@8" | ("1" 4 numbers | "2" | "3") scopes "8" | "4" table
func (p *msvcParser) rtti() (text string) {
	switch p.next() {
	case '0':
		text = p.declare(p.resultType(), "`RTTI Type Descriptor'")
		p.expect("@")
	case '1':
		at := p.join([]string{p.number(), p.offset(), p.number(), p.number()}, ", ")
		text = p.scoped("`RTTI Base Class Descriptor at (" + at + ")'")
	case '2':
		text = p.scoped("`RTTI Base Class Array'")
	case '3':
		text = p.scoped("`RTTI Class Hierarchy Descriptor'")
	case '4':
		return p.table("`RTTI Complete Object Locator'")
	default:
		return p.fail()
	}
	p.expect("8")
	return text
}

// initializer reads the function that constructs or destroys a variable.
// Old versions of Clang left out the "?" and one "@".
//
//	initializer = identifier scopes function | "?" identifier scopes variable "@@" function
func (p *msvcParser) initializer(kind string) string {
	isMember := !p.at("?$") && p.accept("?")
	id, scopes := p.identifier(), p.scopes()
	if id.isDeferred() {
		return p.fail()
	}
	name, quote := p.qualify(p.concat(id.text, id.args), scopes), "'"
	if oneOf(p.peek(), "01234") {
		name, quote = p.describe(p.variable(), name), "`"
		p.expect("@")
	}
	if isMember {
		p.expect("@")
	}
	return p.describe(p.functionEntity(), p.concat(kind, quote, name, "''"))
}
