package demangle

import "strings"

// The rules for names and types, from section 5.1 of the Itanium C++ ABI.
// Modules, fixed-point types and other rarities are left to giveUp.

func (w *weigher) encoding(params bool) {
	defer w.leave()
	switch {
	case !w.enter():
	case w.take("TV", "TT", "TI", "TS"):
		w.typ()
	case w.take("TC"):
		w.typ()
		w.index()
		w.typ()
	case w.take("TA"):
		w.templateArg()
	case w.take("TH", "TW", "GV", "GR"):
		w.name()
	case w.take("GA", "GTt", "GTn"):
		w.encoding(true)
	case w.take("Tc"):
		w.callOffset()
		w.callOffset()
		w.encoding(true)
	case w.take("T"):
		w.callOffset()
		w.encoding(true)
	default:
		w.name()
		if params {
			w.parameters()
		}
	}
}

func (w *weigher) callOffset() {
	if w.take("v") {
		w.index()
	} else {
		w.expect("h")
	}
	w.index()
}

func (w *weigher) parameters() {
	for w.rest != "" && !oneOf(w.peek(), "EQ"+suffixMarks) && !(oneOf(w.peek(), "RO") && w.at(1) == 'E') {
		w.typ()
	}
	w.constraint()
}

func (w *weigher) constraint() {
	if w.take("Q") {
		w.expression()
	}
}

func (w *weigher) name() {
	defer w.leave()
	start := w.weight
	switch {
	case !w.enter():
	case w.take("N"):
		w.nestedName()
	case w.take("Z"):
		w.localName()
	case w.peek() == 'U':
		w.unqualifiedName()
	case w.peek() == 'S' && w.at(1) != 't':
		w.substitution()
		w.templateArgs()
	default:
		w.take("St")
		w.unqualifiedName()
		if w.peek() == 'I' {
			w.candidate(start)
			w.templateArgs()
		}
	}
}

func (w *weigher) nestedName() {
	w.qualifiers()
	w.take("R", "O", "H")
	start := w.weight
	for w.rest != "" && !w.take("E") {
		switch c := w.peek(); {
		case w.take("M"):
			continue
		case c == 'S':
			w.substitution()
			continue
		case c == 'I':
			w.templateArgs()
		case c == 'T':
			w.templateParam()
		case c == 'D' && oneOf(w.at(1), "Tt"):
			w.typ()
		case w.take("CI"):
			w.skip(1)
			w.typ()
			w.abiTags()
		case oneOf(c, "CD") && isDigit(w.at(1)):
			w.skip(2)
			w.abiTags()
		default:
			w.unqualifiedName()
		}
		if w.peek() != 'E' {
			w.candidate(start)
		}
	}
}

func (w *weigher) localName() {
	w.encoding(true)
	w.expect("E")
	if !w.take("s") {
		if w.take("d") {
			w.index()
		}
		w.name()
	}
	w.discriminator()
}

func (w *weigher) discriminator() {
	if w.take("__") {
		if w.number() >= 10 {
			w.expect("_")
		}
	} else if w.take("_") {
		w.number()
	}
}

func (w *weigher) unqualifiedName() {
	start := w.weight
	w.take("F")
	switch {
	case w.take("L"):
		w.identifier()
		w.discriminator()
	case w.take("Ut"):
		w.index()
		w.candidate(start)
	case w.take("Ul"):
		for w.templateParamDecl() {
		}
		w.constraint()
		w.parameters()
		w.expect("E")
		w.index()
	case w.take("DC"):
		w.until("E", func() { w.identifier() })
	case w.take("cv"):
		w.conversionType()
	case w.take("li"):
		w.identifier()
	case isLower(w.peek()) && w.peek() != 'v':
		w.skip(2)
	default:
		w.identifier()
	}
	w.abiTags()
}

// conversionType covers "operator T", where arguments that follow T may be
// its own or the operator's. The library tries one reading and then the other.
func (w *weigher) conversionType() {
	plain := strings.TrimLeft(w.rest, "PROK")
	if !strings.HasPrefix(plain, "T") {
		w.typ()
		return
	}
	start, wrappers := w.weight, len(w.rest)-len(plain)
	w.skip(wrappers)
	w.templateParam()
	for range wrappers + 1 {
		w.candidate(start)
	}
	w.rereads++
}

func (w *weigher) abiTags() {
	for w.take("B") {
		w.identifier()
	}
}

func (w *weigher) qualifiers() (found bool) {
	for ; ; found = true {
		switch {
		case w.take("K", "V", "r", "Do", "Dx"):
		case w.take("DO"):
			w.until("E", w.expression)
		case w.take("Dw"):
			w.until("E", w.typ)
		default:
			return found
		}
	}
}

func (w *weigher) typ() {
	defer w.leave()
	if !w.enter() {
		return
	}
	start := w.weight
	qualified := w.qualifiers()
	// A function type and its qualifiers make one candidate together.
	inner, joined := w.weight, qualified && w.peek() == 'F'
	if w.unqualifiedType() && !joined {
		w.candidate(inner)
	}
	if qualified {
		w.candidate(start)
	}
}

func (w *weigher) unqualifiedType() (substitutable bool) {
	start := w.weight
	switch c := w.peek(); {
	case oneOf(c, "abcdefghijlmnostvwxyz"):
		w.skip(1)
		return false
	case isDigit(c), oneOf(c, "NZ"), w.take("Ts", "Tu", "Te"), c == 'S' && w.at(1) == 't':
		w.name()
	case c == 'S':
		w.substitution()
		return w.templateArgs()
	case c == 'T':
		w.templateParam()
		if w.peek() == 'I' {
			w.candidate(start)
			w.templateArgs()
		}
	case w.take("P", "R", "O", "C", "G"):
		w.typ()
	case w.take("M"):
		w.typ()
		w.typ()
	case w.take("FY", "F"):
		w.parameters()
		w.take("R", "O")
		w.expect("E")
	case w.take("A", "Dv_", "Dv"):
		w.dimension()
		w.typ()
	case w.take("u"):
		w.identifier()
		w.templateArgs()
	case c == 'U' && !isDigit(w.at(1)):
		w.unqualifiedName()
		return false
	case w.take("U"):
		w.identifier()
		w.templateArgs()
		w.typ()
	default:
		return w.extendedType()
	}
	return true
}

// extendedType covers the types that start with D.
func (w *weigher) extendedType() (substitutable bool) {
	switch {
	case w.take("Dp"):
		w.expansion(w.typ)
		return true
	case w.take("DT", "Dt"):
		w.expression()
		w.expect("E")
		return true
	case w.take("DB", "DU"):
		w.dimension()
		return true
	case w.take("Dk", "DK"):
		w.name()
	case w.peek() == 'D' && oneOf(w.at(1), "acdefhinsu"):
		w.skip(2)
	case w.take("DF16_", "DF16b", "DF32_", "DF32x", "DF64_", "DF64x", "DF128_"):
	default:
		w.giveUp()
	}
	return false
}

func (w *weigher) dimension() {
	if !isDigit(w.peek()) && w.peek() != '_' {
		w.expression()
	}
	w.index()
}

// templateParam adds nothing for the argument, which the library shares
// instead of copying.
func (w *weigher) templateParam() {
	w.expect("T")
	if w.take("L") {
		w.index()
	}
	w.index()
}

func (w *weigher) templateParamDecl() (found bool) {
	defer w.leave()
	switch {
	case !w.enter():
		return false
	case w.take("Ty"):
	case w.take("Tk"):
		w.name()
	case w.take("Tn"):
		w.typ()
	case w.take("Tp"):
		w.templateParamDecl()
	case w.take("Tt"):
		for w.templateParamDecl() {
		}
		w.constraint()
		w.expect("E")
	default:
		return false
	}
	return true
}

func (w *weigher) templateArgs() (found bool) {
	if found = w.take("I"); found {
		w.until("E", w.templateArg)
	}
	return found
}

func (w *weigher) templateArg() {
	defer w.leave()
	switch {
	case !w.enter():
	case w.take("X"):
		w.expression()
		w.expect("E")
	case w.peek() == 'L':
		w.expression()
	case w.take("J", "I"):
		length := w.until("E", w.templateArg)
		w.pack = max(w.pack, length)
	case w.templateParamDecl():
		w.templateArg()
	default:
		w.typ()
	}
	w.constraint()
}
