package swift

import "github.com/symkit/symkit/symbolize/demangle"

// arguments takes "'y' (type* '_')* type* retroactive-conformance*": a list of generic
// arguments for each scope around a type. It returns them innermost first.
func (p *parser) arguments() *node {
	for p.pop(aRetroactive) != nil {
	}
	var levels []*node
	for {
		levels = append(levels, p.list(", ", p.popAll(operand(aType))...))
		if p.pop(anEmptyList) != nil {
			return p.list("", levels...)
		}
		need(p.pop(aSeparator))
	}
}

// bound gives a nominal type its arguments.
func (p *parser) bound(n *node) *node {
	return p.remember(p.bind(n.parts[0], n.parts[1].parts, 0))
}

func (p *parser) optional(n *node) *node {
	return p.remember(p.apply(coreTypes['q'], p.list("", n.parts[0])))
}

// bind returns a copy of context in which each scope, from the inside out, has its level
// of arguments.
func (p *parser) bind(context *node, levels []*node, depth int) *node {
	require(context.is(aContext) && depth < maxDepth)
	var own *node
	if context.is(aScope) || !context.find(anAccessor).blank() {
		own, levels = levels[0], levels[1:]
	}
	if len(levels) > 0 {
		context = p.replace(context, 0, p.bind(context.parts[0], levels, depth+1))
	}
	if own.blank() {
		return context
	}
	return p.apply(context, own)
}

// replace returns a copy of n with another part at i.
func (p *parser) replace(n *node, i int, part *node) *node {
	n = p.node(n.kind, n.text, n.parts...)
	n.parts[i] = part
	return n
}

// apply returns a type or function with its own arguments.
func (p *parser) apply(generic, arguments *node) *node {
	if !generic.is(aNominal) {
		return p.applyFunction(generic, arguments)
	}
	if p.form == demangle.NoTemplates {
		return p.node(aType, "$0", generic)
	}
	switch name, args := standardName(generic), arguments.parts; {
	case generic.is(aProtocol):
		return p.node(aType, "$1 as $0", generic, arguments)
	case p.nesting > 0: // Swift's tools give a quoted name no sugar
	case name == "Optional" && len(args) == 1:
		return p.node(aType, "$0?", p.simple(args[0]))
	case name == "Array" && len(args) == 1:
		return p.node(aType, "[$0]", args...)
	case name == "Dictionary" && len(args) == 2:
		return p.node(aType, "[$0 : $1]", args...)
	}
	return p.node(aType, "$0<$1>", generic, arguments)
}

// applyFunction puts arguments in the place of a function's generic signature.
func (p *parser) applyFunction(f, arguments *node) *node {
	const signatureAt = 1
	last := len(f.parts) - 1
	t := f.parts[last]
	require(t.is(aFunction) && t.find(aSignature) != nil)
	if p.form == demangle.NoTemplates {
		return f
	}
	return p.replace(f, last, p.replace(t, signatureAt, p.node(0, "<$0>", arguments)))
}

// standardName returns the name of a nominal type if it is in the standard library.
func standardName(t *node) string {
	if module, name := t.parts[0], t.parts[1]; module.is(aModule) && module.text == "Swift" && name.is(aLiteral) {
		return name.text
	}
	return ""
}
