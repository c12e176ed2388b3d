package swift

import (
	"strings"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/format/punycode"
)

// names are what declarations and modules are called, and the punctuation of lists.
var names = topic{
	groups: []group{
		{kind: aName, rules: []rule{
			{"decl-name identifier 'LL'", "($0 in $1)", "$0"},
			{"operator 'oi'", "$0 infix"},
			{"operator 'op'", "$0 prefix"},
			{"operator 'oP'", "$0 postfix"},
		}},
		{kind: aName, rules: relatedNames()},
		{kind: aName | aLocalName, rules: []rule{{"decl-name 'L' ORDINAL", "$0 #$1"}}},
		{kind: aFileDiscriminator, rules: []rule{{"identifier 'Ll'", "(in $0)"}}},
		{kind: aModule | aLiteral, rules: []rule{
			{"'s'", "Swift"},
			{"'So'", "__C"},
			{"'SC'", "__C_Synthesized"},
		}},
		{kind: anEmptyList, rules: []rule{{"'y'"}}},
		{kind: aSeparator, rules: []rule{{"'_'", "_"}}},
		{kind: anEllipsis, rules: []rule{{"'d'", "..."}}},
	},
	symbols: map[string]symbol{
		"identifier":         operand(anIdentifier),
		"decl-name":          operand(aName),
		"file-discriminator": operand(aFileDiscriminator),
		"module":             (*parser).module,
		"operator":           (*parser).operator,
		"INDEX":              indexFrom(0),
		"ORDINAL":            indexFrom(1),
	},
}

// relatedNames are for what Clang's importer makes up beside a declaration.
func relatedNames() (rules []rule) {
	for letter := range strings.SplitSeq("abcdefghijABCDEFGHIJ", "") {
		rules = append(rules, rule{"decl-name 'L" + letter + "'", "related decl '" + letter + "' for $0"})
	}
	return rules
}

// module takes a module, which an identifier becomes by its place alone.
func (p *parser) module() *node {
	if name := p.pop(anIdentifier); name != nil {
		return p.node(aModule|aLiteral, name.text)
	}
	return p.pop(aModule)
}

// operator takes an identifier whose letters stand for punctuation.
func (p *parser) operator() *node {
	const (
		letters = "acdeglmnopqrstxz"
		signs   = "&@/=><*!|+?%-~^."
	)
	text := []byte(need(p.pop(anIdentifier)).text)
	p.spend(len(text))
	for i, c := range text {
		if c < 0x80 {
			at := strings.IndexByte(letters, c)
			require(at >= 0)
			text[i] = signs[at]
		}
	}
	return p.literal(string(text))
}

// identifier reads one of:
//
//	LENGTH TEXT
//	'00' LENGTH '_'? PUNYCODE
//	'0' (LENGTH TEXT | [a-z])* [A-Z] (LENGTH TEXT | '0')
//
// The letters refer to words of earlier identifiers.
func (p *parser) identifier() *node {
	var text string
	switch {
	case p.accept("00"):
		text = p.punycode()
	case p.accept("0"):
		text = p.phraseOfWords()
	default:
		text = p.newWords()
	}
	require(text != "")
	return p.node(anIdentifier|aName|aLiteral, text)
}

func (p *parser) phraseOfWords() string {
	text := make([]byte, 0, 128)
	for last := false; !last; {
		var piece string
		switch c := p.peek(); {
		case isLower(c):
			piece = p.words.at(p.take(1)[0] - 'a')
		case isUpper(c):
			piece, last = p.words.at(p.take(1)[0]-'A'), true
		default:
			piece = p.newWords()
		}
		p.spend(len(piece))
		text = append(text, piece...)
	}
	if !p.accept("0") {
		text = append(text, p.newWords()...)
	}
	return string(text)
}

// punycode reads an identifier that has more than letters, digits and '_'.
func (p *parser) punycode() string {
	length := p.number()
	p.accept("_")
	runes, ok := punycode.Decode(p.take(length), "ABCDEFGHIJ")
	require(ok)
	p.spend(len(runes) * len(runes) / 16) // each is inserted among the others
	for i, r := range runes {
		// ASCII that a symbol cannot have is moved up among the surrogates.
		if 0xd800 <= r && r < 0xd880 {
			runes[i] -= 0xd800
		}
		require(utf8.ValidRune(runes[i]) && runes[i] >= ' ')
	}
	return string(runes)
}

// newWords reads LENGTH TEXT, and learns the words in it.
func (p *parser) newWords() string {
	text := p.counted()
	p.words.learn(text)
	return text
}

// counted reads LENGTH TEXT.
func (p *parser) counted() string {
	require(p.peek() != '0')
	text := p.take(p.number())
	for i := range len(text) {
		// Control bytes are symbolic references, which point into a binary.
		require(text[i] >= ' ')
	}
	return text
}

// words are the first words of a name, one for each letter.
type words struct {
	count int
	texts [26]string
}

func (w *words) at(i byte) string {
	require(int(i) < w.count)
	return w.texts[i]
}

// learn adds the words of text. One starts with neither a digit nor '_', ends
// before '_' or a new run of capitals, and has at least two bytes.
func (w *words) learn(text string) {
	for start := 0; start < len(text) && w.count < len(w.texts); {
		end := start + 1
		if text[start] != '_' && !isDigit(text[start]) {
			for end < len(text) && text[end] != '_' && (!isUpper(text[end]) || isUpper(text[end-1])) {
				end++
			}
		}
		if end-start >= 2 {
			w.texts[w.count] = text[start:end]
			w.count++
		}
		start = end
	}
}
