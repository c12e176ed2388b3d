package dwarfidx

// A kind groups the tags that we treat alike.
type kind uint8

const (
	kindOther kind = iota
	kindUnit
	kindScope // a namespace or block: its children matter, and it does not
	kindFunction
	kindInlined

	kindCount
)

const tagPartialUnit = 0x3c

func kindOf(tag uint64) kind {
	switch tag {
	case 0x11, 0x4a, tagPartialUnit: // compile_unit, skeleton_unit
		return kindUnit
	case 0x2e: // subprogram
		return kindFunction
	case 0x1d: // inlined_subroutine
		return kindInlined
	case 0x0b, 0x1e, 0x22, 0x25, 0x32, 0x39: // lexical_block, module, with_stmt, catch_block, try_block, namespace
		return kindScope
	}
	return kindOther
}

// An attr is an attribute that we use, as an index into an entry.
type attr uint8

const (
	attrUnused attr = iota
	attrSibling
	attrName
	attrLinkageName
	attrLowPC
	attrHighPC
	attrRanges
	attrEntryPC
	attrOrigin // abstract_origin or specification: where the description goes on
	attrFile   // of the declaration, or for an inlined entry of the call
	attrLine
	attrColumn

	attrLanguage
	attrProducer
	attrStmtList
	attrCompDir
	attrStrOffsetsBase
	attrAddrBase
	attrRangeListsBase
	attrGNURangesBase
	attrSplitName
	attrSplitID
)

// wantedAttrs says which standard attributes are read for each kind of entry.
// An entry without attrSibling is never jumped over.
var wantedAttrs = [kindCount][0x80]attr{
	kindOther: {0x01: attrSibling},
	kindUnit: {
		0x10: attrStmtList, 0x11: attrLowPC, 0x12: attrHighPC, 0x13: attrLanguage, 0x1b: attrCompDir, 0x25: attrProducer,
		0x55: attrRanges, 0x72: attrStrOffsetsBase, 0x73: attrAddrBase, 0x74: attrRangeListsBase, 0x76: attrSplitName,
	},
	kindFunction: {
		0x01: attrSibling, 0x03: attrName, 0x11: attrLowPC, 0x12: attrHighPC, 0x31: attrOrigin,
		0x3a: attrFile, 0x3b: attrLine, 0x47: attrOrigin, 0x52: attrEntryPC, 0x55: attrRanges, 0x6e: attrLinkageName,
	},
	kindInlined: {
		0x11: attrLowPC, 0x12: attrHighPC, 0x31: attrOrigin, 0x55: attrRanges, 0x57: attrColumn, 0x58: attrFile, 0x59: attrLine,
	},
}

func attrOf(k kind, name uint64) attr {
	switch {
	case name < 0x80:
		return wantedAttrs[k][name]
	case k == kindFunction && name == 0x2007: // MIPS_linkage_name
		return attrLinkageName
	case k == kindUnit && name >= 0x2130 && name <= 0x2133: // split DWARF before version 5
		return [...]attr{attrSplitName, attrSplitID, attrGNURangesBase, attrAddrBase}[name-0x2130]
	}
	return attrUnused
}
