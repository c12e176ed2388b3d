package gsym

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/section"
)

// A header says where the tables are. After it come the start of each function,
// the offset of each function's record, and the file table.
type header struct {
	bigEndian              bool
	startSize              uint8  // bytes for each start
	base                   uint64 // what the starts count from
	count                  uint32 // of functions
	stringsAt, stringsSize uint32
	id                     []byte
}

func (h *header) offsetsAt() uint64 {
	return alignUp(headerSize+uint64(h.count)*uint64(h.startSize), 4)
}

func (h *header) filesAt() uint64 { return h.offsetsAt() + 4*uint64(h.count) }

func (h *header) cursor(data []byte) cursor.Cursor {
	return cursor.Cursor{Data: data, BigEndian: h.bigEndian}
}

func (h *header) read(file *section.Section) error {
	data, err := file.Bytes(0, min(file.Size, headerSize))
	if err != nil {
		return err
	}
	c := h.cursor(data)
	switch c.U32() {
	case magic:
	case bits.ReverseBytes32(magic):
		h.bigEndian, c.BigEndian = true, true
	default:
		return ErrFormat
	}
	if v := c.U16(); v != version && !c.Short() {
		return fmt.Errorf("%w %d: only version %d can be read", ErrVersion, v, version)
	}
	h.startSize = c.U8()
	idSize := c.U8()
	h.base, h.count, h.stringsAt, h.stringsSize = c.U64(), c.U32(), c.U32(), c.U32()
	id := c.Bytes(maxIDSize)
	switch {
	case c.Short():
		return file.Damage(file.Size, "the file is cut short")
	case h.startSize > 8 || bits.OnesCount8(h.startSize) != 1:
		return file.Damage(6, "addresses have %d bytes, and not 1, 2, 4 or 8", h.startSize)
	case idSize > maxIDSize:
		return file.Damage(7, "a build ID of %d bytes exceeds the limit of %d", idSize, maxIDSize)
	case h.filesAt()+4 > file.Size:
		return file.Damage(16, "the file is cut short: the tables of %d functions do not fit its %d bytes", h.count, file.Size)
	case uint64(h.stringsAt)+uint64(h.stringsSize) > file.Size:
		return file.Damage(20, "the file is cut short: its strings do not fit its %d bytes", file.Size)
	}
	if idSize > 0 {
		h.id = id[:idSize]
	}
	return nil
}

// append always writes little-endian, so that the bytes do not depend on the host.
func (h *header) append(out []byte) []byte {
	var id [maxIDSize]byte
	out = binary.LittleEndian.AppendUint16(appendU32(out, magic), version)
	out = append(out, h.startSize, uint8(copy(id[:], h.id)))
	out = binary.LittleEndian.AppendUint64(out, h.base)
	out = appendU32(appendU32(appendU32(out, h.count), h.stringsAt), h.stringsSize)
	return append(out, id[:]...)
}

func appendU32(out []byte, n uint32) []byte { return binary.LittleEndian.AppendUint32(out, n) }
