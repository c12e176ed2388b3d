package swift

import (
	"strings"

	"github.com/symkit/symkit/symbolize/demangle"
)

// A printer writes out the nodes of one name.
type printer struct {
	*arena
	form        demangle.Form
	out         []byte
	depth       int
	specialized bool // whether the short form has said so already
}

func (w *printer) write(text string) {
	require(len(w.out)+len(text) < maxOutput)
	w.out = append(w.out, text...)
}

// enter starts a level, for which the caller lowers depth again. It costs work,
// because a node may print nothing.
func (w *printer) enter() {
	w.spend(pointerCost)
	w.depth++
	require(w.depth <= maxDepth)
}

func (w *printer) print(n *node) {
	if n == nil {
		return
	}
	w.enter()
	switch {
	case n.is(aLiteral):
		w.write(n.text)
	case n.is(aParameters):
		w.parameters(n)
	case n.is(aList):
		w.join(n.parts, n.text)
	case n.is(aDeclaration):
		w.declaration(n)
	case n.is(aSpecialization) && w.form != demangle.Full:
		w.specialization(n)
	default:
		w.expand(n)
	}
	w.depth--
}

func (w *printer) join(items []*node, separator string) {
	for i, item := range items {
		if i > 0 {
			w.write(separator)
		}
		w.print(item)
	}
}

// expand writes the text of n with its parts filled in, as [rule] describes.
func (w *printer) expand(n *node) {
	text, plain := n.text, 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c != '$' && c != '{' && c != '}' && c != '\\' {
			continue
		}
		w.write(text[plain:i])
		switch c {
		case '$':
			i++
			w.print(n.parts[text[i]-'0'])
		case '{':
			if first := i + strings.IndexByte(text[i:], '$') + 1; n.parts[text[first]-'0'].blank() {
				i += strings.IndexByte(text[i:], '}')
			}
		case '\\':
			i++
			w.write(text[i : i+1])
		}
		plain = i + 1
	}
	w.write(text[plain:])
}

func (w *printer) parameters(n *node) {
	w.write("(")
	if w.form == demangle.Full {
		w.join(n.parts, ", ")
	} else {
		for _, element := range n.parts {
			if label := element.parts[elementLabel]; label != nil {
				w.print(label)
			} else {
				w.write("_")
			}
			w.write(":")
		}
	}
	w.write(")")
}

// specialization says "specialized" once, however many passes had a go.
func (w *printer) specialization(n *node) {
	if !w.specialized {
		w.write("specialized ")
	}
	w.specialized = true
	w.print(n.parts[0])
}

// declaration writes "Module.Type.name(T) -> U". A context that does not fit in a
// dotted path comes last: "name #1 (T) -> U in Module.outer() -> ()".
func (w *printer) declaration(n *node) {
	outer := w.path(n)
	w.typeOf(n)
	if outer != nil {
		w.write(" in ")
		w.print(outer)
	}
}

// path writes the dotted name of a declaration, and returns the context at which
// it stopped short, if any.
func (w *printer) path(n *node) (outer *node) {
	accessor := n.find(anAccessor)
	if isLocal(n) {
		if !accessor.blank() {
			w.print(accessor)
			w.write(" of ")
		}
		w.expand(n)
		return n.parts[0]
	}
	outer = w.qualifier(n.parts[0])
	w.expand(n)
	if !accessor.blank() {
		w.write(".")
		w.print(accessor)
	}
	return outer
}

// qualifier writes context and a dot, or returns what must follow the name instead.
func (w *printer) qualifier(context *node) (outer *node) {
	start := len(w.out)
	switch {
	case context.is(aModule) && w.form != demangle.Full:
	case context.is(aNominal) && !isLocal(context):
		w.enter()
		outer = w.path(context)
		w.depth--
	case context.is(anEntity):
		return context
	default:
		w.print(context)
	}
	if len(w.out) > start {
		w.write(".")
	}
	return outer
}

func isLocal(declaration *node) bool {
	return declaration.is(aClosure) || declaration.find(aLocalName) != nil
}

// typeOf writes the type of a declaration. The short forms keep only the labels of
// what is called by name.
func (w *printer) typeOf(n *node) {
	t := n.find(aType)
	called := t.is(aCallable) && !n.is(aVariable) && n.find(anAccessor).blank()
	if t == nil || w.form != demangle.Full && (!called || n.is(aClosure)) {
		return
	}
	switch {
	case !called:
		w.write(" : ")
	case isLocal(n) || t.is(anAttributed):
		w.write(" ")
	}
	w.print(t)
}
