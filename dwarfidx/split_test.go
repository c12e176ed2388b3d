package dwarfidx_test

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/symkit/symkit/dwarfidx"
)

func (m *image) withSplitFiles(...dwarfidx.Option) *dwarfidx.Index {
	return m.main.index(dwarfidx.SplitFiles(func(dir, name string, try func(dwarfidx.Sections) error) error {
		if f := m.split[dir+"/"+name]; f != nil {
			return try(f.open(".dwo"))
		}
		return fs.ErrNotExist
	}))
}

func always(sections dwarfidx.Sections) dwarfidx.Option {
	return dwarfidx.SplitFiles(func(_, _ string, try func(dwarfidx.Sections) error) error { return try(sections) })
}

const packageSlots = 8

// pack joins the split files into a package, and returns it with its index.
func (m *image) pack() (*file, *buffer) {
	p, index := newFile(m.format), &buffer{format: m.format}
	names, ids := []string{"info", "abbrev", "str_offsets"}, []uint64{1, 3, 6}
	if m.version == 5 {
		names, ids = append(names, "rnglists"), append(ids, 8)
		index.uint(2, 5).uint(2, 0)
	} else {
		index.uint(4, 2)
	}
	slots := index.uint(4, uint64(len(ids))).uint(4, uint64(len(m.split))).uint(4, packageSlots).pos()
	index.bytes(make([]byte, 12*packageSlots)...)
	for _, id := range ids {
		index.uint(4, id)
	}
	sizes, taken := &buffer{format: m.format}, map[uint64]bool{}
	for row, path := range slices.Sorted(maps.Keys(m.split)) {
		f := m.split[path]
		id := f.units[0].id
		slot := id % packageSlots
		for taken[slot] {
			slot = (slot + (id>>32%packageSlots | 1)) % packageSlots
		}
		taken[slot], p.sections["str"] = true, f.section("str")
		index.put(slots+8*slot, 8, id)
		index.put(slots+8*packageSlots+4*slot, 4, uint64(row+1))
		for _, name := range names {
			index.uint(4, p.section(name).pos())
			sizes.uint(4, f.section(name).pos())
			p.section(name).bytes(f.section(name).data...)
		}
	}
	return p, index.bytes(sizes.data...)
}

func openPackage(p *file, index *buffer) dwarfidx.Sections {
	sections := p.open(".dwo")
	sections[".debug_cu_index"] = reader(index.data)
	return sections
}

func TestSplitFilesAndPackages(t *testing.T) {
	for seed, f := range allFormats() {
		if f.version < 4 {
			continue
		}
		t.Run(f.String(), func(t *testing.T) {
			m := build(uint64(seed), style{format: f, split: true, aranges: seed%3 == 0, siblings: seed%5 < 2, oneStringTable: true})
			m.checkAll(t, m.withSplitFiles)
			m.checkAll(t, func(...dwarfidx.Option) *dwarfidx.Index { return m.main.index(always(openPackage(m.pack()))) })
		})
	}
}

// checkLinesOnly expects the answers that skeletons alone can give.
func (m *image) checkLinesOnly(t *testing.T, x *dwarfidx.Index) {
	t.Helper()
	var skeletons []*source
	for _, s := range m.sources {
		skeletons = append(skeletons, &source{dir: s.dir, files: s.files, sequences: s.sequences})
	}
	want := answersOf(skeletons...)
	for _, addr := range m.addresses() {
		frames, err := x.Resolve(nil, addr)
		want.check(t, "Resolve", addr, frames, err)
	}
}

func TestSplitFileNotToBeHad(t *testing.T) {
	s := style{format: v5, split: true, oneStringTable: true}
	m, other := build(1, s), build(2, s)
	for cause, opt := range map[error]dwarfidx.Option{
		fs.ErrNotExist:       dwarfidx.SplitFiles(func(_, _ string, _ func(dwarfidx.Sections) error) error { return fs.ErrNotExist }),
		dwarfidx.ErrMismatch: always(other.split["/work0/1.dwo"].open(".dwo")),
	} {
		m.checkLinesOnly(t, m.main.index(opt))
		x := m.main.index(opt)
		must(t, x.Survey())
		if problems := x.Problems(); len(problems) != len(m.sources) || !errors.Is(problems[0], cause) {
			t.Errorf("got problems %v, want %q for each unit", problems, cause)
		}
	}
}

func TestDamagedPackageIndex(t *testing.T) {
	m := build(1, style{format: v5, split: true, oneStringTable: true})
	const offsets = 16 + 12*packageSlots + 4*4
	for _, c := range []struct {
		cause string
		spoil func(index *buffer)
	}{
		{"version 9 is not supported", func(b *buffer) { b.put(0, 2, 9) }},
		{"do not fit", func(b *buffer) { b.data = b.data[:len(b.data)-1] }},
		{"of 17 sections do not fit", func(b *buffer) { b.bytes(make([]byte, 1000)...).put(4, 4, 17) }},
		{"do not fit", func(b *buffer) { b.put(4, 8, 1<<63|1<<31) }},
		{"do not fit", func(b *buffer) { b.put(12, 4, 1<<32-1) }},
		{dwarfidx.ErrMismatch.Error(), func(b *buffer) { b.put(8, 4, 0) }},
		{"run past its end", func(b *buffer) {
			for row := range uint64(len(m.sources)) {
				b.put(offsets+16*row, 4, 1<<31)
			}
		}},
	} {
		p, index := m.pack()
		c.spoil(index)
		x := m.main.index(always(openPackage(p, index)))
		m.checkLinesOnly(t, x)
		wantProblem(t, x, c.cause)
	}
}

// Link-time optimization can put several units into one split file.
func TestSplitFileOfSeveralUnits(t *testing.T) {
	dwo, main := newFile(v5), newFile(v5)
	end := dwo.section("str_offsets").begin(5)
	dwo.section("str_offsets").uint(2, 0).offset(dwo.intern("str", "unused")).offset(dwo.intern("str", "shared"))
	end()
	origin := entry(tagFunction, at(atName, formStrx1, 1))
	dwo.units = []*unit{
		{kind: unitSplit, id: 1, root: entry(tagUnit, at(atName, 0x7f, 0))}, // damaged
		{kind: unitSplit, id: 2, root: entry(tagUnit).add(origin)},
		{kind: unitSplit, id: 3, root: entry(tagUnit).add(code(tagFunction, 0x100, 0x110).with(at(atOrigin, formRefAddr, origin)))},
	}
	main.units = []*unit{{kind: unitSkeleton, id: 3, root: code(tagSkeleton, 0x100, 0x110).with(at(atDwoName, formString, "a.dwo"))}}
	wantStack(t, main.writeUnits().index(always(dwo.writeUnits().open(".dwo"))), 0x100, "shared")
}

func TestSupplement(t *testing.T) {
	for _, forms := range [][2]uint64{{formGNURefAlt, formGNUStrpAlt}, {formRefSup4, formStrpSup}, {formRefSup8, formStrpSup}} {
		shared, main := newFile(v5), newFile(v5)
		member := entry(tagFunction, at(atName, formStrp, shared.intern("str", "inner")))
		origin := entry(tagFunction, at(atSpecification, formRefAddr, member))
		shared.addUnit(entry(tagPartial).add(member)).kind = unitPartial
		shared.addUnit(entry(tagPartial).add(origin)).kind = unitPartial
		shared.writeUnits()
		main.addUnit(code(tagUnit, 0x100, 0x110).add(
			code(tagFunction, 0x100, 0x110).with(at(atName, forms[1], shared.intern("str", "outer"))).add(
				code(tagInlined, 0x100, 0x108).with(at(atOrigin, forms[0], origin)))))
		main.writeUnits()

		opened := 0
		x := main.index(dwarfidx.Supplement(func() (dwarfidx.Sections, error) { opened++; return shared.open(""), nil }))
		if wantStack(t, x, 0x100, "inner < outer"); opened != 1 {
			t.Errorf("opened %d times", opened)
		}

		x = main.index(dwarfidx.Supplement(func() (dwarfidx.Sections, error) { return nil, fs.ErrNotExist }))
		wantStack(t, x, 0x100, "? < ?")
		wantProblem(t, x, "supplementary DWARF: file does not exist")

		failure := io.ErrClosedPipe
		x = main.index(dwarfidx.Supplement(func() (dwarfidx.Sections, error) { return shared.open(""), failure }))
		if _, err := x.Resolve(nil, 0x100); !errors.Is(err, failure) {
			t.Errorf("while reads fail, got error %v", err)
		}
		failure = nil
		wantStack(t, x, 0x100, "inner < outer")

		shared.section("info").put(4, 2, 9)
		x = main.index(dwarfidx.Supplement(func() (dwarfidx.Sections, error) { return shared.open(""), nil }))
		wantStack(t, x, 0x100, "? < outer")
		wantProblem(t, x, "DWARF version 9 is not supported")
	}
}
