package dwarfidx

import (
	"cmp"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// A unit is a compilation unit with its lazily built tables.
type unit struct {
	object *object
	offset uint64

	own   once.Cell[openUnit]
	split once.Cell[*openUnit]
	lines once.Cell[*lineTable]
	// Functions as found by jumping over types and bodies, and by a full walk.
	shallow, deep once.Cell[functionTable]
}

// An openUnit is a unit that is ready for its entries to be read.
type openUnit struct {
	header
	abbrevs *abbrevTable
}

// readUnit reads through the window for entries, which are mostly wanted next.
func (o *object) readUnit(s *scratch, t *openUnit, offset uint64) error {
	return o.readHeader(s, &s.entries, &t.header, offset, func(key abbrevKey, _ uint64) (table *abbrevTable, err error) {
		t.abbrevs, err = o.abbrevTable(s, key)
		return t.abbrevs, err
	})
}

// open returns the unit as it stands in its own file.
func (u *unit) open(w *work) (*openUnit, error) {
	return u.own.GetContext(w.ctx, func(t *openUnit) error {
		s := w.scratch()
		s.owed += unitWork
		err := u.object.readUnit(s, t, u.offset)
		if err == nil || symbolize.IsPermanent(err) {
			u.object.index.memory.Add(meter.Of[openUnit]())
		}
		return err
	})
}

// openFull returns the unit that has the unit's functions: that of its split
// file if there is one.
func (u *unit) openFull(w *work) (*openUnit, error) {
	own, err := u.open(w)
	if err != nil || own.splitName.class == classNone {
		return own, err
	}
	t, err := u.split.GetContext(w.ctx, func(t **openUnit) (err error) {
		*t, err = own.openSplit(w.scratch())
		return err
	})
	if err != nil {
		return nil, err
	}
	return *t, nil
}

// Unit types.
const (
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// A header is what a unit's header and root entry say: all that is needed to
// make sense of its other entries.
type header struct {
	*object
	format
	offset, end  uint64
	abbrevOffset uint64
	children     uint64 // the offset of the entry after the root
	isType       bool
	partial      bool

	code               codeRef
	compDir, splitName value
	stmtList, producer value
	splitID            uint64
	language           language

	baseAddress    uint64
	addrBase       uint64
	strOffsetsBase uint64
	rangeListsBase uint64
	rangesBase     uint64 // applies to the split unit only
	split          bool
}

// readHeader reads the unit at offset as far as its root entry, with the
// abbreviations that abbrevs gives for the root's code.
func (o *object) readHeader(s *scratch, w *section.Window, h *header, offset uint64, abbrevs func(key abbrevKey, code uint64) (*abbrevTable, error)) error {
	e, err := o.readLength(w, o.info, offset, readAhead)
	if err != nil {
		return err
	}
	*h = header{object: o, offset: offset, end: e.end, format: format{offsetSize: e.offsetSize}}
	var version uint16
	var root, code uint64
	err = w.Parse(o.info, e.start, e.end, readAhead, func(data []byte) bool {
		c := o.cursor(data)
		version = c.U16()
		if version < 5 {
			h.abbrevOffset, h.addrSize = c.Uint(int(h.offsetSize)), c.U8()
		} else {
			kind := c.U8()
			h.addrSize, h.abbrevOffset = c.U8(), c.Uint(int(h.offsetSize))
			h.isType = kind == unitType || kind == unitSplitType
			if kind == unitSkeleton || kind == unitSplitCompile {
				h.splitID = c.U64()
			}
			if kind == unitSplitCompile { // its tables start right after their headers
				lengthSize := 2*uint64(h.offsetSize) - 4
				h.strOffsetsBase, h.rangeListsBase = lengthSize+4, lengthSize+8
			}
		}
		root = e.start + uint64(c.Pos)
		if root < e.end { // Xcode 8 writes units without an entry
			code = c.ULEB()
		}
		return !c.Short()
	})
	switch {
	case err != nil:
		return err
	case version < 2 || version > 5:
		return unknownVersion(o.info, offset, uint64(version))
	case h.addrSize < 1 || h.addrSize > 8:
		return o.info.Damage(offset, "an address size of %d bytes", h.addrSize)
	}
	h.version, h.children = uint8(version), h.end
	if h.isType || code == 0 {
		return nil
	}
	table, err := abbrevs(abbrevKey{offset: h.abbrevOffset, format: h.format}, code)
	if err != nil {
		return err
	}
	var ent entry
	if h.children, err = h.readEntry(s, w, table, root, &ent); err != nil {
		return err
	}
	return h.takeRoot(s, &ent)
}

func (h *header) takeRoot(s *scratch, e *entry) error {
	h.code, h.partial, h.producer = e.codeRef(), e.partial, e.get(attrProducer)
	h.compDir, h.splitName, h.stmtList = e.get(attrCompDir), e.get(attrSplitName), e.get(attrStmtList)
	h.addrBase, h.rangesBase = e.constant(attrAddrBase), e.constant(attrGNURangesBase)
	h.strOffsetsBase = cmp.Or(h.strOffsetsBase, e.constant(attrStrOffsetsBase))
	h.rangeListsBase = cmp.Or(h.rangeListsBase, e.constant(attrRangeListsBase))
	h.splitID |= e.constant(attrSplitID)
	h.language = language(e.constant(attrLanguage))
	if h.code.low.class == classNone {
		return nil
	}
	var err error
	if h.baseAddress, err = h.address(s, h.code.low); err != nil {
		h.baseAddress = h.maxAddress() // so that nothing counts from 0 in its place
	}
	return h.index.tolerate(err)
}

func (h *header) reader(abbrevs *abbrevTable, data []byte, offset uint64) entryReader {
	return entryReader{
		valueReader: valueReader{Cursor: h.cursor(data), format: h.format, base: offset},
		abbrevs:     abbrevs,
		unit:        h.offset,
	}
}

// readEntry reads the entry at offset, and returns where the next one starts.
func (h *header) readEntry(s *scratch, w *section.Window, abbrevs *abbrevTable, offset uint64, e *entry) (next uint64, err error) {
	if err := h.index.spend(s, 0, h.info, offset); err != nil {
		return 0, err
	}
	var r entryReader
	var found bool
	var cost int
	err = w.Parse(h.info, offset, h.end, 256, func(data []byte) bool {
		r = h.reader(abbrevs, data, offset)
		found = r.next(e)
		if r.malformed == "" {
			cost = r.Pos
		} else {
			cost = r.rejectedAt
		}
		return !r.Short() || r.malformed != ""
	})
	switch err := cmp.Or(err, h.index.spend(s, recordCost(cost), h.info, offset)); {
	case err != nil:
		return 0, err
	case r.Short():
		return 0, r.fault(h.info, offset)
	case !found:
		return 0, h.info.Damage(offset, "a reference points at no entry")
	}
	return r.offset(), nil
}

// address follows an index into .debug_addr, which is never in a split file.
func (h *header) address(s *scratch, v value) (uint64, error) {
	index, offset := v.n, uint64(0)
	if v.class == classAddressOffset {
		index, offset = v.n>>32, uint64(uint32(v.n))
	} else if v.class != classAddressIndex {
		return v.n, nil
	}
	addr, err := h.index.main.addr.UintContext(s.ctx, h.addrBase+index*uint64(h.addrSize), int(h.addrSize), h.index.bigEndian)
	return addr + offset, err
}

// text returns the string that v stands for, or "" if it is no string.
func (h *header) text(s *scratch, v value) (text string, err error) {
	if v.class < classInlineString {
		return "", nil
	}
	if err := h.index.spend(s, 0, h.info, h.offset); err != nil {
		return "", err
	}
	var cost int
	if v.class == classInlineString {
		err = h.window(s, v.n).Parse(h.info, v.n, h.end, 256, func(data []byte) bool {
			c := h.cursor(data)
			text, cost = string(c.CString()), c.Pos
			return !c.Short()
		})
		h.index.memory.Add(len(text))
	} else {
		text, err = h.sharedText(s, v)
		cost = len(text) / 64 // it is only searched for its end, not copied
	}
	if err := cmp.Or(err, h.index.spend(s, recordCost(cost), h.info, h.offset)); err != nil {
		return "", err
	}
	return text, nil
}

func (h *header) sharedText(s *scratch, v value) (string, error) {
	switch v.class {
	case classLineString:
		return h.lineStr.StringContext(s.ctx, v.n)
	case classString, classStringIndex:
		offset, err := h.stringOffset(s, v)
		if err != nil {
			return "", err
		}
		return h.str.StringContext(s.ctx, offset)
	case classSupplementString:
		o, err := h.index.supplement(s.ctx)
		if err != nil {
			return "", err
		}
		return o.str.StringContext(s.ctx, v.n)
	}
	return "", nil
}

// stringOffset follows an index into .debug_str_offsets.
func (h *header) stringOffset(s *scratch, v value) (uint64, error) {
	if v.class != classStringIndex {
		return v.n, nil
	}
	return h.strOffsets.UintContext(s.ctx, h.strOffsetsBase+v.n*uint64(h.offsetSize), int(h.offsetSize), h.index.bigEndian)
}

// window returns the window to read a lone entry through. The one for runs of
// entries may have it, but should not lose the unit that it holds.
func (h *header) window(s *scratch, offset uint64) *section.Window {
	if held := s.entries.Held(h.info, offset); held != nil && uint64(len(held)) >= min(h.end-offset, readAhead) {
		return &s.entries
	}
	if s.stray.Held(h.info, offset) == nil {
		s.strayReads++
	}
	return &s.stray
}
