package demangle

import "strings"

// The rules for expressions, which occur in decltype, enable_if and constraints.

// operands gives the shape of what follows an expression's code: e for an
// expression, t for a type, o for an operator, n for an unresolved name, and
// E for expressions up to an "E".
var operands = func() map[string]string {
	shapes := map[string]string{}
	for shape, codes := range map[string]string{
		"":    "tr",
		"e":   "ad at aw az co da de dl gs mm ng nt nx pp ps sZ sz te ti tw",
		"ee":  "aN aS aa an cm dV ds dv dx eO eo eq ge gt ix lS le ls lt mI mL mi ml ne oR oo or pL pl pm rM rS rm rs ss",
		"eee": "dX qu",
		"t":   "st",
		"te":  "cc dc rc sc",
		"en":  "dt pt",
		"ne":  "di",
		"oe":  "fl fr",
		"oee": "fL fR",
		"E":   "cl cp il",
		"tE":  "tl",
	} {
		for code := range strings.FieldsSeq(codes) {
			shapes[code] = shape
		}
	}
	return shapes
}()

func (w *weigher) expression() {
	defer w.leave()
	switch c := w.peek(); {
	case !w.enter():
	case w.take("L_Z", "LZ"):
		w.encoding(true)
		w.expect("E")
	case w.take("L"):
		w.typ()
		w.until("E", func() { w.skip(1) })
	case c == 'T':
		w.templateParam()
	case w.take("fpT"):
	case w.take("fp"):
		w.qualifiers()
		w.index()
	case isDigit(w.at(2)) && w.take("fL"):
		w.number()
		w.expect("p")
		w.qualifiers()
		w.index()
	case isDigit(c), c == 'o' && w.at(1) == 'n', c == 's' && w.at(1) == 'r':
		w.unresolvedName()
	case w.take("sp"):
		w.expansion(w.expression)
	case w.take("sP"):
		w.until("E", w.templateArg)
	case w.take("u"):
		w.identifier()
		w.until("E", w.templateArg)
	case w.take("pp_", "mm_"):
		w.expression()
	case w.take("cv"):
		w.typ()
		if w.take("_") {
			w.until("E", w.expression)
		} else {
			w.expression()
		}
	case w.take("nw", "na"):
		w.newExpression()
	case w.take("rQ"):
		w.until("_", w.typ)
		w.until("E", w.requirement)
	case w.take("rq"):
		w.until("E", w.requirement)
	default:
		w.operation()
	}
}

func (w *weigher) operation() {
	shape, ok := operands[w.rest[:min(2, len(w.rest))]]
	if !ok {
		w.giveUp()
		return
	}
	w.skip(2)
	for _, operand := range shape {
		switch {
		case operand == 'e', operand == 'n' && w.peek() == 'L':
			w.expression()
		case operand == 'n':
			w.unresolvedName()
		case operand == 't':
			w.typ()
		case operand == 'o':
			w.skip(2)
		default:
			w.until("E", w.expression)
		}
	}
}

func (w *weigher) newExpression() {
	w.until("_", w.expression)
	w.typ()
	if w.take("pi", "il") {
		w.until("E", w.expression)
	} else {
		w.expect("E")
	}
}

func (w *weigher) requirement() {
	switch {
	case w.take("T"):
		w.typ()
	case w.take("X", "Q"):
		w.expression()
		w.take("N")
		if w.take("R") {
			w.name()
		}
	default:
		w.giveUp()
	}
}

func (w *weigher) unresolvedName() {
	w.take("gs")
	switch {
	case !w.take("sr"):
	case oneOf(w.peek(), "TDS"):
		w.typ()
	case !w.scopes():
		return
	}
	if w.take("dn") && !isDigit(w.peek()) {
		w.typ()
	} else {
		w.take("on")
		w.unqualifiedName()
	}
	w.templateArgs()
}

// scopes skips the qualifiers of an unresolved name and reports whether the
// name itself is still to come. GCC leaves out the "E" between the two.
func (w *weigher) scopes() (nameFollows bool) {
	start := w.weight
	nested := w.take("N")
	if nested {
		w.typ()
	}
	scope, templated, lastTemplated := int64(0), false, false
	for w.rest != "" && !w.take("E") {
		if !isDigit(w.peek()) && scope > 0 {
			w.subs = append(w.subs, scope)
			if templated {
				w.subs = append(w.subs, scope)
			}
			if w.renumbering != nil {
				w.renumbering.obsolete = true
			}
			return false
		}
		scope, templated = w.weight-start, lastTemplated
		level := w.weight
		w.identifier()
		if lastTemplated = w.peek() == 'I'; lastTemplated {
			w.scopeTemplate(level, nested)
			w.templateArgs()
		}
	}
	return true
}

// scopeTemplate records the name of a template among those qualifiers as a
// candidate, if the library does.
func (w *weigher) scopeTemplate(start int64, nested bool) {
	switch {
	case nested && countsNestedScopes():
		w.candidate(start)
	case !nested && countsScopes():
		if w.renumbering != nil {
			w.renumbering.extra = append(w.renumbering.extra, len(w.subs))
		}
		w.candidate(start)
	}
}
