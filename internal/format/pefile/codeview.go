package pefile

import (
	"encoding/binary"

	"github.com/symkit/symkit/internal/cursor"
)

// A CodeView record identifies a build, and its PDB if it has one.
type CodeView struct {
	GUID [16]byte // in the order in which it is printed
	Age  uint32
	Path string
}

const (
	maxDebugEntries = 256
	maxPath         = 4096
)

// CodeView returns the file's record, or nil if it has none with a GUID.
func (f *File) CodeView() (*CodeView, error) {
	const table, entrySize, typeCodeView, headerSize = "debug directory", 28, 2, 24
	d := f.directories[debugDirectory]
	if !f.has(d) {
		return nil, nil
	}
	count := uint64(d.size / entrySize)
	if count > maxDebugEntries {
		return nil, damage(table, 0, "%d entries exceed the limit of %d", count, maxDebugEntries)
	}
	entries, err := f.loadAt(table, d.rva, count*entrySize)
	for c := (cursor.Cursor{Data: entries}); c.Left() > 0; {
		c.Skip(12)
		kind, size, rva, offset := c.U32(), uint64(c.U32()), c.U32(), uint64(c.U32())
		if kind != typeCodeView || size < headerSize {
			continue
		}
		const name = "CodeView record"
		size = min(size, headerSize+maxPath)
		// Some tools move a section and leave the offset as it was.
		if loaded, err := f.offsetOf(name, rva, size); err == nil {
			offset = loaded
		}
		data, err := f.load(name, offset, size)
		if err != nil {
			return nil, err
		}
		if r := (cursor.Cursor{Data: data}); string(r.Bytes(4)) == "RSDS" {
			record := &CodeView{Path: untilNUL(data[headerSize:])}
			binary.BigEndian.PutUint32(record.GUID[0:], r.U32())
			binary.BigEndian.PutUint16(record.GUID[4:], r.U16())
			binary.BigEndian.PutUint16(record.GUID[6:], r.U16())
			copy(record.GUID[8:], r.Bytes(8))
			record.Age = r.U32()
			return record, nil
		}
	}
	return nil, err
}
