package pclntab

import "github.com/symkit/symkit/internal/section"

// A format is named for the release that introduced it.
type format uint8

const (
	go12  format = iota + 1 // one blob, with absolute addresses
	go116                   // separate parts, and file numbers by compilation unit
	go118                   // offsets in place of addresses
	go120                   // start lines, and smaller inline records
)

var formats = map[uint32]format{0xfffffffb: go12, 0xfffffffa: go116, 0xfffffff0: go118, 0xfffffff1: go120}

// A header says where the parts of a table are.
type header struct {
	memory  *memory
	table   *section.Section // to the end of its region, since no field has its size
	addr    uint64
	format  format
	quantum uint64 // the unit of steps in PC tables
	count   uint64 // of functions
	text    uint64 // where the code starts; Go 1.18 to 1.25 only

	// Offsets into the table.
	namesAt, unitsAt, filesAt, pcTablesAt, recordsAt, listAt uint64

	names, files *section.Cache
	// units turns a unit's file numbers into offsets into files.
	units *section.Cache
}

// maxFunctions is some fifty times what the largest programs have.
const maxFunctions = 1 << 24

func readHeader(mem *memory, addr uint64) (*header, error) {
	r, offset, err := mem.locate(addr)
	if err != nil {
		return nil, err
	}
	h := &header{memory: mem, addr: addr}
	if h.table, err = r.Slice(offset, r.Size-offset); err != nil {
		return nil, err
	}
	h.table.Name = Source
	data, err := h.table.Bytes(0, uint64(8+8*mem.wordSize))
	if err != nil {
		return nil, err
	}
	c := mem.cursor(data)
	magic, padding, quantum, wordSize := c.U32(), c.U16(), c.U8(), int(c.U8())
	h.format, h.quantum, h.count = formats[magic], uint64(quantum), c.Uint(mem.wordSize)
	switch {
	case magic>>4 == 0xfffffff && h.format == 0 && padding == 0:
		return nil, h.table.Unsupported(0, "the unknown format %#x", magic)
	case h.format == 0 || padding != 0:
		return nil, h.table.Damage(0, "unknown format % x", data[:6])
	case quantum != 1 && quantum != 2 && quantum != 4 || wordSize != mem.wordSize:
		return nil, h.table.Damage(6, "instructions of %d bytes and pointers of %d do not fit the file", quantum, wordSize)
	case h.count == 0 || h.count > maxFunctions:
		return nil, h.table.Damage(8, "%d functions: want 1 to %d", h.count, maxFunctions)
	case h.format == go12:
		h.listAt = uint64(c.Pos)
		return h, h.openBlob()
	}
	c.Skip(uint64(wordSize)) // the number of files
	if h.format >= go118 {
		h.text = c.Uint(wordSize)
	}
	for _, part := range []*uint64{&h.namesAt, &h.unitsAt, &h.filesAt, &h.pcTablesAt, &h.recordsAt} {
		*part = c.Uint(wordSize)
	}
	h.listAt = h.recordsAt
	if h.names, err = h.part(h.namesAt, h.unitsAt); err != nil {
		return nil, err
	}
	if h.units, err = h.part(h.unitsAt, h.filesAt); err != nil {
		return nil, err
	}
	h.files, err = h.part(h.filesAt, h.pcTablesAt)
	return h, err
}

// openBlob finds the parts of the oldest format, where all offsets count from
// the start of the table and all functions share one list of files.
func (h *header) openBlob() error {
	h.names = section.NewCache(h.table).Metered(&h.memory.kept)
	h.files = h.names
	at, err := h.names.Uint(h.listAt+h.listSize(), 4, h.memory.bigEndian)
	if err == nil {
		h.units, err = h.part(at, h.table.Size)
	}
	return err
}

func (h *header) part(start, end uint64) (*section.Cache, error) {
	if start > end {
		return nil, h.table.Damage(0, "a part starts at %#x, after its end at %#x", start, end)
	}
	s, err := h.table.Slice(start, end-start)
	if err != nil {
		return nil, err
	}
	return section.NewCache(s).Metered(&h.memory.kept), nil
}

// fieldSize is the size of a function's entry, and of a reference to its data.
func (h *header) fieldSize() int {
	if h.format >= go118 {
		return 4
	}
	return h.memory.wordSize
}

// listSize is the size of the list of functions: an entry and the offset of a
// record for each, and then the end of the last.
func (h *header) listSize() uint64 { return (2*h.count + 1) * uint64(h.fieldSize()) }

// file returns the path that has the given number in a unit, or "".
func (h *header) file(unit uint32, number int32) (string, error) {
	if number < 0 {
		return "", nil
	}
	offset, err := h.units.Uint(4*(uint64(unit)+uint64(number)), 4, h.memory.bigEndian)
	if err != nil || offset == absent {
		return "", err
	}
	return h.files.String(offset)
}

// absent stands in a 32-bit offset that leads nowhere.
const absent = 1<<32 - 1
