package etw

import (
	"encoding/binary"

	"github.com/symkit/symkit/internal/cursor"
)

// An .etl file is a run of buffers, each a header and then 8-aligned records.
const (
	bufferHeaderSize = 72
	maxBufferSize    = 16 << 20 // the most that Windows allows
	bufferCompressed = 0x40

	// The first record describes the session, and starts with its buffer size.
	sessionOffset = bufferHeaderSize + 32
	fileHeadSize  = sessionOffset + 4

	eventHeaderSize = 80
	hasExtendedData = 1
	processGroup    = 3
	padding         = 0xffffffff
)

// The types of record header, in a record's third byte.
const (
	system32, system64     = 0x01, 0x02
	compact32, compact64   = 0x03, 0x04
	perfInfo32, perfInfo64 = 0x10, 0x11
	event32, event64       = 0x12, 0x13
)

// Detect reports whether head is the start of an .etl file.
func Detect(head []byte) bool {
	if len(head) < fileHeadSize {
		return false
	}
	h, first := readBufferHeader(head), head[bufferHeaderSize:]
	return h.size >= fileHeadSize && h.size <= maxBufferSize && h.filled <= h.size &&
		(headerType(first) == system32 || headerType(first) == system64) && first[6] == 0 && first[7] == 0
}

type bufferHeader struct {
	size       uint32 // as stored
	filled     uint32 // with this header, after decompression
	compressed bool
}

func readBufferHeader(b []byte) bufferHeader {
	le := binary.LittleEndian
	h := bufferHeader{size: le.Uint32(b), filled: le.Uint32(b[0x30:]), compressed: b[0x34]&bufferCompressed != 0}
	if h.filled == 0 {
		h.filled = le.Uint32(b[4:])
	}
	return h
}

// headerType returns the type of the record at b, or 0 for a WPP message, whose
// header has none.
func headerType(b []byte) uint8 {
	if b[3]&0xc0 != 0xc0 {
		return 0
	}
	return b[2]
}

// recordSize returns the size that the record at b claims, and that of its
// header. It needs 8 bytes.
func recordSize(b []byte) (size, header int) {
	le := binary.LittleEndian
	switch headerType(b) {
	case system32, system64:
		return int(le.Uint16(b[4:])), 32
	case compact32, compact64:
		return int(le.Uint16(b[4:])), 24
	case perfInfo32, perfInfo64:
		return int(le.Uint16(b[4:])), 16
	case event32, event64:
		return int(le.Uint16(b)), eventHeaderSize
	}
	return int(le.Uint16(b)), 8
}

// readRecord fills in r from b, a whole record with a header of the given size,
// and reports whether it is about code.
func readRecord(r *Record, b []byte, header int) (bool, error) {
	le := binary.LittleEndian
	typ := headerType(b)
	r.WordSize, r.Payload = 8, b[header:]
	if typ == system32 || typ == compact32 || typ == perfInfo32 || typ == event32 {
		r.WordSize = 4
	}
	switch {
	case header == eventHeaderSize:
		r.PID, r.Time = le.Uint32(b[12:]), le.Uint64(b[16:])
		r.Provider = GUID{le.Uint32(b[24:]), le.Uint16(b[28:]), le.Uint16(b[30:]), [8]byte(b[32:])}
		r.ID, r.Version, r.Opcode = le.Uint16(b[40:]), b[42], b[45]
	case header >= 16 && b[7] == processGroup:
		r.Provider, r.Version, r.Opcode = ProcessProvider, b[0], b[6]
		r.Time = le.Uint64(b[8:])
		if header > 16 {
			r.PID, r.Time = le.Uint32(b[12:]), le.Uint64(b[16:])
		}
	default:
		return false, nil
	}
	if kind, _ := classify(r); kind == KindOther {
		return false, nil
	}
	if header == eventHeaderSize && b[4]&hasExtendedData != 0 {
		// Stacks and TraceLogging's schemas come before the payload.
		c := cursor.Cursor{Data: r.Payload}
		for more := true; more && !c.Short(); {
			c.Skip(4)
			more = c.U16()&1 != 0
			c.Skip(uint64(align(int(c.U16()))))
		}
		if c.Short() {
			return false, r.damage("its extended data runs past its end")
		}
		r.Payload = r.Payload[c.Pos:]
	}
	return true, nil
}

func align(n int) int { return (n + 7) &^ 7 }
