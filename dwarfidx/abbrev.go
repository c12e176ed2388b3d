package dwarfidx

import (
	"cmp"
	"math"
	"slices"

	"github.com/symkit/symkit/internal/cursor"
)

// A kind groups the tags that we treat alike.
type kind uint8

const (
	kindOther kind = iota
	kindUnit
	kindNamespace
	kindFunction
	kindInlined
	kindBlock
)

func kindOf(tag uint64) kind {
	switch tag {
	case 0x11, 0x3c, 0x4a: // compile_unit, partial_unit, skeleton_unit
		return kindUnit
	case 0x1e, 0x39: // module, namespace
		return kindNamespace
	case 0x2e: // subprogram
		return kindFunction
	case 0x1d: // inlined_subroutine
		return kindInlined
	case 0x0b, 0x22, 0x25, 0x32: // lexical_block, with_stmt, catch_block, try_block
		return kindBlock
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
	attrOrigin // abstract_origin or specification: where the description goes on
	attrInline
	attrFile // of the declaration, or for an inlined entry of the call
	attrLine
	attrColumn

	attrLanguage
	attrStmtList
	attrCompDir
	attrStrOffsetsBase
	attrAddrBase
	attrRangeListsBase
	attrGNURangesBase
	attrSplitName
	attrSplitID

	attrCount
)

// attrOf says which attributes are worth reading for each kind of entry.
func attrOf(k kind, name uint64) attr {
	if k == kindOther || k == kindNamespace || k == kindBlock {
		return attrUnused
	}
	switch name {
	case 0x11:
		return attrLowPC
	case 0x12:
		return attrHighPC
	case 0x55:
		return attrRanges
	case 0x31, 0x47:
		return attrOrigin
	}
	var known *[256]attr
	switch {
	case k == kindInlined:
		known = &inlinedAttrs
	case k == kindFunction && name == 0x2007: // MIPS_linkage_name
		return attrLinkageName
	case k == kindFunction:
		known = &functionAttrs
	case name >= 0x2130 && name <= 0x2133: // split DWARF before version 5
		return [...]attr{attrSplitName, attrSplitID, attrGNURangesBase, attrAddrBase}[name-0x2130]
	default:
		known = &unitAttrs
	}
	return known[min(name, 255)]
}

var (
	inlinedAttrs  = [256]attr{0x57: attrColumn, 0x58: attrFile, 0x59: attrLine}
	functionAttrs = [256]attr{0x03: attrName, 0x20: attrInline, 0x3a: attrFile, 0x3b: attrLine, 0x6e: attrLinkageName}
	unitAttrs     = [256]attr{
		0x10: attrStmtList, 0x13: attrLanguage, 0x1b: attrCompDir, 0x72: attrStrOffsetsBase,
		0x73: attrAddrBase, 0x74: attrRangeListsBase, 0x76: attrSplitName,
	}
)

// An abbrev is an abbreviation compiled into a plan for stepping over its
// entries. Unused attributes of fixed size, which are most, cost nothing:
// their sizes are added up beforehand.
type abbrev struct {
	first    uint32 // of its steps
	attrs    uint32 // a bit for each attr that it has
	count    uint16
	tail     uint8 // bytes after the last step
	kind     kind
	children bool
}

func (a *abbrev) has(at attr) bool { return a.attrs&(1<<at) != 0 }

// A step skips some bytes and then reads one value.
type step struct {
	skip     uint8
	enc      encoding
	class    class
	attr     attr
	implicit uint32
}

// maxSteps bounds the work for an entry, which may be a single byte.
const maxSteps = 256

type abbrevTable struct {
	abbrevs []abbrev
	steps   []step
	// codes is empty in the usual case that they count up from 1.
	codes []abbrevCode
}

type abbrevCode struct {
	code  uint64
	index int
}

type abbrevKey struct {
	offset uint64
	format format
}

func (t *abbrevTable) find(code uint64) *abbrev {
	if len(t.codes) == 0 && code-1 < uint64(len(t.abbrevs)) {
		return &t.abbrevs[code-1]
	}
	return t.search(code)
}

func (t *abbrevTable) search(code uint64) *abbrev {
	i, ok := slices.BinarySearchFunc(t.codes, code, func(c abbrevCode, code uint64) int { return cmp.Compare(c.code, code) })
	if !ok {
		return nil
	}
	return &t.abbrevs[t.codes[i].index]
}

// abbrevTable returns a whole table, which units may share.
func (o *object) abbrevTable(s *scratch, key abbrevKey) (*abbrevTable, error) {
	o.mu.Lock()
	t := o.abbrevs[key]
	o.mu.Unlock()
	if t != nil {
		return t, nil
	}
	if err := o.compileAbbrevs(s, key, 0); err != nil {
		return nil, err
	}
	t = &abbrevTable{abbrevs: slices.Clone(s.compiled.abbrevs), steps: slices.Clone(s.compiled.steps)}
	t.codes = append(t.codes, s.compiled.codes...)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.abbrevs == nil {
		o.abbrevs = make(map[abbrevKey]*abbrevTable)
	}
	o.abbrevs[key] = t
	return t, nil
}

// rootAbbrevs returns enough of a table to read an entry with the given code,
// valid until the next use of s.
func (o *object) rootAbbrevs(s *scratch, key abbrevKey, code uint64) (*abbrevTable, error) {
	// Go and dwz give many units one table, which must not be read for each.
	if shared := key == s.rootKey; shared {
		return o.abbrevTable(s, key)
	}
	s.rootKey = key
	return &s.compiled, o.compileAbbrevs(s, key, code)
}

// compileAbbrevs fills s.compiled, stopping after the code until unless that is 0.
func (o *object) compileAbbrevs(s *scratch, key abbrevKey, until uint64) error {
	used := 0
	err := s.abbrevs.Parse(o.abbrev, key.offset, o.abbrev.Size, readAhead, func(data []byte) bool {
		c := cursor.Cursor{Data: data}
		s.compiled.compile(&c, key.format, until)
		used += c.Pos
		// A table that ends with the section needs no terminator.
		return !c.Short() || key.offset+uint64(len(data)) == o.abbrev.Size
	})
	if err == nil && !o.index.spend(used) {
		return o.abbrev.Damage(key.offset, overBudget)
	}
	return err
}

func (t *abbrevTable) compile(c *cursor.Cursor, f format, until uint64) {
	t.abbrevs, t.steps, t.codes = t.abbrevs[:0], t.steps[:0], t.codes[:0]
	counting := true
	for code := c.ULEB(); code != 0; code = c.ULEB() {
		a := t.compileOne(c, f)
		if c.Short() {
			break
		}
		t.codes = append(t.codes, abbrevCode{code: code, index: len(t.abbrevs)})
		t.abbrevs = append(t.abbrevs, a)
		counting = counting && code == uint64(len(t.abbrevs))
		if code == until {
			break
		}
	}
	if counting {
		t.codes = t.codes[:0]
	}
	slices.SortStableFunc(t.codes, func(a, b abbrevCode) int { return cmp.Compare(a.code, b.code) })
}

func (t *abbrevTable) compileOne(c *cursor.Cursor, f format) abbrev {
	a := abbrev{first: uint32(len(t.steps)), kind: kindOf(c.ULEB()), children: c.U8() != 0}
	for {
		name, form := c.ULEB(), c.ULEB()
		if name == 0 && form == 0 {
			break
		}
		st := step{skip: a.tail, attr: attrOf(a.kind, name)}
		st.enc, st.class = f.decode(form)
		if form == formImplicitConst {
			st.implicit = uint32(c.SLEB())
		}
		if name == 0x01 && a.children && st.class == classUnitRef {
			st.attr = attrSibling
		}
		switch unused := st.attr == attrUnused; {
		case unused && st.enc == asImplicit:
		case unused && st.enc <= maxFixed && a.tail <= math.MaxUint8-uint8(maxFixed):
			a.tail += uint8(st.enc)
		case a.count == maxSteps:
			t.steps[a.first].enc = asUnknown
		default:
			t.steps = append(t.steps, st)
			a.attrs |= 1 << st.attr
			a.count, a.tail = a.count+1, 0
		}
	}
	return a
}
