// Package cursor reads numbers and strings from untrusted bytes.
package cursor

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// A Cursor reads Data from Pos on. A read that does not fit gives zero, or
// what there was of a LEB128 number, and leaves Pos past the end for good. So
// a decoder reads straight through and asks [Cursor.Short] once.
type Cursor struct {
	Data      []byte
	Pos       int
	BigEndian bool
}

// IsBigEndian tells the two byte orders apart, so that inner loops need not
// call through the interface.
func IsBigEndian(order binary.ByteOrder) bool {
	return order.Uint16([]byte{0, 1}) == 1
}

// Short reports whether a read has run past the end.
func (c *Cursor) Short() bool { return c.Pos > len(c.Data) }

// Left is the number of unread bytes.
func (c *Cursor) Left() int { return max(len(c.Data)-c.Pos, 0) }

// Fail makes the cursor short.
func (c *Cursor) Fail() { c.Pos = len(c.Data) + 1 }

// Skip steps over n bytes.
func (c *Cursor) Skip(n uint64) {
	if n > uint64(c.Left()) {
		c.Fail()
		return
	}
	c.Pos += int(n)
}

// Bytes returns the next n bytes without copying them.
func (c *Cursor) Bytes(n uint64) []byte {
	start := c.Pos
	if c.Skip(n); c.Short() {
		return nil
	}
	return c.Data[start:c.Pos]
}

// CString returns the bytes before the next NUL, and steps over the NUL.
func (c *Cursor) CString() []byte {
	if c.Pos < len(c.Data) {
		rest := c.Data[c.Pos:]
		if n := bytes.IndexByte(rest, 0); n >= 0 {
			c.Pos += n + 1
			return rest[:n]
		}
	}
	c.Fail()
	return nil
}

// U8 reads one byte.
func (c *Cursor) U8() uint8 {
	if pos := c.Pos; uint(pos) < uint(len(c.Data)) {
		c.Pos++
		return c.Data[pos]
	}
	c.Fail()
	return 0
}

// U16 reads two bytes.
func (c *Cursor) U16() uint16 { return uint16(c.Uint(2)) }

// U32 reads four bytes.
func (c *Cursor) U32() uint32 { return uint32(c.Uint(4)) }

// U64 reads eight bytes.
func (c *Cursor) U64() uint64 { return c.Uint(8) }

// Uint reads an unsigned number of size bytes, from 0 to 8.
func (c *Cursor) Uint(size int) uint64 {
	var word uint64
	if c.Pos <= len(c.Data)-8 {
		word = binary.LittleEndian.Uint64(c.Data[c.Pos:])
		c.Pos += size
	} else {
		for i, b := range c.Bytes(uint64(size)) {
			word |= uint64(b) << (8 * i)
		}
	}
	unused := uint(64 - 8*size)
	if c.BigEndian {
		return bits.ReverseBytes64(word) >> unused
	}
	return word << unused >> unused
}

// ULEB reads an unsigned LEB128 number. Producers pad these, so any length is
// allowed, and bits past the 64th are dropped.
func (c *Cursor) ULEB() (value uint64) {
	for shift := uint(0); ; shift += 7 {
		b := c.U8()
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return value
		}
	}
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	start := c.Pos
	value := c.ULEB()
	unused := 64 - 7*min(c.Pos-start, 10)
	if unused <= 0 {
		return int64(value)
	}
	return int64(value) << unused >> unused
}
