package swift

const (
	entity   = anEntity | aContext
	declared = entity | aDeclaration
)

// entities are code and storage, and the contexts that they are in. The text of a
// declaration is only its name: the printer adds the context, accessor and type.
var entities = topic{
	groups: []group{
		{kind: declared | aScope, rules: []rule{
			{"context decl-name labels? generic-function 'F'", "$1"},
			{"context labels? type file-discriminator? 'fc'", "{$3.}init", "init"},
			{"context 'fd'", "deinit"},
			{"context 'fE'", "__ivar_destroyer"},
			{"context 'fe'", "__ivar_initializer"},
		}},
		{kind: declared | aScope, finish: inClass("__allocating_init"), rules: []rule{
			{"context labels? type file-discriminator? 'fC'", "init"},
		}},
		{kind: declared | aScope, finish: inClass("__deallocating_deinit"), rules: []rule{{"context 'fD'", "deinit"}}},
		{kind: declared | aScope, finish: inClass("__isolated_deallocating_deinit"), rules: []rule{{"context 'fZ'", "deinit"}}},
		{kind: declared | aVariable, rules: []rule{{"context decl-name labels? type 'v' ACCESSOR", "$1"}}},
		{kind: declared, rules: []rule{
			{"context labels? type file-discriminator? 'i' ACCESSOR", "subscript$3", "subscript"},
			{"context decl-name labels? type 'fm'", "$1"}, // macro
			{"context decl-name unshown-type 'fp'", "$1"}, // generic parameter
		}},
		{kind: declared | aClosure, rules: []rule{
			{"context type 'fU' ORDINAL", "closure #$2"},
			{"context type 'fu' ORDINAL", "implicit closure #$2"},
		}},
		{kind: entity, rules: []rule{
			{"entity 'Z'", "static $0"},
			{"context 'fA' INDEX", "default argument $1 of $0"},
			{"context 'fi'", "variable initialization expression of $0"},
			{"context 'fP'", "property wrapper backing initializer of $0"},
			{"context 'fF'", "property wrapped field init accessor of $0"},
			{"context 'fW'", "property wrapper init from projected value of $0"},
		}},
		{kind: aContext, rules: []rule{{"nominal module signature? 'E'", "(extension in $1):$0$2", "$0$2"}}},
		{kind: aContext | aScope, rules: []rule{
			{"context identifier type-list 'XZ'", "$0.(unknown context at $1){<$2>}", "$0"},
		}},
	},
	phrases: map[string]phrase{"unshown-type": {rule: rule{"type"}}},
	symbols: map[string]symbol{
		"entity":  operand(anEntity),
		"context": (*parser).context,
		"ACCESSOR": oneOf(anAccessor, spellings{
			"p": "", // the storage itself
			"g": "getter", "G": "getter", "s": "setter", "i": "init", "w": "willset", "W": "didset",
			"r": "read", "M": "modify", "y": "read2", "x": "modify2", "b": "borrow", "z": "mutate",
			"m":  "materializeForSet",
			"lu": "unsafeAddressor", "au": "unsafeMutableAddressor",
			"lO": "owningAddressor", "aO": "owningMutableAddressor",
			"lo": "nativeOwningAddressor", "ao": "nativeOwningMutableAddressor",
			"lp": "nativePinningAddressor", "ap": "nativePinningMutableAddressor",
		}),
	},
}

// macros are the code that a macro expands to. Their names also serve as file names.
var macros = topic{
	groups: []group{
		{kind: entity, rules: []rule{
			{"context file-discriminator? identifier 'fMf' ORDINAL", "freestanding macro expansion #$3 of $2$1 in $0", "freestanding macro expansion #$3 of $2 in $0"},
			{"context decl-name? identifier 'fM' MACRO-ROLE ORDINAL", "$3 macro @$2 expansion #$4{ of $1} in $0"},
			{"context identifier 'fMu' ORDINAL", "unique name #$2 of $1 in $0"},
			{"module identifier 'fMX' INDEX INDEX", "module $0 file $1 line $2 column $3"},
		}},
	},
	symbols: map[string]symbol{
		"MACRO-ROLE": oneOf(0, spellings{
			"a": "accessor", "b": "body", "c": "conformance", "e": "extension",
			"m": "member", "p": "peer", "q": "preamble", "r": "memberAttribute",
		}),
	},
}

func (p *parser) context() *node {
	if module := p.module(); module != nil {
		return module
	}
	return p.pop(aContext)
}

// inClass renames a member of a class, which has a second one that leaves the memory alone.
func inClass(name string) func(*parser, *node) *node {
	return func(_ *parser, n *node) *node {
		if n.parts[0].is(aClass) {
			n.text = name
		}
		return n
	}
}
