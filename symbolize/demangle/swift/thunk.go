package swift

// thunks are functions that the compiler puts before, between or in the place of others.
var thunks = topic{
	groups: []group{{kind: aGlobal, rules: []rule{
		// Dispatch.
		{"global 'Tj'", "dispatch thunk of $0"},
		{"global 'TD'", "dynamic $0"},
		{"global 'Td'", "super $0"},
		{"global 'Tc'", "curry thunk of $0"},
		{"entity entity 'TV'", "vtable thunk for $1 dispatching to $0"},
		{"conformance global 'TW'", "protocol witness for $1 in conformance $0"},
		{"global 'TS'", "protocol self-conformance witness for $0"},
		{"global 'Twd'", "default override of $0"},
		{"global 'TI'", "dynamically replaceable thunk for $0", "$0"},
		{"global 'Tx'", "dynamically replaceable key for $0", "$0"},
		{"global 'TX'", "dynamically replaceable variable for $0", "$0"},

		// Objective-C.
		{"global 'To'", "@objc $0"},
		{"global 'TO'", "@nonobjc $0"},
		{"global 'Te' BRIDGING", "outlined bridged method ($1) of $0"},
		{"type type signature? 'Tz' ERROR-FLAG?", "@objc completion handler block implementation for {$2 }$0 with result type $1{ $3}"},
		{"type type signature? 'TZ' ERROR-FLAG?", "checked @objc completion handler block implementation for {$2 }$0 with result type $1{ $3}"},

		// Closures.
		{"global? 'TA'", "partial apply forwarder{ for $0}", "partial apply{ for $0}"},
		{"global? 'Ta'", "partial apply ObjC forwarder{ for $0}", "partial apply{ for $0}"},
		{"type type signature? 'TR'", "reabstraction thunk helper {$2 }from $0 to $1", "thunk for $0"},
		{"type type signature? 'Tr'", "reabstraction thunk {$2 }from $0 to $1", "thunk for $0"},
		{"type type type signature? 'Ty'", "reabstraction thunk {$3 }from $0 to $1 self $2", "thunk for $0"},
		{"global 'TTI'", "identity thunk of $0"},
		{"global type 'TU'", "$0 with global actor constraint $1"},

		// Concurrency and coroutines.
		{"global 'TQ' INDEX", "($1) await resume partial function for $0", "$0"},
		{"global 'TY' INDEX", "($1) suspend resume partial function for $0", "$0"},
		{"global 'Tu'", "async function pointer to $0"},
		{"global 'Twc'", "coro function pointer to $0"},
		{"type 'TC'", "coroutine continuation prototype for $0"},
		{"global 'TE'", "distributed thunk $0", "$0"},
		{"global 'TF'", "distributed accessor for $0", "$0"},

		// Key paths.
		{"entity signature? key-path-types 'TK' SERIALIZED?", "key path getter for $0 : $1$2{, $3}"},
		{"entity signature? key-path-types 'Tk' SERIALIZED?", "key path setter for $0 : $1$2{, $3}"},
		{"entity signature? key-path-types 'Tkmu' SERIALIZED?", "key path unapplied method $0 : $1$2{, $3}"},
		{"entity signature? key-path-types 'TkMA' SERIALIZED?", "key path applied method $0 : $1$2{, $3}"},
		{"index-types signature? 'TH' SERIALIZED?", "key path index equality operator for $1($0){, $2}"},
		{"index-types signature? 'Th' SERIALIZED?", "key path index hash operator for $1($0){, $2}"},

		// Availability.
		{"global 'Twb'", "back deployment thunk for $0", "$0"},
		{"global 'TwB'", "back deployment fallback for $0"},
		{"global 'TwS'", "#_hasSymbol query for $0"},

		// What the optimizer merges or moves out.
		{"global 'Tm'", "merged $0", "$0"},
		{"global 'Tv' INDEX OUTLINED-DATA", "outlined $2 #$1 of $0"},
	}}},
	symbols: map[string]symbol{
		"key-path-types": func(p *parser) *node { return p.someTypes("") }, // as Swift's tools have it
		"index-types":    func(p *parser) *node { return p.someTypes(", ") },
		"SERIALIZED":     serialized,
		"ERROR-FLAG":     oneOf(0, spellings{"_": "", "0_": "nonzero on error", "1_": "zero on error"}),
		"BRIDGING":       (*parser).bridging,
		"OUTLINED-DATA":  (*parser).outlinedData,
	},
}

// someTypes takes one type or more.
func (p *parser) someTypes(separator string) *node {
	all := p.popAll(operand(aType))
	require(len(all) > 0)
	return p.list(separator, all...)
}

// bridging reads a letter for the kind of call, one for each value, and '_'.
func (p *parser) bridging() *node {
	letters := p.takeWhile(isLower)
	require(letters != "" && p.accept("_"))
	return p.literal(letters)
}

func (p *parser) outlinedData() *node {
	if p.accept("r") {
		return p.literal("read-only object")
	}
	return p.literal("variable")
}
