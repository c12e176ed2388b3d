package demangle

import (
	"slices"
	"strings"
)

// An identifier is the last part of a symbol's name. Some are spelt with text
// that comes later: a constructor's class, or a conversion's result.
type identifier struct {
	text string // for those, one of the constants below
	args string // of a template, with the brackets
}

// No other identifier is spelt like these, because "@" ends one.
const (
	constructor = "@constructor"
	destructor  = "@destructor"
	conversion  = "@conversion"
)

func (id identifier) isDeferred() bool { return strings.HasPrefix(id.text, "@") }

// msvcOperators has the codes that follow "?" in place of a function's name.
var msvcOperators = map[string]string{
	"0": constructor, "1": destructor, "B": conversion,
	"2": "operator new", "3": "operator delete", "_U": "operator new[]", "_V": "operator delete[]",
	"4": "operator=", "5": "operator>>", "6": "operator<<", "7": "operator!", "8": "operator==", "9": "operator!=",
	"A": "operator[]", "C": "operator->", "D": "operator*", "E": "operator++", "F": "operator--",
	"G": "operator-", "H": "operator+", "I": "operator&", "J": "operator->*", "K": "operator/", "L": "operator%",
	"M": "operator<", "N": "operator<=", "O": "operator>", "P": "operator>=", "Q": "operator,", "R": "operator()",
	"S": "operator~", "T": "operator^", "U": "operator|", "V": "operator&&", "W": "operator||",
	"X": "operator*=", "Y": "operator+=", "Z": "operator-=", "_0": "operator/=", "_1": "operator%=",
	"_2": "operator>>=", "_3": "operator<<=", "_4": "operator&=", "_5": "operator|=", "_6": "operator^=",
	"__L": "operator co_await", "__M": "operator<=>",

	"_D":  "`vbase dtor'",
	"_E":  "`vector deleting dtor'",
	"_F":  "`default ctor closure'",
	"_G":  "`scalar deleting dtor'",
	"_H":  "`vector ctor iterator'",
	"_I":  "`vector dtor iterator'",
	"_J":  "`vector vbase ctor iterator'",
	"_K":  "`virtual displacement map'",
	"_L":  "`eh vector ctor iterator'",
	"_M":  "`eh vector dtor iterator'",
	"_N":  "`eh vector vbase ctor iterator'",
	"_O":  "`copy ctor closure'",
	"_T":  "`local vftable ctor closure'",
	"_X":  "`placement delete closure'",
	"_Y":  "`placement delete[] closure'",
	"__A": "`managed vector ctor iterator'",
	"__B": "`managed vector dtor iterator'",
	"__C": "`EH vector copy ctor iterator'",
	"__D": "`EH vector vbase copy ctor iterator'",
	"__G": "`vector copy ctor iterator'",
	"__H": "`vector vbase copy constructor iterator'",
	"__I": "`managed vector vbase copy constructor iterator'",
}

// identifier reads the name of a function or a variable, without its scopes.
//
//	identifier = "?$" template | plain
func (p *msvcParser) identifier() identifier {
	if p.accept("?$") {
		return p.template()
	}
	return identifier{text: p.plainIdentifier()}
}

// plainIdentifier reads one that has no template arguments.
//
//	plain = "?__K" word | "?" operator | simple
func (p *msvcParser) plainIdentifier() string {
	switch {
	case p.accept("?__K"):
		return p.concat(`operator ""`, p.word())
	case p.accept("?"):
		return p.code(msvcOperators)
	}
	return p.simpleName()
}

// simpleName reads a name as in the source, or a reference to an earlier name.
//
//	simple = digit | word
func (p *msvcParser) simpleName() string {
	if isDigit(p.peek()) {
		i := int(p.next() - '0')
		if i >= len(p.refs.names) {
			return p.fail()
		}
		return p.refs.names[i].text
	}
	if p.at("?") {
		return p.fail()
	}
	name := p.word()
	p.remember(name, name)
	return name
}

// remember gives a name the next digit, unless it has one. The mangled text
// decides that, since a short form spells different templates alike.
func (p *msvcParser) remember(mangled, text string) {
	known := slices.ContainsFunc(p.refs.names, func(r backref) bool { return r.mangled == mangled })
	if !known && len(p.refs.names) < maxBackrefs {
		p.refs.names = append(p.refs.names, backref{mangled, text})
	}
}

// className reads the name of a type or a namespace, without its scopes.
//
//	class = "?$" template | simple
func (p *msvcParser) className() string {
	start := p.rest
	if !p.accept("?$") {
		return p.simpleName()
	}
	id := p.template()
	if id.isDeferred() {
		return p.fail()
	}
	text := p.concat(id.text, id.args)
	p.remember(start[:len(start)-len(p.rest)], text)
	return text
}

// typeName reads class scopes.
func (p *msvcParser) typeName() string { return p.scoped(p.className()) }

// scoped reads scopes, and returns name within them.
func (p *msvcParser) scoped(name string) string { return p.qualify(name, p.scopes()) }

func (p *msvcParser) qualify(name string, scopes []string) string {
	parts := append([]string{name}, scopes...)
	slices.Reverse(parts)
	return p.join(parts, "::")
}

// scopes reads what encloses a name, innermost first.
//
//	scopes = {class | "?A" word | "?" unsigned "?" symbol} "@"
func (p *msvcParser) scopes() (scopes []string) {
	for p.more() {
		switch {
		case p.at("?$") || !p.at("?"):
			scopes = append(scopes, p.className())
		case p.accept("?A"):
			const anonymous = "`anonymous namespace'"
			// Clang, which writes the key in upper case, gives the namespace no digit.
			if key := p.word(); !strings.ContainsAny(key, "ABCDEF") {
				p.remember("?A"+key, anonymous)
			}
			scopes = append(scopes, anonymous)
		default:
			p.expect("?")
			block := p.number()
			p.expect("?")
			scopes = append(scopes, p.concat("`", p.symbol().text, "'::`", block, "'"))
		}
	}
	return scopes
}

// template reads a template's name and arguments.
//
//	template = plain {argument | "$S" | "$$V" | "$$$V" | "$$Z"} "@"
func (p *msvcParser) template() identifier {
	p.enter()
	defer p.leave()
	refs, form := p.refs, p.form
	p.refs, p.form = backrefs{}, Full
	id := identifier{text: p.plainIdentifier()}
	var args []string
	for p.more() {
		// These are empty packs, and the border between two packs.
		if p.accept("$S") || p.accept("$$V") || p.accept("$$$V") || p.accept("$$Z") {
			continue
		}
		args = append(args, p.templateArgument())
	}
	p.refs, p.form = refs, form
	if form < NoTemplates {
		id.args = p.concat("<", p.join(args, ", "), ">")
	}
	return id
}

// templateArgument reads a type, an alias template or a value.
//
//	argument = ["$$B"] type | "$$C" qualifiers type | "$$Y" class scopes
//	         | "$" value | "$M" type value
func (p *msvcParser) templateArgument() string {
	switch {
	case p.accept("$$B"):
		return p.spell(p.typ())
	case p.accept("$$C"):
		return p.spell(p.qualifiedType())
	case p.accept("$$Y"):
		return p.typeName()
	case p.accept("$M"):
		p.typ() // what "auto" stood for, which the source does not show
		return p.templateValue()
	case !p.at("$$") && p.accept("$"):
		return p.templateValue()
	}
	return p.spell(p.typ())
}

// templateValue reads an argument that is no type.
//
//	value = "0" number
//	      | "1" symbol | "E" symbol                   a pointer, a reference
//	      | ("H" | "I" | "J") [symbol] 1 to 3 numbers a pointer to a member function
//	      | ("F" | "G") 2 or 3 numbers                a pointer to a data member
func (p *msvcParser) templateValue() string {
	var fields []string
	var numbers byte
	switch kind := p.next(); kind {
	case '0':
		return p.number()
	case '1':
		return p.concat("&", p.pointedSymbol())
	case 'E':
		return p.symbol().text
	case 'H', 'I', 'J':
		if p.at("?") {
			fields = append(fields, p.pointedSymbol())
		}
		numbers = kind - 'H' + 1
	case 'F', 'G':
		numbers = kind - 'F' + 2
	default:
		return p.fail()
	}
	for range numbers {
		fields = append(fields, p.number())
	}
	return p.concat("{", p.join(fields, ", "), "}")
}

// pointedSymbol reads a symbol whose address is an argument. Its identifier
// gets a digit, even if it is a template or an operator.
func (p *msvcParser) pointedSymbol() string {
	s := p.symbol()
	if s.identifier != "" {
		p.remember(s.identifier, s.identifier)
	}
	return s.text
}
