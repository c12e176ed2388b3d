package dwarfidx

import (
	"cmp"
	"math"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/section"
)

// A format holds the properties of a unit that sizes of attributes depend on.
type format struct {
	version, addrSize, offsetSize uint8
}

// An encoding says how a value is stored. Those up to maxFixed are its size.
type encoding uint8

const (
	maxFixed encoding = 16 + iota
	asULEB
	asSLEB
	asString
	asBlock1
	asBlock2
	asBlock4
	asBlockULEB
	asIndexAndOffset
	asImplicit // the value stands in the abbreviation
	asIndirect // the form stands before the value
	asUnknown
	asUnsupported // a vendor's, or of a later version
	asTooMany     // stands first in an abbreviation of over maxSteps
)

// A class says what a value means.
type class uint8

const (
	classNone class = iota // absent, or of no use to us
	classConstant
	classAddress
	classAddressIndex
	classAddressOffset // an index in the high half, and what to add to its address in the low
	classRangeIndex
	classUnitRef
	classInfoRef
	classSupplementRef
	// Strings come last.
	classInlineString // the offset of the text in its own section
	classString
	classStringIndex
	classLineString
	classSupplementString
)

// A value is an attribute as stored: numbers only, not yet followed anywhere.
type value struct {
	n     uint64
	class class
}

// decode explains the form with the given code.
func (f format) decode(code uint64) (encoding, class) {
	address, offset := encoding(f.addrSize), encoding(f.offsetSize)
	switch code {
	case 0x01: // addr
		return address, classAddress
	case 0x03: // block2
		return asBlock2, classNone
	case 0x04: // block4
		return asBlock4, classNone
	case 0x05: // data2
		return 2, classConstant
	case 0x06: // data4
		return 4, classConstant
	case 0x07: // data8
		return 8, classConstant
	case 0x08: // string
		return asString, classInlineString
	case 0x09, 0x18: // block, exprloc
		return asBlockULEB, classNone
	case 0x0a: // block1
		return asBlock1, classNone
	case 0x0b, 0x0c: // data1, flag
		return 1, classConstant
	case 0x0d: // sdata
		return asSLEB, classConstant
	case 0x0e: // strp
		return offset, classString
	case 0x0f: // udata
		return asULEB, classConstant
	case 0x10: // ref_addr
		if f.version == 2 {
			return address, classInfoRef
		}
		return offset, classInfoRef
	case 0x11, 0x12, 0x13, 0x14: // ref1, ref2, ref4, ref8
		return 1 << (code - 0x11), classUnitRef
	case 0x15: // ref_udata
		return asULEB, classUnitRef
	case 0x16: // indirect
		return asIndirect, classNone
	case 0x17: // sec_offset, which before version 4 was a plain constant
		return offset, classConstant
	case 0x19: // flag_present
		return 0, classNone
	case 0x1a, 0x1f02: // strx, GNU_str_index
		return asULEB, classStringIndex
	case 0x1b, 0x1f01: // addrx, GNU_addr_index
		return asULEB, classAddressIndex
	case 0x1c: // ref_sup4
		return 4, classSupplementRef
	case 0x1d, 0x1f21: // strp_sup, GNU_strp_alt
		return offset, classSupplementString
	case 0x1e: // data16
		return 16, classNone
	case 0x1f: // line_strp
		return offset, classLineString
	case 0x20: // ref_sig8
		return 8, classNone
	case formImplicitConst:
		return asImplicit, classConstant
	case 0x22: // loclistx
		return asULEB, classNone
	case 0x23: // rnglistx
		return asULEB, classRangeIndex
	case 0x24: // ref_sup8
		return 8, classSupplementRef
	case 0x25, 0x26, 0x27, 0x28: // strx1 to strx4
		return encoding(code - 0x24), classStringIndex
	case 0x29, 0x2a, 0x2b, 0x2c: // addrx1 to addrx4
		return encoding(code - 0x28), classAddressIndex
	case 0x1f20: // GNU_ref_alt
		return offset, classSupplementRef
	case 0x2001: // LLVM_addrx_offset
		return asIndexAndOffset, classAddressOffset
	}
	if code >= 0x2d && code <= 0x3f || code >= 0x1f00 && code <= 0x2fff {
		return asUnsupported, classNone
	}
	return asUnknown, classNone
}

const formImplicitConst = 0x21

// A valueReader reads values from bytes that start at base in their section.
type valueReader struct {
	cursor.Cursor
	format
	base uint64
	// malformed says why the cursor is short, if not for lack of bytes.
	malformed   string
	rejectedAt  int
	unsupported bool // malformed names a feature, and no fault
}

func (r *valueReader) offset() uint64 { return r.base + uint64(r.Pos) }

func (r *valueReader) reject(why string) {
	if !r.Short() {
		r.malformed, r.rejectedAt = why, r.Pos
		r.Fail()
	}
}

func (r *valueReader) refuse(feature string) {
	r.unsupported = r.unsupported || !r.Short()
	r.reject(feature)
}

// failure returns why the reader is short, which is cut unless it has said.
func (r *valueReader) failure(in *section.Section, offset uint64, cut string) error {
	if r.unsupported {
		return in.Unsupported(offset, "%s", r.malformed)
	}
	return in.Damage(offset, "%s", cmp.Or(r.malformed, cut))
}

func (r *valueReader) value(enc encoding, c class) value {
	v := value{class: c}
	switch enc {
	case asULEB:
		v.n = r.ULEB()
	case asSLEB:
		v.n = uint64(r.SLEB())
	case asString:
		v.n = r.offset()
		r.CString()
	case asBlock1:
		r.Skip(uint64(r.U8()))
	case asBlock2:
		r.Skip(r.Uint(2))
	case asBlock4:
		r.Skip(r.Uint(4))
	case asBlockULEB:
		r.Skip(r.ULEB())
	case asIndexAndOffset:
		v.n = min(r.ULEB(), math.MaxUint32) << 32
		v.n |= r.Uint(4)
	case asIndirect:
		for enc == asIndirect {
			enc, c = r.decode(r.ULEB())
		}
		return r.value(enc, c)
	case asImplicit, asUnknown:
		r.reject("an attribute has an unknown form")
	case asUnsupported:
		r.refuse("an attribute of a vendor's or a later form")
	case asTooMany:
		r.reject("an entry exceeds the limit of 256 attributes")
	case maxFixed:
		r.Skip(uint64(maxFixed))
	default:
		v.n = r.Uint(int(enc))
	}
	return v
}
