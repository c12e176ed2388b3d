package swift

import "slices"

// globals are the data and helpers that the runtime has for types and conformances.
var globals = topic{
	groups: []group{{kind: aGlobal, rules: []rule{
		{"labels? type 'D'", "$1"}, // for the debugger

		// Metadata.
		{"type 'N'", "type metadata for $0"},
		{"type 'Mf'", "full type metadata for $0"},
		{"type 'Ma'", "type metadata accessor for $0"},
		{"type 'MP'", "generic type metadata pattern for $0"},
		{"type 'ML'", "lazy cache variable for type metadata for $0"},
		{"type 'MD'", "demangling cache variable for type metadata for $0"},
		{"type 'Md'", "demangling cache variable for type metadata for $0"},
		{"type 'MR'", "mangled name reference for type metadata for $0"},
		{"type 'Mr'", "type metadata completion function for $0"},
		{"type 'Mi'", "type metadata instantiation function for $0"},
		{"type 'MI'", "type metadata instantiation cache for $0"},
		{"type 'Ml'", "type metadata singleton initialization cache for $0"},
		{"global 'MK'", "metadata instantiation cache for $0"},
		{"type 'Mb'", "canonical specialized generic type metadata accessor for $0"},
		{"global 'Mz'", "flag for loading of canonical specialized generic type metadata for $0"},
		{"global 'MN'", "noncanonical specialized generic type metadata for $0"},
		{"global 'MJ'", "cache variable for noncanonical specialized generic type metadata for $0"},
		{"global 'Mq'", "uniquable $0"},
		{"type 'Xg'", "existential shape for any $0"},
		{"signature type 'XG'", "existential shape for {$0 }any $1"},

		// Classes.
		{"type 'Mm'", "metaclass for $0"},
		{"type 'MM'", "specialized generic metaclass for $0"},
		{"type 'Mo'", "class metadata base offset for $0"},
		{"type 'Mu'", "method lookup function for $0"},
		{"type 'MU'", "ObjC metadata update function for $0"},
		{"type 'Ms'", "ObjC resilient class stub for $0"},
		{"type 'Mt'", "full ObjC resilient class stub for $0"},

		// Descriptors.
		{"type 'Mn'", "nominal type descriptor for $0"},
		{"protocol 'Mp'", "protocol descriptor for $0"},
		{"protocol 'MS'", "protocol self-conformance descriptor for $0"},
		{"conformance 'Mc'", "protocol conformance descriptor for $0"},
		{"entity 'MV'", "property descriptor for $0"},
		{"global 'Tq'", "method descriptor for $0"},
		{"module 'MXM'", "module descriptor $0"},
		{"context 'MXE'", "extension descriptor $0"},
		{"context 'MXX'", "anonymous descriptor $0"},
		{"context identifier 'MXY'", "anonymous descriptor $0"},
		{"type member-list 'MXA'", "generic parameter reference for $0.$1"},
		{"opaque-decl 'MQ'", "opaque type descriptor for $0"},
		{"opaque-decl 'Mg'", "opaque type descriptor accessor for $0"},
		{"opaque-decl 'Mh'", "opaque type descriptor accessor impl for $0"},
		{"opaque-decl 'Mj'", "opaque type descriptor accessor key for $0"},
		{"opaque-decl 'Mk'", "opaque type descriptor accessor var for $0"},
		{"type 'MF'", "reflection metadata field descriptor $0"},
		{"type 'MB'", "reflection metadata builtin descriptor $0"},
		{"type 'MC'", "reflection metadata superclass descriptor $0"},
		{"conformance 'MA'", "reflection metadata associated type descriptor $0"},
		{"type 'Hn'", "nominal type descriptor runtime record for $0"},
		{"protocol 'Hr'", "protocol descriptor runtime record for $0"},
		{"conformance 'Hc'", "protocol conformance descriptor runtime record for $0"},
		{"opaque-decl 'Ho'", "opaque type descriptor runtime record for $0"},
		{"global 'HF'", "accessible function runtime record for $0"},

		// The requirements of protocols.
		{"protocol 'TL'", "protocol requirements base descriptor for $0"},
		{"member 'Tl'", "associated type descriptor for $0"},
		{"member 'TM'", "default associated type metadata accessor for $0"},
		{"type protocol 'Tb'", "base conformance descriptor for $0: $1"},
		{"type subject protocol 'Tn'", "associated conformance descriptor for $0.$1: $2"},
		{"type subject protocol 'TN'", "default associated conformance accessor for $0.$1: $2"},

		// Witness tables.
		{"conformance 'WP'", "protocol witness table for $0"},
		{"conformance 'Wp'", "protocol witness table pattern for $0"},
		{"conformance 'Wa'", "protocol witness table accessor for $0"},
		{"conformance 'WG'", "generic protocol witness table for $0"},
		{"conformance 'WI'", "instantiation function for generic protocol witness table for $0"},
		{"conformance 'Wr'", "resilient protocol witness table for $0"},
		{"protocol 'WS'", "protocol self-conformance witness table for $0"},
		{"type conformance 'Wl'", "lazy protocol witness table accessor for type $0 and conformance $1"},
		{"type conformance 'WL'", "lazy protocol witness table cache variable for type $0 and conformance $1"},
		{"conformance protocol 'Wb'", "base witness table accessor for $1 in $0"},
		{"conformance identifier 'Wt'", "associated type metadata accessor for $1 in $0"},
		{"conformance subject protocol 'WT'", "associated type witness table accessor for $1 : $2 in $0"},

		// Values and their storage.
		{"type 'WV'", "value witness table for $0"},
		{"type 'w' VALUE-WITNESS", "$1 value witness for $0", "$1 for $0"},
		{"entity 'Wvd'", "direct field offset for $0"},
		{"entity 'Wvi'", "indirect field offset for $0"},
		{"entity 'WC'", "enum case for $0"},
		{"context variables 'WZ'", "one-time initialization function for $1"},
		{"context variables 'Wz'", "one-time initialization token for $1"},

		// Code that was moved out of line, to be shared.
		{"type signature? 'WOy'", "outlined copy of $0$1"},
		{"type signature? 'WOe'", "outlined consume of $0$1"},
		{"type signature? 'WO' OUTLINED", "outlined $2 of $0"},
		{"type signature? 'WOi' INDEX", "outlined enum tag store of $0"},
		{"type signature? 'WOj' INDEX", "outlined enum project data for load of $0"},
	}}},
	symbols: map[string]symbol{
		"global":    operand(aGlobal | anEntity | aType),
		"subject":   (*parser).subject,
		"variables": (*parser).variables,
		"VALUE-WITNESS": oneOf(0, spellings{
			"al": "allocateBuffer", "de": "deallocateBuffer", "pr": "projectBuffer",
			"ca": "assignWithCopy", "ta": "assignWithTake",
			"xx": "destroy", "XX": "destroyBuffer", "Xx": "destroyArray",
			"cp": "initializeWithCopy", "Cp": "initializeBufferWithCopy", "CP": "initializeBufferWithCopyOfBuffer",
			"tk": "initializeWithTake", "Tk": "initializeBufferWithTake", "TK": "initializeBufferWithTakeOfBuffer",
			"Cc": "initializeArrayWithCopy", "Tt": "initializeArrayWithTakeFrontToBack", "tT": "initializeArrayWithTakeBackToFront",
			"xg": "getExtraInhabitantIndex", "xs": "storeExtraInhabitant",
			"ug": "getEnumTag", "up": "destructiveProjectEnumData", "ui": "destructiveInjectEnumTag",
			"et": "getEnumTagSinglePayload", "st": "storeEnumTagSinglePayload",
		}),
		// A capital does the same without a value witness.
		"OUTLINED": oneOf(0, spellings{
			"r": "retain", "s": "release", "g": "enum get tag",
			"b": "init with take", "B": "init with take",
			"c": "init with copy", "C": "init with copy",
			"d": "assign with take", "D": "assign with take",
			"f": "assign with copy", "F": "assign with copy",
			"h": "destroy", "H": "destroy",
		}),
	},
}

// subject takes what a protocol requires a conformance of: itself, or an associated type.
func (p *parser) subject() *node {
	if self := p.pop(aGenericParam); self != nil {
		return self
	}
	return p.members()
}

// variables takes "(decl-name '_')+": those that one pattern declares.
func (p *parser) variables() *node {
	var all []*node
	for p.pop(aSeparator) != nil {
		all = append(all, need(p.pop(aName)))
	}
	slices.Reverse(all)
	switch len(all) {
	case 0:
		return nil
	case 1:
		return all[0]
	}
	return p.node(0, "($0)", p.list(", ", all...))
}
