package pclntab_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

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

func TestLimitOfDecodedFunctions(t *testing.T) {
	room := uint64(1<<20 + 32*len(newModel(layout{release: 16, wordSize: 8}, 1).data))
	for size, ok := range map[uint64]bool{room - 4096: true, room + quantum: false} {
		m, last := stretched(size, nil)
		if _, err := must(m.open()).Resolve(nil, last.entry); (err == nil) != ok || !ok && !strings.Contains(err.Error(), "32 times") {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}
