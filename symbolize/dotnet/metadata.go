package dotnet

import (
	"bytes"
	"fmt"
	"math/bits"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/symbolize"
)

const metadataMagic = "BSJB"

// Assemblies and Portable PDBs have the same container, that of ECMA-335 II.24:
// a list of streams, of which one has tables and the others are heaps.
type metadata struct {
	name                string // for errors
	strings, blobs, pdb stream
	tables              [64]table
	cut                 error // a stream passes the end, and only its start is there
}

type stream struct {
	data   []byte
	offset uint64 // in the metadata
}

type table struct {
	stream
	rows    uint32 // as claimed, so data may have fewer
	rowSize int
	widths  []int
}

func (m *metadata) damage(offset uint64, format string, args ...any) error {
	return &symbolize.DamageError{Section: m.name, Offset: offset, Cause: fmt.Sprintf(format, args...)}
}

func (m *metadata) unsupported(offset uint64, feature string) error {
	return &symbolize.UnsupportedError{Section: m.name, Offset: offset, Feature: feature}
}

func parseMetadata(name string, data []byte) (*metadata, error) {
	m := &metadata{name: name}
	c := cursor.Cursor{Data: data}
	if magic := c.Bytes(4); string(magic) != metadataMagic {
		return nil, m.damage(0, "it starts with %q, not %q", magic, metadataMagic)
	}
	c.Skip(8)                   // format version
	c.Skip(uint64(c.U32()) + 2) // runtime version, flags
	var tables stream
	for n := c.U16(); n > 0; n-- {
		offset, size, name := uint64(c.U32()), uint64(c.U32()), string(c.CString())
		c.Skip(uint64(-c.Pos & 3))
		if c.Short() {
			return nil, m.damage(uint64(len(data)), "it ends within its list of streams")
		}
		end := uint64(len(data))
		if offset+size > end && m.cut == nil {
			m.cut = m.damage(end, "it ends before its stream %.32q does", name)
		}
		s := stream{data[min(offset, end):min(offset+size, end)], offset}
		switch name {
		case "#~", "#-":
			tables = s
		case "#Strings":
			m.strings = s
		case "#Blob":
			m.blobs = s
		case "#Pdb":
			m.pdb = s
		case "#JTD":
			return nil, m.unsupported(offset, "a delta of Hot Reload")
		}
	}
	return m, m.layTables(tables)
}

// layTables finds the tables, which follow each other without a directory.
func (m *metadata) layTables(s stream) error {
	const hasExtraWord = 0x40
	c := cursor.Cursor{Data: s.data}
	c.Skip(6)
	heapSizes := c.U8()
	c.Skip(1)
	present := c.U64()
	c.Skip(8) // which are sorted
	for rest := present; rest != 0; rest &= rest - 1 {
		m.tables[bits.TrailingZeros64(rest)].rows = c.U32()
	}
	if heapSizes&hasExtraWord != 0 {
		c.Skip(4)
	}
	if c.Short() {
		return m.damage(s.offset+uint64(len(s.data)), "the header of the tables is not whole")
	}
	at, end := uint64(c.Pos), uint64(len(s.data))
	for id := range m.tables {
		t := &m.tables[id]
		if t.rows > 0 && schema[id] == nil { // so the rest cannot be found, and is not needed
			break
		}
		for _, column := range schema[id] {
			width := column.width(m, heapSizes)
			t.widths = append(t.widths, width)
			t.rowSize += width
		}
		size := uint64(t.rows) * uint64(t.rowSize)
		t.stream = stream{s.data[min(at, end):min(at+size, end)], s.offset + at}
		at += size
	}
	return nil
}

// stored returns how many rows are really there.
func (t *table) stored() int { return len(t.data) / max(t.rowSize, 1) }

// A reader reads cells and heaps. Its first error sticks.
type reader struct {
	*metadata
	err error
}

func (r *reader) fail(offset uint64, format string, args ...any) {
	if r.err == nil {
		r.err = r.damage(offset, format, args...)
	}
}

// cell counts rows from 1, as tokens do, and columns from 0.
func (r *reader) cell(id int, row uint32, column int) uint32 {
	t := &r.tables[id]
	if row == 0 || int64(row) > int64(t.stored()) {
		r.fail(t.offset, "table %#x lacks row %d", id, row)
		return 0
	}
	c := cursor.Cursor{Data: t.data, Pos: int(row-1) * t.rowSize}
	for _, width := range t.widths[:column] {
		c.Pos += width
	}
	return uint32(c.Uint(t.widths[column]))
}

// lastAtMost returns the last row whose column is at most value, or 0. The column is sorted.
func (r *reader) lastAtMost(id, column int, value uint32) uint32 {
	low, high := uint32(0), r.tables[id].rows
	for low < high && r.err == nil {
		if middle := high - (high-low)/2; r.cell(id, middle, column) <= value {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return low
}

func (r *reader) string(index uint32) []byte {
	rest := r.strings.data[min(uint64(index), uint64(len(r.strings.data))):]
	text, _, ended := bytes.Cut(rest[:min(len(rest), maxName)], []byte{0})
	if !ended {
		r.fail(r.strings.offset+uint64(index), "a string does not end within its heap and %d bytes", maxName)
	}
	return text
}

func (r *reader) blob(index uint32) []byte {
	if index == 0 {
		return nil
	}
	c := cursor.Cursor{Data: r.blobs.data}
	c.Skip(uint64(index))
	size, _ := compressed(&c)
	data := c.Bytes(uint64(size))
	if c.Short() {
		r.fail(r.blobs.offset+uint64(index), "a blob passes the end of its heap")
	}
	return data
}

// compressed reads a number of ECMA-335 II.23.2, and says how many bits its form has.
//
//	0xxxxxxx
//	10xxxxxx xxxxxxxx
//	110xxxxx xxxxxxxx xxxxxxxx xxxxxxxx
func compressed(c *cursor.Cursor) (value uint32, bits int) {
	switch first := uint32(c.U8()); {
	case first < 0x80:
		return first, 7
	case first < 0xc0:
		return first&0x3f<<8 | uint32(c.U8()), 14
	case first < 0xe0:
		return first&0x1f<<24 | uint32(c.U8())<<16 | uint32(c.U8())<<8 | uint32(c.U8()), 29
	}
	c.Fail()
	return 0, 7
}

func unsigned(c *cursor.Cursor) int64 {
	value, _ := compressed(c)
	return int64(value)
}

// signed reads two's complement that is rotated left by one.
func signed(c *cursor.Cursor) int64 {
	value, bits := compressed(c)
	return int64(value>>1) - int64(value&1)<<(bits-1)
}
