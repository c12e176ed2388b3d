package pclntab_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
)

func TestLimitOfFunctions(t *testing.T) {
	for count, refused := range map[uint64]bool{1 << 24: false, 1<<24 + 1: true} {
		m := newModel(today, 1)
		copy(m.data[tableAt+8:], m.put(nil, 8, count))
		image := m.image(&watched{data: m.data})
		image.TableAddr = dataAddr + tableAt
		if _, err := pclntab.New(image); strings.Contains(fmt.Sprint(err), "want 1 to 16777216") != refused {
			t.Errorf("%d functions: got %v", count, err)
		}
	}
}

func TestLimitOfPCTables(t *testing.T) {
	for count, refused := range map[uint64]bool{255: false, 256: true} {
		m := newModel(today, 1)
		f := m.functions[2]
		copy(m.data[f.recordAt+28:], m.put(nil, 4, count))
		if _, err := must(m.open()).Resolve(nil, f.entry); strings.Contains(fmt.Sprint(err), "at most 255") != refused {
			t.Errorf("%d tables: got %v", count, err)
		}
	}
}

// stretched returns a model whose last function has that size, all on one line,
// and that table of calls. The tables take the place of those of the others,
// which become empty.
func stretched(size uint64, calls []byte) (*model, modelFunction) {
	const pcTablesAt, files, lines, inlined = 1680, 24, 28, 52
	m := newModel(layout{release: 16, wordSize: 8}, 1)
	copy(m.data[m.functions[0].recordAt-16:], m.put(nil, 8, 1<<40)) // the end of the last function
	for _, f := range m.functions {
		for _, field := range []int{files, lines, inlined} {
			clear(m.data[f.recordAt+field:][:4])
		}
	}
	last, line := m.functions[modelCount-1], append(binary.AppendUvarint([]byte{4}, size/quantum), 0)
	copy(m.data[pcTablesAt+1:], append(line, calls...))
	if copy(m.data[last.recordAt+lines:], m.put(nil, 4, 1)); calls != nil {
		copy(m.data[last.recordAt+inlined:], m.put(nil, 4, uint64(1+len(line))))
	}
	return m, last
}

func TestLimitOfInlining(t *testing.T) {
	for depth, frames := range map[int]int{1000: 1001, 1001: 1} {
		calls := []int{-1}
		var tree []byte
		for i := range depth { // instruction i makes call i, which holds instruction i+1
			calls = append(calls, i)
			tree = today.put(tree, 4, 0, 0, 1, 1, uint64(i*quantum))
		}
		m, last := stretched(uint64(len(calls)*quantum), pcTable(calls))
		copy(m.data[last.recordAt+88:], m.put(nil, 8, dataAddr+uint64(len(m.data))))
		m.data = append(m.data, tree...)
		table := must(m.open())
		got, err := table.Resolve(nil, last.entry+uint64(depth*quantum))
		if problems := fmt.Sprint(table.Problems()); len(got) != frames || strings.Contains(problems, "over 1000 deep") != (frames == 1) {
			t.Errorf("%d calls: got %d frames, %v and the problems %s", depth, len(got), err, problems)
		}
	}
}

// A decoded function takes as many bytes as its code.
func TestFunctionsAreWithinTheBudget(t *testing.T) {
	for size, ok := range map[uint64]bool{4 << 20: true, 128 << 20: false} {
		m, last := stretched(size, nil)
		if _, err := must(m.open()).Resolve(nil, last.entry); (err == nil) != ok || !ok && !errors.Is(err, symbolize.ErrBudget) {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}

func TestLimitOfAFunctionsCode(t *testing.T) {
	for size, want := range map[uint64]uint32{256<<20 - quantum: 256<<20 - quantum, 256 << 20: 256 << 20, 256<<20 + quantum: 256 << 20} {
		m, _ := stretched(size, nil)
		if got, err := must(m.open()).CodeSize(modelCount - 1); got != want || err != nil {
			t.Errorf("%d bytes: got %d and %v, want %d", size, got, err, want)
		}
	}
}

func TestLimitOfCandidates(t *testing.T) {
	const table = dataAddr + tableAt
	for before, want := range map[int]error{4095: nil, 4096: symbolize.ErrStripped} {
		m := newModel(today, 1)
		decoys := bytes.Repeat(m.put(nil, 8, table, table+100, 1, 1), before) // each starts as a module record does
		image := m.image(bytes.NewReader(m.data))
		image.Regions = slices.Insert(image.Regions, 0,
			pclntab.Region{Addr: 0x1000, Data: io.NewSectionReader(bytes.NewReader(decoys), 0, int64(len(decoys))), Search: true})
		found, err := pclntab.New(image)
		if err == nil {
			err = m.functions[0].differs(found)
		}
		if err != want {
			t.Errorf("after %d decoys: got %v, want %v", before, err, want)
		}
	}
}

func TestLimitOfTextSections(t *testing.T) {
	const half = 256 * modelCount / 2
	for count, ok := range map[uint64]bool{4096: true, 4097: false} {
		m := newModel(layout{release: 20, wordSize: 8, gofunc: 40, text: splitText}, 1)
		copy(m.data[8*(m.gofunc+2):], m.put(nil, 8, dataAddr+uint64(len(m.data)), count, count))
		m.data = m.put(m.data, 8, 0, half, textAddr)
		for offset := uint64(half); offset < half+count-1; offset++ { // the second half, a byte at a time
			m.data = m.put(m.data, 8, offset, offset+1, textAddr+splitGap+offset)
		}
		table, err := m.open()
		if err == nil {
			err = m.functions[modelCount-1].differs(table)
		}
		if (err == nil) != ok || !ok && !(isDamage(err) && strings.Contains(err.Error(), "do not span")) {
			t.Errorf("%d sections: got %v", count, err)
		}
	}
}

func TestLimitOfProblems(t *testing.T) {
	// A Go 1.16 table whose functions all have the record of one at address 0.
	const count, partsAt, listAt = 101, 64, 72
	entry := func(i int) uint64 { return textAddr + 16*uint64(i) }
	m := &model{layout: layout{release: 16, wordSize: 8}}
	m.data = m.put(append(m.put(nil, 4, 0xfffffffa), 0, 0, quantum, 8), 8, count, 0, partsAt, partsAt, partsAt, partsAt, listAt, 0)
	for i := range count + 1 {
		m.data = m.put(m.data, 8, entry(i), 16*(count+1))
	}
	m.data = append(m.data, make([]byte, 256)...)
	image := m.image(bytes.NewReader(m.data))
	image.TableAddr = dataAddr
	table := must(pclntab.New(image))
	for i := range count {
		if _, err := table.Resolve(nil, entry(i)); !isDamage(err) || len(table.Problems()) != min(i+1, 100) {
			t.Fatalf("function %d: got %v and %d problems", i+1, err, len(table.Problems()))
		}
	}
	if last := table.Problems()[99]; !strings.Contains(last.Error(), fmt.Sprintf("%#x", entry(99))) {
		t.Errorf("the last problem is %v, want that of the 100th function", last)
	}
}
