package pclntab_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
)

var today = layout{release: 20, wordSize: 8, gofunc: 40}

var layouts = []layout{
	today,
	{release: 16, wordSize: 8},
	{release: 16, wordSize: 4, bigEndian: true},
	{release: 18, wordSize: 8, bigEndian: true, gofunc: 38},
	{release: 18, wordSize: 4, gofunc: 38, text: splitText},
	{release: 20, wordSize: 8, gofunc: 40, text: splitText},
	{release: 20, wordSize: 8, gofunc: 40, text: wasmPCs},
	{release: 20, wordSize: 8, gofunc: 40, text: wasmIndexes},
}

func checkModel(t *testing.T, m *model) {
	t.Helper()
	table, err := m.open()
	if err != nil {
		t.Fatalf("%+v: %v", m.layout, err)
	}
	for _, f := range m.functions {
		if err := f.differs(table); err != nil {
			t.Fatalf("%+v: %v", m.layout, err)
		}
	}
	if problems := table.Problems(); len(problems) > 0 {
		t.Fatalf("%+v: %v", m.layout, problems)
	}
}

func TestLayouts(t *testing.T) {
	for _, l := range layouts {
		for seed := range uint64(20) {
			checkModel(t, newModel(l, seed))
		}
	}
}

func TestRegionsSuffice(t *testing.T) {
	for _, l := range layouts {
		for seed := range uint64(5) {
			m := newModel(l, seed)
			image := m.image(bytes.NewReader(m.data))
			image.Regions = must(must(m.open()).Regions())
			table := must(pclntab.New(image))
			for _, f := range m.functions {
				if err := f.differs(table); err != nil {
					t.Fatalf("%+v: %v", l, err)
				}
			}
		}
	}
}

func TestModuleFieldsMoveUnderOneMagicNumber(t *testing.T) {
	for l := today; l.gofunc < 50; l.gofunc++ {
		checkModel(t, newModel(l, 1))
	}
}

// checkPhysical wants one frame, with a position only where it is f's own.
func checkPhysical(t *testing.T, table *pclntab.Table, f modelFunction) {
	t.Helper()
	for i, frames := range f.frames {
		want := frames[len(frames)-1]
		if len(frames) > 1 {
			want.File, want.Line = "", 0
		}
		if got, err := table.Resolve(nil, f.entry+quantum*uint64(i)); err != nil || !slices.Equal(got, []symbolize.Frame{want}) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
	if problems := table.Problems(); len(problems) != 1 || !errors.Is(problems[0], pclntab.ErrNoInlining) {
		t.Errorf("got problems %v, want ErrNoInlining", problems)
	}
}

func TestUnknownLayoutGivesPhysicalFrames(t *testing.T) {
	for seed := range uint64(50) {
		m := newModel(layout{release: 20, wordSize: 8}, seed)
		table := must(m.open())
		for _, f := range m.functions {
			checkPhysical(t, table, f)
		}
	}
}

func TestLostModuleRecord(t *testing.T) {
	reopen := func(m *model) (*pclntab.Table, error) {
		clear(m.data[:tableAt])
		image := m.image(bytes.NewReader(m.data))
		image.TableAddr = dataAddr + tableAt
		return pclntab.New(image)
	}
	m := newModel(layout{release: 16, wordSize: 8}, 1)
	if err := m.functions[3].differs(must(reopen(m))); err != nil {
		t.Errorf("Go 1.16 needs no record: %v", err)
	}
	m = newModel(today, 1)
	if _, err := reopen(m); !isDamage(err) {
		t.Errorf("with no start of text anywhere: got %v, want damage", err)
	}
	textAt := tableAt + 8 + 2*m.wordSize // as Go 1.25 and before fill it in
	copy(m.data[textAt:], m.put(nil, m.wordSize, textAddr))
	checkPhysical(t, must(reopen(m)), m.functions[3])
}

// A program can embed another, whose pointers mean nothing at its place.
func TestEmbeddedProgramIsPassedOver(t *testing.T) {
	m, other := newModel(today, 1), newModel(layout{release: 16, wordSize: 8}, 2)
	copy(other.data[8*4:], other.put(nil, 8, dataAddr+1590)) // its names are shorter
	image := m.image(bytes.NewReader(m.data))
	embedded := pclntab.Region{Addr: 0x1000, Data: io.NewSectionReader(bytes.NewReader(other.data), 0, int64(len(other.data))), Search: true}
	image.Regions = slices.Insert(image.Regions, 0, embedded)
	if err := m.functions[0].differs(must(pclntab.New(image))); err != nil {
		t.Error(err)
	}
}

func TestImageWithoutATable(t *testing.T) {
	m := newModel(today, 1)
	clear(m.data)
	if _, err := m.open(); err != symbolize.ErrStripped {
		t.Errorf("got %v, want ErrStripped", err)
	}
	if _, err := pclntab.New(pclntab.Image{}); err == nil || errors.Is(err, symbolize.ErrNotFound) {
		t.Errorf("without a word size: got %v", err)
	}
}
