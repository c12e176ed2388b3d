package pdb

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
)

// An extent is a part of a stream.
type extent struct{ offset, size uint64 }

func (e extent) end() uint64 { return e.offset + e.size }

// The DBI stream says which object file, or module, gave which code.
type dbiHeader struct {
	*section.Section
	modules, contributions, sectionMap, optional extent
	symbolStream, flags, machine                 uint16
}

func (f *File) readDBIHeader() error {
	const size = 64
	h := &f.dbi
	h.Section = f.stream("PDB DBI stream", dbiStream)
	if h.Size == 0 {
		return h.Unsupported(0, "a PDB without code, such as the compiler's file of types,")
	}
	data, err := f.read(h.Section, 0, size)
	if err != nil {
		return err
	}
	if le.Uint32(data) != math.MaxUint32 {
		return h.Unsupported(0, "the old form of the header")
	}
	// Tools that edit a PDB raise the other age, and the image keeps this one.
	if age := le.Uint32(data[8:]); age != 0 {
		binary.BigEndian.PutUint32(f.id[16:], age)
	}
	h.symbolStream, h.flags, h.machine = le.Uint16(data[20:]), le.Uint16(data[56:]), le.Uint16(data[58:])
	sizeAt := func(at int) uint64 { return uint64(le.Uint32(data[at:])) }
	h.modules = extent{size, sizeAt(24)}
	h.contributions = extent{h.modules.end(), sizeAt(28)}
	h.sectionMap = extent{h.contributions.end(), sizeAt(32)}
	h.optional = extent{h.sectionMap.end() + sizeAt(36) + sizeAt(40) + sizeAt(52), sizeAt(48)}
	return nil
}

// An index leads from an address to its module.
type index struct {
	sections          []codeSection
	toLinked, toFinal omap
	contributions     rangetab.Table // to an index of owners
	owners            []uint16
	modules           []moduleEntry
	byName            map[string]int // in lower case
}

// A codeSection has no size if its section is not executable.
type codeSection struct{ addr, size uint32 }

type moduleEntry struct {
	stream            uint16
	symbols, c11, c13 uint32 // sizes
	decoded           once.Cell[module]
}

// addr reports false for a place that is not in code.
func (x *index) addr(offset uint32, section uint16) (uint64, bool) {
	if section == 0 || int(section) > len(x.sections) {
		return 0, false
	}
	s := x.sections[section-1]
	return uint64(s.addr) + uint64(offset), offset < s.size
}

func (f *File) readIndex(x *index) error {
	if err := f.readSections(x); err != nil {
		return err
	}
	if err := f.readModuleList(x); err != nil {
		return err
	}
	if err := f.readContributions(x); err != nil {
		return err
	}
	f.memory.Add(meter.Slice(x.sections), len(x.toLinked), len(x.toFinal), x.contributions.Memory(),
		meter.Slice(x.owners), meter.Slice(x.modules), int(f.dbi.modules.size))
	return nil
}

const sectionHeaderSize = 40

func (f *File) readSections(x *index) error {
	const toSource, fromSource, headers, originalHeaders = 3, 4, 5, 10
	const codeFlags = 0x20000020
	numbers, err := f.read(f.dbi.Section, f.dbi.optional.offset, f.dbi.optional.size)
	optional := func(name string, i int) (data []byte) {
		if err == nil && 2*i+2 <= len(numbers) {
			s := f.stream(name, uint32(le.Uint16(numbers[2*i:])))
			data, err = f.read(s, 0, s.Size)
		}
		return data
	}
	x.toLinked, x.toFinal = optional("PDB OMAP", toSource), optional("PDB OMAP", fromSource)
	which, lack := headers, "a PDB without section headers"
	if len(x.toLinked) > 0 {
		which, lack = originalHeaders, "OMAP without the original section headers"
	}
	data := optional("PDB section headers", which)
	if len(data) == 0 && which == originalHeaders { // Syzygy leaves them in their old place
		if data = optional("PDB section headers", headers); err == nil {
			data, err = f.ifAsLinked(data)
		}
	}
	if err != nil {
		return err
	} else if len(data) == 0 {
		return f.dbi.Unsupported(f.dbi.optional.offset, "%s", lack)
	}
	x.sections = make([]codeSection, len(data)/sectionHeaderSize)
	for i := range x.sections {
		if h := data[i*sectionHeaderSize:]; le.Uint32(h[36:])&codeFlags != 0 {
			x.sections[i] = codeSection{addr: le.Uint32(h[12:]), size: max(le.Uint32(h[8:]), le.Uint32(h[16:]))}
		}
	}
	return nil
}

// ifAsLinked returns headers if they have the sizes that the linker noted in the
// section map, and else nil.
func (f *File) ifAsLinked(headers []byte) ([]byte, error) {
	data, err := f.read(f.dbi.Section, f.dbi.sectionMap.offset, f.dbi.sectionMap.size)
	c := cursor.Cursor{Data: data}
	c.Skip(4)
	for h := headers; len(h) >= sectionHeaderSize; h = h[sectionHeaderSize:] {
		c.Skip(16)
		if c.U32() != le.Uint32(h[8:]) || c.Short() {
			return nil, err
		}
	}
	return headers, nil
}

func (f *File) readModuleList(x *index) error {
	data, err := f.read(f.dbi.Section, f.dbi.modules.offset, f.dbi.modules.size)
	if err != nil {
		return err
	}
	x.modules, x.byName = nil, make(map[string]int)
	for c := (cursor.Cursor{Data: data}); c.Left() > 0; {
		h, name := c.Bytes(64), c.CString()
		c.CString() // its library
		if c.Short() {
			return f.dbi.Damage(f.dbi.modules.offset, "the list of modules is cut short")
		}
		c.Skip(uint64(-c.Pos & 3))
		key := strings.ToLower(string(name))
		if _, taken := x.byName[key]; taken {
			x.byName[key] = -1 // a reference by this name could mean either
		} else {
			x.byName[key] = len(x.modules)
		}
		x.modules = append(x.modules, moduleEntry{stream: le.Uint16(h[34:]), symbols: le.Uint32(h[36:]), c11: le.Uint32(h[40:]), c13: le.Uint32(h[44:])})
	}
	return nil
}

func (f *File) readContributions(x *index) error {
	at, end := f.dbi.contributions.offset, f.dbi.contributions.end()
	data, err := f.read(f.dbi.Section, at, min(4, end-at))
	if err != nil {
		return err
	}
	version := (&cursor.Cursor{Data: data}).U32()
	size := map[uint32]uint64{0xF12EBA2D: 28, 0xF13151E4: 32}[version]
	if size == 0 {
		return f.dbi.Unsupported(at, "version %#x of the section contributions", version)
	}
	lastCode := 0
	for i, s := range x.sections {
		if s.size > 0 {
			lastCode = i + 1
		}
	}
	var code rangetab.Builder
	x.owners = nil
	// Linkers sort the list by section, and most of it is of the data that follows the code.
	previous, isSorted := uint16(0), true
	for at += 4; end-at >= size; at += uint64(len(data)) {
		if isSorted && int(previous) > lastCode && len(x.owners) > 0 {
			break
		}
		if data, err = f.read(f.dbi.Section, at, size*min((end-at)/size, 1024)); err != nil {
			return err
		}
		for entry := range slices.Chunk(data, int(size)) {
			number := le.Uint16(entry)
			previous, isSorted = number, isSorted && number >= previous
			start, ok := x.addr(le.Uint32(entry[4:]), number)
			if owner := le.Uint16(entry[16:]); int(owner) >= len(x.modules) {
				f.problems.Add(f.dbi.Damage(f.dbi.contributions.offset, "a contribution is of a module that does not exist"))
			} else if ok {
				code.Add(start, min(start+uint64(le.Uint32(entry[8:])), math.MaxUint32), uint32(len(x.owners)))
				x.owners = append(x.owners, owner)
			}
		}
	}
	x.contributions = code.Table()
	return nil
}

// An omap is sorted pairs of addresses: where a block starts, and where it is in
// the other layout. An empty one moves nothing.
type omap []byte

// translate also lowers span.Last to the end of the block.
func (o omap) translate(addr uint64, span *rangetab.Span) (moved uint64, ok bool) {
	if len(o) == 0 {
		return addr, true
	} else if addr > math.MaxUint32 {
		return 0, false
	}
	from := func(i int) uint64 { return uint64(le.Uint32(o[8*i:])) }
	next := sort.Search(len(o)/8, func(i int) bool { return from(i) > addr })
	span.Last = min(span.Last, math.MaxUint32)
	if next < len(o)/8 {
		span.Last = min(span.Last, from(next)-1)
	}
	if next == 0 {
		return 0, false
	}
	to := uint64(le.Uint32(o[8*next-4:]))
	return to + addr - from(next-1), to != 0
}

// finalAddr returns where code is in the image, or 0 if it was dropped.
func (x *index) finalAddr(linked uint64) uint64 {
	if addr, ok := x.toFinal.translate(linked, new(rangetab.Span)); ok {
		return addr
	}
	return 0
}
