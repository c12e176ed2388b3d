package dwarfidx

import (
	"encoding/binary"

	"github.com/symkit/symkit/internal/section"
)

// A kind groups the tags that we treat alike.
type kind uint8

const (
	kindOther kind = iota
	kindUnit
	kindScope // a namespace or block: its children matter, and it does not
	kindFunction
	kindInlined
	// These are told apart only for a [scopeTable].
	kindNamespace
	kindType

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

// scopeKindOf is kindOf for a [scopeTable].
func scopeKindOf(tag uint64) kind {
	switch tag {
	case 0x1e, 0x39: // module, namespace
		return kindNamespace
	case 0x02, 0x04, 0x13, 0x17, 0x38: // class, enumeration, structure, union, interface
		return kindType
	}
	return kindOf(tag)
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
	attrSignature // of a type that a type unit describes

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
	kindNamespace: {0x03: attrName, 0x54: attrOrigin}, // extension
	kindType:      {0x03: attrName, 0x47: attrOrigin, 0x69: attrSignature},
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

// An entry is the used attributes of a debugging information entry.
type entry struct {
	*abbrev
	// Only the values that abbrev has are current.
	values [32]value
}

func (e *entry) get(at attr) value {
	if !e.has(at) {
		return value{}
	}
	return e.values[at%32]
}

// constant returns a number, or 0 if it is absent or of another class.
func (e *entry) constant(at attr) uint64 {
	if v := e.get(at); v.class == classConstant {
		return v.n
	}
	return 0
}

func (e *entry) hasCode() bool { return e.has(attrLowPC) || e.has(attrRanges) }

// An entryReader reads the entries of one unit.
type entryReader struct {
	valueReader
	abbrevs *abbrevTable
	unit    uint64 // the offset that references within the unit count from
	beyond  uint64 // how far the unit goes on after Data, for jumps
	jumped  bool   // over the children of any entry
}

// next reads an entry into e. It returns false for the null entry that ends
// a list of children, and when the reader has become short.
func (r *entryReader) next(e *entry) bool {
	code := uint64(r.U8())
	if code >= 0x80 {
		code = code&0x7f | r.ULEB()<<7
	}
	if code == 0 {
		return false
	}
	a := r.abbrevs.find(code)
	if a == nil {
		r.reject("an entry has an unknown abbreviation code")
		return false
	}
	e.abbrev = a
	data, pos := r.Data, r.Pos
	for _, st := range r.abbrevs.steps[a.first:][:a.count] {
		pos += int(st.skip)
		v := &e.values[st.attr%32]
		// Small fixed sizes are nearly all that is left after compiling.
		if st.enc <= 8 && pos <= len(data)-8 && !r.BigEndian {
			v.n, v.class = binary.LittleEndian.Uint64(data[pos:])&lowBytes[st.enc], st.class
			pos += int(st.enc)
		} else if st.enc == asImplicit {
			v.n, v.class = uint64(st.implicit), st.class
		} else {
			r.Pos = pos
			*v = r.value(st.enc, st.class)
			pos = r.Pos
		}
	}
	r.Pos = pos + int(a.tail)
	return !r.Short()
}

// skipPlain steps over plain entries, which are most: types, declarations,
// parameters and variables. It reports whether anything is left to read.
func (r *entryReader) skipPlain(withChildren bool) bool {
	data, pos, abbrevs := r.Data, r.Pos, r.abbrevs.abbrevs
	for len(r.abbrevs.codes) == 0 && uint(pos+1) < uint(len(data)) {
		long := uint(data[pos] >> 7)
		code := uint(data[pos]&0x7f) | uint(data[pos+1])<<7&-long
		if code-1 >= uint(min(len(abbrevs), 1<<14-1)) || !abbrevs[code-1].plain {
			break
		}
		a := &abbrevs[code-1]
		end := pos + 1 + int(long) + int(a.plainSize)
		if end > len(data) {
			break
		}
		if a.children {
			to := r.unit + uint64(binary.LittleEndian.Uint32(data[end-4:])) - r.base
			if !withChildren || r.BigEndian || to <= uint64(end) || to > uint64(len(data)) {
				break
			}
			end, r.jumped = int(to), true
		}
		pos = end
	}
	r.Pos = pos
	return pos < len(data)
}

var lowBytes = [9]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// jump steps over the children of e by its DW_AT_sibling, if that is usable
// and they take more than least bytes.
func (r *entryReader) jump(e *entry, least uint64) bool {
	if !e.has(attrSibling) {
		return false
	}
	to := r.unit + e.values[attrSibling].n - r.base
	if to <= uint64(r.Pos)+least || to > uint64(len(r.Data))+r.beyond {
		return false
	}
	r.Pos, r.jumped = int(to), true
	return true
}

// fault says why the reader is short, for the entry at offset.
func (r *entryReader) fault(in *section.Section, offset uint64) error {
	return r.failure(in, offset, "an entry runs past the end of its unit or function")
}
