package pclntab

import (
	"sort"

	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// A textMap turns the entries that a table stores into addresses.
type textMap struct {
	base  uint64
	shift uint8
	// pieces are set if the Go linker split the code, as it does for large ARM
	// and PowerPC programs, and a C linker then put stubs in between.
	pieces     []textPiece
	piecesAddr uint64
}

type textPiece struct{ offset, addr uint64 }

func (m *textMap) addr(entry uint64) uint64 {
	if m.pieces == nil {
		return (m.base + entry) << m.shift
	}
	p := m.pieces[sort.Search(len(m.pieces)-1, func(i int) bool { return m.pieces[i+1].offset > entry })]
	return p.addr + entry - p.offset
}

// wasmShift is the width of the counter in a WebAssembly PC. From Go 1.25 on
// the table leaves it out of entries, under the same magic number.
const wasmShift = 16

// mapText finds the rule that takes the table's first entry and its end to
// where the module record has them.
func (t *Table) mapText(first, end uint64) (textMap, error) {
	h, m := t.header, t.module
	switch {
	case h.format < go118:
		return textMap{}, nil
	case m == nil:
		return textMap{base: h.text}, nil
	}
	plain, wasm := textMap{base: m[moduleText]}, textMap{base: m[moduleText], shift: wasmShift}
	startFits, endFits := plain.addr(first) == m[moduleMinPC], plain.addr(end) == m[moduleMaxPC]
	switch {
	case startFits && endFits:
		return plain, nil
	case wasm.addr(first) == m[moduleMinPC] && !startFits:
		return wasm, nil
	}
	for place := moduleMovable; place+2 < len(m); place++ {
		split, err := t.readPieces(m[place], m[place+1], m[place+2])
		if err != nil && !symbolize.IsPermanent(err) {
			return textMap{}, err
		}
		// With one piece, a single wrong field explains the mismatch.
		if len(split.pieces) == 1 && (startFits || endFits) {
			return plain, nil
		}
		if len(split.pieces) > 1 && split.addr(end) == m[moduleMaxPC] {
			return split, nil
		}
	}
	return textMap{}, h.table.Damage(h.listAt, "the functions do not span %#x to %#x, as the module record says", m[moduleMinPC], m[moduleMaxPC])
}

const maxPieces = 4096

// readPieces reads a slice as the module's textsectmap, if it looks like one.
func (t *Table) readPieces(addr, length, capacity uint64) (textMap, error) {
	if length != capacity || length == 0 || length > maxPieces {
		return textMap{}, nil
	}
	mem := t.header.memory
	data, err := mem.bytes(&section.Window{Context: t.ctx}, addr, length*3*uint64(mem.wordSize))
	if err != nil {
		return textMap{}, err
	}
	pieces, c := make([]textPiece, length), mem.cursor(data)
	for i := range pieces {
		pieces[i].offset = c.Uint(mem.wordSize)
		c.Skip(uint64(mem.wordSize)) // its end
		pieces[i].addr = c.Uint(mem.wordSize)
	}
	if pieces[0] != (textPiece{addr: t.module[moduleText]}) {
		return textMap{}, nil
	}
	return textMap{pieces: pieces, piecesAddr: addr}, nil
}
