package pclntab_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
)

// A layout is how a release writes a table for a target. Made-up programs
// cover the releases and targets that have no toolchain at hand, and are small
// enough to fuzz.
type layout struct {
	release   int // the minor version that introduced the format
	wordSize  int
	bigEndian bool
	gofunc    int // the place of that field in the module record, or 0 to omit it
	text      textKind
}

type textKind int

const (
	plainText   textKind = iota
	splitText            // the second half is further on than its offsets say
	wasmPCs              // Go 1.24 and before
	wasmIndexes          // Go 1.25 and later
)

// A model is a made-up program: its bytes, and what they were made from.
type model struct {
	layout
	data      []byte // the module record, and the table from tableAt on
	functions []modelFunction
}

type modelFunction struct {
	entry            uint64
	frames           [][]symbolize.Frame // for each instruction
	recordAt, treeAt int                 // in data
}

const (
	dataAddr, tableAt   = 0x200000, 512
	textAddr, splitGap  = 0x10000000, 0x3000
	quantum, modelCount = 4, 12
)

var modelFiles = []string{"unused.go", "a.go", "dir/b.go"}

func (l layout) put(to []byte, size int, values ...uint64) []byte {
	for _, v := range values {
		to = append(to, binary.LittleEndian.AppendUint64(nil, v)[:size]...)
		if l.bigEndian {
			slices.Reverse(to[len(to)-size:])
		}
	}
	return to
}

// A blob is a growing part of the image.
type blob struct {
	bytes []byte
	at    int // of its start in data
}

func (b *blob) add(data []byte) uint64 {
	b.bytes = append(b.bytes, data...)
	return uint64(len(b.bytes) - len(data))
}

func pcTable(values []int) (table []byte) {
	last := -1
	for i := 0; i < len(values); {
		n := 1
		for i+n < len(values) && values[i+n] == values[i] {
			n++
		}
		table = binary.AppendUvarint(binary.AppendVarint(table, int64(values[i]-last)), uint64(n))
		last, i = values[i], i+n
	}
	return append(table, 0)
}

// place returns the address of a function, and how the table writes it.
func (l layout) place(i int) (addr, stored uint64) {
	addr = textAddr + 256*uint64(i)
	switch stored = addr - textAddr; {
	case l.text == wasmPCs:
		addr, stored = textAddr+uint64(i)<<16, textAddr+uint64(i)<<16
	case l.text == wasmIndexes:
		addr, stored = textAddr+uint64(i)<<16, textAddr>>16+uint64(i)
	case l.text == splitText && i >= modelCount/2:
		addr += splitGap
	}
	if l.release < 18 {
		stored = addr
	}
	return addr, stored
}

// The parts of a table have fixed places, so each can refer to any other.
type parts struct{ names, units, files, pcTables, records, trees blob }

func newModel(l layout, seed uint64) *model {
	m, random := &model{layout: l}, rand.New(rand.NewPCG(seed, 0))
	p := &parts{names: blob{at: 608}, units: blob{at: 1600}, files: blob{at: 1632}, pcTables: blob{at: 1680}, records: blob{at: 4000}, trees: blob{at: 6000}}
	field := l.wordSize
	if l.release >= 18 {
		field = 4
	}
	p.names.add([]byte{0})
	p.pcTables.add([]byte{0})
	p.units.add(l.put(nil, 4, 1<<32-1))
	for _, file := range modelFiles {
		p.units.add(l.put(nil, 4, p.files.add([]byte(file+"\x00"))))
	}
	p.records.add(make([]byte, 2*(modelCount+1)*field))
	var list []byte
	for i := range modelCount {
		_, stored := l.place(i)
		list = l.put(list, field, stored, uint64(len(p.records.bytes)))
		m.addFunction(p, i, field, random)
	}
	end, stored := l.place(modelCount)
	copy(p.records.bytes, l.put(list, field, stored))

	m.data = make([]byte, p.trees.at+len(p.trees.bytes)+256)
	magic := map[int]uint64{16: 0xfffffffa, 18: 0xfffffff0, 20: 0xfffffff1}[l.release]
	header := l.put(append(l.put(nil, 4, magic), 0, 0, quantum, byte(l.wordSize)), l.wordSize, modelCount, uint64(len(modelFiles)))
	if l.release >= 18 {
		header = l.put(header, l.wordSize, 0)
	}
	module := []uint64{dataAddr + tableAt}
	for _, b := range []blob{p.names, p.units, p.files, p.pcTables, p.records} {
		copy(m.data[b.at:], b.bytes)
		header = l.put(header, l.wordSize, uint64(b.at-tableAt))
		module = append(module, dataAddr+uint64(b.at), uint64(len(b.bytes)), uint64(len(b.bytes)))
	}
	copy(m.data[tableAt:], header)
	copy(m.data[p.trees.at:], p.trees.bytes)
	text := uint64(textAddr)
	if l.text == wasmPCs || l.text == wasmIndexes {
		text = 0
	}
	module = append(module, dataAddr+uint64(p.records.at), modelCount+1, modelCount+1, 0, textAddr, end, text)
	for len(module) < 50 { // decoys, two of them a whole record off
		module = append(module, dataAddr+uint64(p.trees.at+[]int{-16, 20, -3000, 4, -5000}[len(module)%5]))
	}
	if l.gofunc != 0 {
		module[l.gofunc] = dataAddr + uint64(p.trees.at)
	}
	if l.text == splitText {
		const piecesAt, half = 448, 256 * modelCount / 2
		copy(module[l.gofunc+2:], []uint64{dataAddr + piecesAt, 2, 2})
		copy(m.data[piecesAt:], l.put(nil, l.wordSize, 0, half, textAddr, half, 2*half, textAddr+half+splitGap))
	}
	copy(m.data, l.put(nil, l.wordSize, module...))
	return m
}

func (m *model) addFunction(p *parts, place, field int, random *rand.Rand) {
	entry, stored := m.place(place)
	f := modelFunction{entry: entry, recordAt: p.records.at + len(p.records.bytes), treeAt: p.trees.at + len(p.trees.bytes)}
	// Scope 0 is the function. Scope n is called by instruction n-1.
	scopes, nameAt := make([]symbolize.Frame, 2+random.IntN(4)), []uint64{}
	for i := range scopes {
		scopes[i] = symbolize.Frame{Function: fmt.Sprintf("p.f%d_%d", place, i), Entry: entry, Inlined: i > 0, Source: pclntab.Source}
		if m.release >= 20 {
			scopes[i].StartLine = 1 + random.IntN(1<<random.IntN(31))
		}
		nameAt = append(nameAt, p.names.add([]byte(scopes[i].Function+"\x00")))
	}
	var calls, files, lines []int
	for pc := range len(scopes) + random.IntN(16) {
		scope := random.IntN(min(pc+1, len(scopes)))
		if pc == len(scopes)-1 {
			scope = pc
		}
		calls, files, lines = append(calls, scope-1), append(files, 1+random.IntN(2)), append(lines, scopes[scope].StartLine+1+random.IntN(100))
		frames := []symbolize.Frame{scopes[scope]}
		frames[0].File, frames[0].Line = modelFiles[files[pc]], lines[pc]
		if scope > 0 {
			frames = append(frames, f.frames[scope-1]...)
		}
		f.frames = append(f.frames, frames)
	}
	for site, callee := range scopes[1:] {
		if m.release >= 20 {
			p.trees.add(m.put(nil, 4, 0, nameAt[site+1], uint64(site)*quantum, uint64(callee.StartLine)))
		} else {
			p.trees.add(m.put(nil, 4, 0, 0, uint64(lines[site]), nameAt[site+1], uint64(site)*quantum))
		}
	}
	const pcTables, unit = 4, 1
	r := m.put(m.put(nil, field, stored), 4, nameAt[0], 0, 0, 0, p.pcTables.add(pcTable(files)), p.pcTables.add(pcTable(lines)), pcTables, unit)
	if m.release >= 20 {
		r = m.put(r, 4, uint64(scopes[0].StartLine))
	}
	r = m.put(append(r, 0, 0, 0, 4), 4, 0, 0, p.pcTables.add(pcTable(calls)), 0)
	tree := uint64(f.treeAt - p.trees.at)
	if m.release < 18 {
		r, tree = append(r, make([]byte, len(r)%field)...), dataAddr+uint64(f.treeAt)
	}
	p.records.add(m.put(r, field, 0, 0, 0, tree))
	m.functions = append(m.functions, f)
}

func (m *model) image(r io.ReaderAt) pclntab.Image {
	var order binary.ByteOrder
	if m.bigEndian {
		order = binary.BigEndian
	}
	return pclntab.Image{WordSize: m.wordSize, ByteOrder: order, Regions: []pclntab.Region{
		{Addr: dataAddr, Data: io.NewSectionReader(r, 0, int64(len(m.data))), Search: true},
	}}
}

func (m *model) open() (*pclntab.Table, error) { return pclntab.New(m.image(bytes.NewReader(m.data))) }

// differs returns the first wrong answer for f, or nil.
func (f *modelFunction) differs(table *pclntab.Table) error {
	for offset := range quantum*len(f.frames) + quantum {
		var want []symbolize.Frame
		wantErr := symbolize.ErrNotFound
		if offset/quantum < len(f.frames) {
			want, wantErr = f.frames[offset/quantum], nil
		}
		if got, err := table.Resolve(nil, f.entry+uint64(offset)); err != wantErr || !slices.Equal(got, want) {
			return errors.Join(fmt.Errorf("%#x+%d: got %+v, want %+v", f.entry, offset, got, want), err)
		}
	}
	return nil
}
