package wazerotrace

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"

	"github.com/symkit/symkit/internal/cursor"
)

// No API of wazero tells where an instruction trapped. Its error text does, but
// only for code that its own DWARF 4 reader finds a line for. So each module
// gets DWARF that puts all its code on line 1 of a file whose name is a tag for
// the module, and every frame then reads "0x27: TAG:1". Having DWARF also makes
// wazero keep the offsets that its stack iterator gives.

// tagOf depends on the bytes alone, so that wazero's caches still hit.
func tagOf(module []byte) string {
	sum := sha256.Sum256(module)
	return "wazerotrace-" + hex.EncodeToString(sum[:12])
}

// withTag returns a copy of module with that DWARF at its end, where it moves
// no code, and where wazero prefers it to earlier sections of the same names.
func withTag(module []byte, tag string) []byte {
	if !endsAtSection(module) {
		return module // for wazero to refuse; more bytes could hide the cut
	}
	// wazero takes 0 and the top of 32 bits for the marks of dead code.
	low := binary.LittleEndian.AppendUint32(nil, 1)
	high := binary.LittleEndian.AppendUint32(nil, math.MaxInt32)

	abbrev := []byte{
		1, 0x11, 0, // a compile unit without children
		0x10, 0x17, // DW_AT_stmt_list, an offset
		0x11, 0x01, // DW_AT_low_pc, an address
		0x12, 0x01, // DW_AT_high_pc, an address
		0, 0, 0,
	}
	info := sized(
		[]byte{4, 0, 0, 0, 0, 0, 4}, // version, abbreviation offset, address size
		[]byte{1, 0, 0, 0, 0}, low, high,
	)
	setAddress, addRow, endSequence := []byte{0, 5, 2}, []byte{1}, []byte{0, 1, 1}
	line := sized(
		[]byte{4, 0}, // version
		sized(
			[]byte{1, 1, 1, 0, 1, 2, 0}, // the line machine, with one standard opcode
			[]byte{0},                   // no directories
			[]byte(tag), []byte{0, 0, 0, 0, 0},
		),
		setAddress, low, addRow,
		setAddress, high, endSequence,
	)
	return slices.Concat(module,
		customSection(".debug_abbrev", abbrev),
		customSection(".debug_info", info),
		customSection(".debug_line", line))
}

func endsAtSection(module []byte) bool {
	c := cursor.Cursor{Data: module}
	c.Bytes(8) // magic and version
	for c.Left() > 0 && !c.Short() {
		c.U8()
		c.Bytes(c.ULEB())
	}
	return !c.Short()
}

// sized joins parts behind their DWARF length.
func sized(parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func customSection(name string, payload []byte) []byte {
	body := slices.Concat([]byte{byte(len(name))}, []byte(name), payload)
	return append(binary.AppendUvarint([]byte{0}, uint64(len(body))), body...)
}
