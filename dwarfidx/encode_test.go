package dwarfidx_test

import (
	"fmt"
	"slices"
	"strings"
)

// A style is the choices that a compiler makes for a whole file.
type style struct {
	format
	aranges, siblings bool
	split             bool
	plainRoot         bool // debug/dwarf misreads an index in a root entry
	oneStringTable    bool // for all split files, as in a package
}

// An image is a program written as DWARF, each value in a form picked at random.
type image struct {
	style
	*program
	main    *file
	split   map[string]*file
	entries map[*scope]*die
	origins map[*declaration]*die
}

// build makes a program and writes it.
func build(seed uint64, s style) *image {
	d := newDice(seed)
	start := pick[uint64](d, 0x1000, 0x401234, s.maxAddress()-0xfffff)
	m := &image{
		style: s, program: newProgram(d, start, !s.split), main: newFile(s.format),
		split: map[string]*file{}, entries: map[*scope]*die{}, origins: map[*declaration]*die{},
	}
	m.main.sharedAbbrevs, m.main.scatteredCodes = d.oneIn(3), d.oneIn(3)
	for _, s := range m.sources {
		for _, inline := range s.inlines {
			m.origins[inline] = entry(tagFunction)
		}
	}
	splitStrings := &buffer{format: s.format}
	for _, src := range m.sources {
		e := &encoder{image: m, dice: d, source: src, out: m.main}
		if s.split {
			if e.out = newFile(s.format); s.oneStringTable {
				e.out.sections["str"] = splitStrings
			}
		}
		e.unit()
	}
	m.main.writeUnits()
	for i, u := range m.main.units {
		if s.aranges && i != 1 { // as when compilers are mixed
			m.main.list(u.offset, m.sources[i].spans()...)
		}
	}
	return m
}

func (s *source) spans() (spans []span) {
	for _, q := range s.sequences {
		spans = append(spans, q.span)
	}
	return spans
}

// An encoder writes one unit.
type encoder struct {
	*image
	dice
	source *source
	out    *file // for its entries
	root   *die

	base                         uint64 // that range lists count from
	addrs, strings, lists        uint64 // how many have an index
	addrBase, strBase, listsBase uint64
}

const maxLists = 40 // with an index, in each unit

// beginTables starts the tables that indexes point into.
func (e *encoder) beginTables() (ends []func()) {
	addr, offsets := e.main.section("addr"), e.out.section("str_offsets")
	e.listsBase = e.main.section("ranges").pos()
	if e.version == 5 {
		lists := e.out.section("rnglists")
		ends = []func(){addr.begin(5), offsets.begin(5), lists.begin(5)}
		addr.bytes(byte(e.addrSize), 0)
		offsets.uint(2, 0)
		e.listsBase = lists.bytes(byte(e.addrSize), 0).uint(4, maxLists).pos()
		lists.bytes(make([]byte, maxLists*e.offsetSize)...)
	}
	e.addrBase, e.strBase = addr.pos(), offsets.pos()
	return ends
}

func (e *encoder) unit() {
	for _, end := range e.beginTables() {
		defer end()
	}
	head := entry(tagUnit, e.pointer(atStmtList, e.lineTable()))
	if e.version == 5 {
		head.with(e.pointer(atAddrBase, e.addrBase))
	}
	u := e.main.addUnit(head)
	if e.root = head; e.style.split {
		e.skeleton(u)
	} else if e.version == 5 {
		head.with(e.pointer(atStrOffsetsBase, e.strBase), e.pointer(atRnglistsBase, e.listsBase))
	}
	if e.style.split || e.plainRoot {
		head.with(at(atCompDir, formString, e.source.dir))
	} else {
		head.with(e.text(atCompDir, e.source.dir))
	}
	e.base = pick(e.dice, 0, e.start)
	head.with(at(atLowPC, formAddr, e.base))
	if !e.style.split && !e.oneIn(4) { // else only its lines tell where it is
		head.with(e.ranges(e.source.spans()))
	}

	for _, inline := range e.source.inlines {
		e.root.add(e.origins[inline])
	}
	for _, inline := range e.source.inlines {
		e.describe(e.origins[inline].with(e.number(atInline, 1)), inline)
		e.adopt(e.origins[inline], e.variable())
	}
	for _, f := range e.source.functions {
		e.root.add(e.wrap(e.function(f), tagNamespace, tagStruct), e.variable())
	}
	if e.style.split {
		e.out.writeUnits()
	}
}

// skeleton makes u stand for a new unit in a file of its own.
func (e *encoder) skeleton(u *unit) {
	name := fmt.Sprint(len(e.main.units), ".dwo")
	e.image.split[e.source.dir+"/"+name], e.root = e.out, entry(tagUnit)
	full := e.out.addUnit(e.root)
	u.id = e.Uint64()
	u.kind, full.kind, full.id = unitSkeleton, unitSplit, u.id
	if e.version == 5 {
		u.root.with(at(atDwoName, formString, name)).tag = tagSkeleton
		return
	}
	id := at(atGNUDwoID, formData8, u.id)
	u.root.with(at(atGNUDwoName, formString, name), id, e.pointer(atGNUAddrBase, e.addrBase), e.pointer(atGNURangesBase, e.listsBase))
	e.root.with(id)
}

// describe gives d a name and line, or a specification that has them.
func (e *encoder) describe(d *die, decl *declaration) {
	if e.oneIn(3) {
		member := entry(tagFunction)
		e.root.add(e.adopt(entry(tagStruct), member))
		d.with(e.reference(atSpecification, member, e.source))
		if e.oneIn(2) { // the definition's line comes first
			d.with(e.number(atDeclLine, uint64(decl.line)))
			decl = &declaration{name: decl.name, linkageName: decl.linkageName, line: 7}
		}
		d = member
	}
	d.with(e.text(atName, decl.name), e.noise(), e.number(atDeclFile, 1), e.number(atDeclLine, uint64(decl.line)))
	if decl.linkageName != "" {
		d.with(e.text(pick[uint64](e.dice, atLinkageName, atMIPSLinkageName), decl.linkageName))
	}
}

func (e *encoder) function(f *scope) *die {
	d := entry(tagFunction, e.noise())
	if origin := e.origins[f.declaration]; origin != nil {
		d.with(e.reference(atOrigin, origin, f.home))
	} else {
		e.describe(d, f.declaration)
	}
	return e.contents(d, f)
}

func (e *encoder) contents(d *die, c *scope) *die {
	e.entries[c] = d.with(e.code(c.spans)...).with(e.noise())
	var children []*die
	for _, call := range c.calls {
		inlined := entry(tagInlined, e.reference(atOrigin, e.origins[call.declaration], call.home), e.number(atCallFile, uint64(call.from.file)),
			e.number(atCallLine, uint64(call.from.line)), e.number(atCallColumn, uint64(call.from.column)))
		children = append(children, e.wrap(e.contents(inlined, call), tagBlock))
	}
	for _, f := range c.nested {
		children = append(children, e.wrap(e.function(f), tagBlock, tagStruct))
	}
	for range pick(e.dice, 0, 1, 1, 12) {
		children = append(children, e.variable())
	}
	e.Shuffle(len(children), func(i, j int) { children[i], children[j] = children[j], children[i] })
	return e.adopt(d, children...)
}

func (e *encoder) adopt(d *die, children ...*die) *die {
	if e.siblings && !e.oneIn(5) {
		d.with(at(atSibling, pick[uint64](e.dice, formRef4, formRef8, formRefUdata), nil))
	}
	return d.add(children...)
}

// wrap may put d within entries that have one of the tags.
func (e *encoder) wrap(d *die, tags ...uint64) *die {
	for e.oneIn(3) {
		d = e.adopt(entry(pick(e.dice, tags...)), d)
	}
	return d
}

func (e *encoder) variable() *die {
	d := entry(tagVariable)
	for range pick(e.dice, 0, 1, 3, 3) {
		d.with(e.noise())
	}
	if e.oneIn(30) { // more bytes than fit a byte
		d.with(slices.Repeat([]attribute{at(atConstValue, formData8, 5)}, 40)...)
	}
	return d
}

// noise is an attribute that must be stepped over.
func (e *encoder) noise() attribute {
	forms := []uint64{formAddr, formBlock, formBlock1, formBlock2, formBlock4, formData1, formData2, formData4, formData8, formFlag, formSdata, formUdata, formString, formRefAddr, formRef1}
	if e.version >= 4 {
		forms = append(forms, formExprloc, formFlagPresent, formRefSig8, formSecOffset, formGNURefAlt, formGNUStrpAlt)
	}
	if e.version >= 5 {
		forms = append(forms, formData16, formLoclistx, formRefSup4, formRefSup8, formStrpSup, formImplicitConst)
	}
	a := at(atLocation, pick(e.dice, forms...), e.Uint64N(256))
	switch a.form {
	case formBlock, formBlock1, formBlock2, formBlock4, formExprloc, formString:
		a.value = strings.Repeat("\x2e", pick(e.dice, 0, 3, 200))
	case formFlagPresent:
		a.value = 0
	}
	return e.maybeIndirect(a)
}

func (e *encoder) maybeIndirect(a attribute) attribute {
	a.indirect = a.form != formImplicitConst && e.oneIn(10)
	return a
}

func (e *encoder) number(name, n uint64) attribute {
	forms := []uint64{formUdata, formSdata, formData8, formData4}
	if n < 1<<16 {
		forms = append(forms, formData2)
	}
	if n < 1<<8 {
		forms = append(forms, formData1)
	}
	if e.version == 5 {
		forms = append(forms, formImplicitConst)
	}
	return e.maybeIndirect(at(name, pick(e.dice, forms...), n))
}

func (f format) pointer(name, offset uint64) attribute {
	switch {
	case f.version >= 4:
		return at(name, formSecOffset, offset)
	case f.offsetSize == 8:
		return at(name, formData8, offset)
	}
	return at(name, formData4, offset)
}

func (e *encoder) reference(name uint64, to *die, home *source) attribute {
	forms := []uint64{formRefAddr}
	if home == e.source {
		forms = append(forms, formRef4, formRef8, formRefUdata)
		if to == e.root.children[0] {
			forms = append(forms, formRef1, formRef2)
		}
	}
	return e.maybeIndirect(at(name, pick(e.dice, forms...), to))
}

func (e *encoder) text(name uint64, s string) attribute {
	forms := []uint64{formString, formStrp, formStrp}
	switch {
	case e.style.split && e.version < 5:
		forms = []uint64{formString, formGNUStrIndex}
	case e.style.split:
		forms = []uint64{formString, formStrx, formStrx1, formStrx2}
	case e.version == 5:
		forms = append(forms, formLineStrp, formStrx, formStrx1, formStrx2, formStrx3, formStrx4)
	}
	a := at(name, pick(e.dice, forms...), s)
	switch a.form {
	case formString:
	case formStrp:
		a.value = e.out.intern("str", s)
	case formLineStrp:
		a.value = e.out.intern("line_str", s)
	default:
		e.out.section("str_offsets").offset(e.out.intern("str", s))
		a.value, e.strings = e.strings, e.strings+1
	}
	return e.maybeIndirect(a)
}

func (e *encoder) addrIndex(addr uint64) uint64 {
	e.main.section("addr").addr(addr)
	e.addrs++
	return e.addrs - 1
}

func (e *encoder) address(name, addr uint64) attribute {
	switch {
	case e.style.split && e.version < 5:
		return at(name, formGNUAddrIndex, e.addrIndex(addr))
	case e.version < 5 || e.oneIn(4):
		return e.maybeIndirect(at(name, formAddr, addr))
	case e.addrs < 256 && e.oneIn(4):
		return at(name, formAddrx1, e.addrIndex(addr))
	}
	return e.maybeIndirect(at(name, pick[uint64](e.dice, formAddrx, formAddrx2, formAddrx3, formAddrx4), e.addrIndex(addr)))
}

func (e *encoder) code(spans []span) []attribute {
	s := spans[0]
	switch {
	case len(spans) > 1 || e.oneIn(4):
		return []attribute{e.ranges(spans)}
	case e.version >= 4 && e.oneIn(2):
		return []attribute{e.address(atLowPC, s.start), e.number(atHighPC, s.end-s.start)}
	}
	return []attribute{e.address(atHighPC, s.end), e.address(atLowPC, s.start)}
}

func (e *encoder) ranges(spans []span) attribute {
	if e.version == 5 {
		return e.rangeList(spans)
	}
	b, base := e.main.section("ranges"), e.base
	offset := b.pos()
	for _, s := range spans {
		if s.start < base || e.oneIn(4) {
			base = pick(e.dice, 0, s.start)
			b.addr(e.maxAddress()).addr(base)
		}
		b.addr(s.start - base).addr(s.end - base)
	}
	if b.addr(0).addr(0); e.style.split {
		offset -= e.listsBase
	}
	return e.pointer(atRanges, offset)
}

func (e *encoder) rangeList(spans []span) attribute {
	b, base := e.out.section("rnglists"), e.base
	offset := b.pos()
	for _, s := range spans {
		switch kind := byte(1 + e.IntN(7)); {
		case kind == rangeIndexIndex:
			b.bytes(kind).uleb(e.addrIndex(s.start)).uleb(e.addrIndex(s.end))
		case kind == rangeIndexLength:
			b.bytes(kind).uleb(e.addrIndex(s.start)).uleb(s.end - s.start)
		case kind == rangeStartEnd:
			b.bytes(kind).addr(s.start).addr(s.end)
		case kind == rangeStartLength:
			b.bytes(kind).addr(s.start).uleb(s.end - s.start)
		default:
			if kind == rangeBaseIndex {
				base = s.start
				b.bytes(rangeBaseIndex).uleb(e.addrIndex(base))
			} else if kind == rangeBase || s.start < base {
				base = e.start
				b.bytes(rangeBase).addr(base)
			}
			b.bytes(rangeOffsets).uleb(s.start - base).uleb(s.end - base)
		}
	}
	if b.bytes(rangeEnd); e.lists == maxLists || e.oneIn(2) || e.plainRoot && len(e.root.children) == 0 {
		return e.pointer(atRanges, offset)
	}
	b.put(e.listsBase+e.lists*uint64(e.offsetSize), e.offsetSize, offset-e.listsBase)
	e.lists++
	return at(atRanges, formRnglistx, e.lists-1)
}
