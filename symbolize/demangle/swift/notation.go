package swift

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A rule is a line of the grammar: its syntax, its text, and its text in the short
// forms if that differs.
//
//	{"type signature? 'WOy'", "outlined copy of $0$1"}
//
// The mangling is postfix. Symbols before the quoted operator are operands, which
// earlier operators left on a stack. Those after it, in capitals, are read from
// the name. A symbol may end in "?" for optional, or "*" for any number.
//
// In the text, $0 to $9 stand for the symbols in order. What is in braces is left
// out if the first of them in it is blank. A backslash makes the next byte plain.
type rule [3]string

// A group is rules that yield the same kind of node.
type group struct {
	kind  kind
	rules []rule
	// finish, if set, does what a rule cannot say, and returns the result.
	finish func(*parser, *node) *node
}

// A symbol takes its node from the stack or the name. It returns nil, having taken
// nothing, if that is not next.
type symbol func(*parser) *node

// A topic is a chapter of the grammar. Symbols are shared among all.
type topic struct {
	groups  []group
	phrases map[string]phrase
	lists   map[string]list
	symbols map[string]symbol
}

// A phrase is a symbol made of others, by a rule that has no operator.
type phrase struct {
	kind kind
	rule rule
}

// A list is a symbol for "item '_' item*", or 'y' if it is empty.
type list struct{ item, separator string }

// operand returns the symbol for a node of kind k on the stack.
func operand(k kind) symbol {
	return func(p *parser) *node { return p.pop(k) }
}

// spellings are codes in a name, and the text of each. None may start another.
type spellings map[string]string

// oneOf returns the symbol that reads any of the codes, as a node of kind k.
func oneOf(k kind, table spellings) symbol {
	codes := slices.Sorted(maps.Keys(table))
	nodes := make([]node, len(codes))
	for i, code := range codes {
		nodes[i] = node{kind: k | aLiteral, text: table[code]}
	}
	return func(p *parser) *node {
		for i, code := range codes {
			if p.accept(code) {
				return &nodes[i]
			}
		}
		return nil
	}
}

// A production is a rule that is ready to run.
type production struct {
	kind        kind
	full, short string
	symbols     []symbol
	operands    int // how many of the symbols come before the operator
	finish      func(*parser, *node) *node
}

// operators is a trie of productions by operator.
type operators struct {
	production *production
	next       *[128]*operators
}

func (o *operators) add(code string, p *production) {
	for _, c := range []byte(code) {
		if o.next == nil {
			o.next = new([128]*operators)
		}
		o.next[c] = cmp.Or(o.next[c], new(operators))
		o = o.next[c]
	}
	if o.production != nil {
		panic("swift: two rules for " + code)
	}
	o.production = p
}

// match returns the production of the longest operator that starts s, and what follows it.
func (o *operators) match(s string) (p *production, rest string) {
	for i := 0; i < len(s) && s[i] < 128 && o.next != nil && o.next[s[i]] != nil; i++ {
		o = o.next[s[i]]
		if o.production != nil {
			p, rest = o.production, s[i+1:]
		}
	}
	return p, rest
}

type topics []topic

func compile(all ...topic) *operators {
	root := new(operators)
	for _, t := range all {
		for _, g := range t.groups {
			for _, r := range g.rules {
				code, p := topics(all).production(g.kind, r)
				p.finish = g.finish
				root.add(code, p)
			}
		}
	}
	return root
}

func (all topics) production(k kind, r rule) (code string, p *production) {
	words := strings.Fields(r[0])
	p = &production{kind: k, full: r[1], short: cmp.Or(r[2], r[1]), operands: len(words)}
	for i, word := range words {
		if word[0] == '\'' {
			code, p.operands = strings.Trim(word, "'"), i
		} else {
			p.symbols = append(p.symbols, all.quantified(word))
		}
	}
	return code, p
}

func (all topics) quantified(word string) symbol {
	s := all.symbol(strings.TrimRight(word, "?*"))
	switch word[len(word)-1] {
	case '?':
		return s
	case '*':
		return func(p *parser) *node { return p.list(", ", p.popAll(s)...) }
	}
	return func(p *parser) *node { return need(s(p)) }
}

func (all topics) symbol(name string) symbol {
	for _, t := range all {
		if s, ok := t.symbols[name]; ok {
			return s
		}
		if ph, ok := t.phrases[name]; ok {
			_, production := all.production(ph.kind, ph.rule)
			return func(p *parser) *node { return p.reduce(production) }
		}
		if l, ok := t.lists[name]; ok {
			item := all.symbol(l.item)
			return func(p *parser) *node { return p.list(l.separator, p.popList(item)...) }
		}
	}
	panic("swift: no symbol " + name)
}
