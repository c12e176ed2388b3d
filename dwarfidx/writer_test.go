package dwarfidx_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/symkit/symkit/dwarfidx"
)

// A format is the shape of the DWARF that a test writes.
type format struct {
	version, offsetSize, addrSize int
	order                         binary.ByteOrder
}

var (
	v4 = format{4, 4, 8, binary.LittleEndian}
	v5 = format{5, 4, 8, binary.LittleEndian}
)

func (f format) String() string {
	return fmt.Sprintf("v%d,offset%d,addr%d,%v", f.version, f.offsetSize, f.addrSize, f.order)
}

func (f format) maxAddress() uint64 { return ^uint64(0) >> (64 - 8*f.addrSize) }

func allFormats() (all []format) {
	for version := 2; version <= 5; version++ {
		for _, sizes := range [][2]int{{4, 4}, {4, 8}, {8, 4}, {8, 8}} {
			for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
				all = append(all, format{version, sizes[0], sizes[1], order})
			}
		}
	}
	return all
}

// A buffer is a section in the making.
type buffer struct {
	format
	data []byte
}

func (b *buffer) pos() uint64 { return uint64(len(b.data)) }

func (b *buffer) bytes(data ...byte) *buffer { b.data = append(b.data, data...); return b }
func (b *buffer) text(s string) *buffer      { return b.bytes([]byte(s + "\x00")...) }
func (b *buffer) addr(n uint64) *buffer      { return b.uint(b.addrSize, n) }
func (b *buffer) offset(n uint64) *buffer    { return b.uint(b.offsetSize, n) }
func (b *buffer) uleb(n uint64) *buffer      { return b.bytes(binary.AppendUvarint(nil, n)...) }

func (b *buffer) uint(size int, n uint64) *buffer {
	b.bytes(make([]byte, size)...).put(b.pos()-uint64(size), size, n)
	return b
}

func (b *buffer) put(at uint64, size int, n uint64) {
	for i := range size {
		place := i
		if b.order == binary.BigEndian {
			place = size - 1 - i
		}
		b.data[int(at)+place], n = byte(n), n>>8
	}
	if n != 0 {
		panic("a number does not fit its field")
	}
}

func (b *buffer) sleb(n int64) *buffer {
	for ; n < -64 || n > 63; n >>= 7 {
		b.bytes(byte(n) | 0x80)
	}
	return b.bytes(byte(n) & 0x7f)
}

// counted starts bytes that follow their own count, and returns what ends them.
func (b *buffer) counted() (end func()) {
	start := b.offset(0).pos()
	return func() { b.put(start-uint64(b.offsetSize), b.offsetSize, b.pos()-start) }
}

// begin starts a unit of any section, and returns what ends it.
func (b *buffer) begin(version int) (end func()) {
	if b.offsetSize == 8 {
		b.uint(4, 0xffffffff)
	}
	end = b.counted()
	b.uint(2, uint64(version))
	return end
}

// A die is a debugging information entry.
type die struct {
	tag      uint64
	attrs    []attribute
	children []*die

	offset, end uint64 // as last written
}

type attribute struct {
	name, form uint64
	value      any // a uint64 or int, a string, a *die or, for a sibling, nil
	indirect   bool
}

func at(name, form uint64, value any) attribute {
	return attribute{name: name, form: form, value: value}
}

func entry(tag uint64, attrs ...attribute) *die { return &die{tag: tag, attrs: attrs} }

func (d *die) with(attrs ...attribute) *die { d.attrs = append(d.attrs, attrs...); return d }
func (d *die) add(children ...*die) *die    { d.children = append(d.children, children...); return d }

type unit struct {
	root     *die
	kind     byte   // from version 5 on
	id       uint64 // of a skeleton or split unit
	offset   uint64
	abbrevAt uint64
}

// A file is the DWARF of one object file.
type file struct {
	format
	sections map[string]*buffer // by name without ".debug_"
	units    []*unit
	// Whether all units use one abbreviation table, and whether its codes
	// are large and out of order.
	sharedAbbrevs, scatteredCodes bool

	codes map[string]uint64
}

func newFile(f format) *file { return &file{format: f, sections: map[string]*buffer{}} }

func (f *file) section(name string) *buffer {
	if f.sections[name] == nil {
		f.sections[name] = &buffer{format: f.format}
	}
	return f.sections[name]
}

// intern adds s to a section of strings.
func (f *file) intern(section, s string) uint64 {
	offset := f.section(section).pos()
	f.section(section).text(s)
	return offset
}

func (f *file) addUnit(root *die) *unit {
	f.units = append(f.units, &unit{root: root, kind: unitCompile})
	return f.units[len(f.units)-1]
}

// writeUnits fills .debug_info and .debug_abbrev. References have fixed sizes,
// so a first pass finds the offsets for the second.
func (f *file) writeUnits() *file {
	info, abbrev := f.section("info"), f.section("abbrev")
	for range 2 {
		info.data, abbrev.data, f.codes = nil, nil, map[string]uint64{}
		for i, u := range f.units {
			if i > 0 && !f.sharedAbbrevs {
				u.abbrevAt, f.codes = abbrev.bytes(0).pos(), map[string]uint64{}
			}
			u.offset = info.pos()
			end := info.begin(f.version)
			if f.version < 5 {
				info.offset(u.abbrevAt).bytes(byte(f.addrSize))
			} else if info.bytes(u.kind, byte(f.addrSize)).offset(u.abbrevAt); u.kind == unitSkeleton || u.kind == unitSplit {
				info.uint(8, u.id)
			}
			f.writeEntry(u, u.root)
			end()
		}
		abbrev.bytes(0)
	}
	return f
}

func (f *file) writeEntry(u *unit, d *die) {
	info := f.section("info")
	d.offset = info.pos()
	info.uleb(f.abbreviate(d))
	for _, a := range d.attrs {
		if a.indirect {
			info.uleb(a.form)
		}
		f.writeValue(u, d, a)
	}
	for _, child := range d.children {
		f.writeEntry(u, child)
	}
	if len(d.children) > 0 {
		info.bytes(0)
	}
	d.end = info.pos()
}

func (f *file) abbreviate(d *die) uint64 {
	b := new(buffer).uleb(d.tag).bytes(byte(min(len(d.children), 1)))
	for _, a := range d.attrs {
		if b.uleb(a.name); a.indirect {
			b.uleb(formIndirect)
		} else if b.uleb(a.form); a.form == formImplicitConst {
			b.sleb(int64(a.value.(uint64)))
		}
	}
	code := f.codes[string(b.data)]
	if code == 0 {
		if code = uint64(len(f.codes) + 1); f.scatteredCodes {
			code = code * 7919 % 100003
		}
		f.codes[string(b.data)] = code
		f.section("abbrev").uleb(code).bytes(b.data...).bytes(0, 0)
	}
	return code
}

func (f *file) writeValue(u *unit, d *die, a attribute) {
	var n uint64
	var text string
	switch v := a.value.(type) {
	case uint64:
		n = v
	case int:
		n = uint64(v)
	case string:
		text, n = v, uint64(len(v))
	case *die:
		if n = v.offset; a.form >= formRef1 && a.form <= formRefUdata {
			n -= min(n, u.offset)
		}
	case nil:
		n = d.end - min(d.end, u.offset)
	}
	info := f.section("info")
	switch a.form {
	case formAddr:
		info.addr(n)
	case formRefAddr:
		if f.version == 2 {
			info.addr(n)
		} else {
			info.offset(n)
		}
	case formStrp, formLineStrp, formSecOffset, formStrpSup, formGNURefAlt, formGNUStrpAlt:
		info.offset(n)
	case formUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex, formBlock, formExprloc:
		info.uleb(n)
	case formRefUdata:
		info.bytes(byte(n)|0x80, byte(n>>7)|0x80, byte(n>>14))
	case formImplicitConst:
	case formSdata:
		info.sleb(int64(n))
	case formString:
		text += "\x00"
	default:
		info.uint(fixedSizes[a.form], n)
	}
	info.bytes([]byte(text)...)
}

// open returns the sections under their full names.
func (f *file) open(suffix string) dwarfidx.Sections {
	sections := dwarfidx.Sections{}
	for name, b := range f.sections {
		sections[".debug_"+name+suffix] = reader(b.data)
	}
	return sections
}

func reader(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func (f *file) index(opts ...dwarfidx.Option) *dwarfidx.Index {
	return dwarfidx.New(f.open(""), f.order, opts...)
}

type span struct{ start, end uint64 }

// list adds a set to .debug_aranges.
func (f *file) list(unitOffset uint64, spans ...span) {
	b := f.section("aranges")
	start, end := b.pos(), b.begin(2)
	b.offset(unitOffset).bytes(byte(f.addrSize), 0)
	for (b.pos()-start)%uint64(2*f.addrSize) != 0 {
		b.bytes(0)
	}
	for _, s := range spans {
		b.addr(s.start).addr(s.end - s.start)
	}
	b.addr(0).addr(0)
	end()
}
