package pefile

import (
	"errors"
	"slices"

	"github.com/symkit/symkit/internal/cursor"
)

// ErrNotManaged is the error for a file that has no .NET metadata.
var ErrNotManaged = errors.New("not a .NET assembly")

// Metadata returns the metadata of a .NET assembly, or its start if the file is cut short.
func (f *File) Metadata() ([]byte, error) {
	const name = ".NET metadata"
	d := f.directories[clrDirectory]
	if !f.has(d) {
		return nil, ErrNotManaged
	}
	header, err := f.loadAt("CLR header", d.rva, 16)
	if err != nil {
		return nil, err
	}
	c := cursor.Cursor{Data: header, Pos: 8}
	rva, size := c.U32(), uint64(c.U32())
	offset, err := f.offsetOf(name, rva, size)
	if err != nil {
		return nil, err
	}
	return f.loadStart(name, offset, size)
}

// loadStart reads as much of a range as the file has.
func (f *File) loadStart(name string, offset, size uint64) ([]byte, error) {
	if offset < uint64(f.Size) {
		size = min(size, uint64(f.Size)-offset)
	}
	return f.load(name, offset, size)
}

// A PortablePDB is what an assembly knows of its PDB.
type PortablePDB struct {
	ID       []byte // the GUID as it is stored and the entry's time stamp, or nil if there is no such PDB
	Path     string
	Embedded []byte // the compressed file, if it is inside
}

// PortablePDB reads the debug directory. With an error, it returns what came before.
func (f *File) PortablePDB() (link PortablePDB, err error) {
	const (
		table, entrySize, headerSize = "debug directory", 28, 24
		typeCodeView, typeEmbedded   = 2, 17
		// A ReadyToRun image also has an entry for a native PDB, without this.
		portableVersion = 0x504d
	)
	d := f.directories[debugDirectory]
	if !f.has(d) {
		return link, nil
	}
	entries, err := f.loadAt(table, d.rva, min(uint64(d.size/entrySize), maxDebugEntries)*entrySize)
	for c := (cursor.Cursor{Data: entries}); c.Left() > 0 && err == nil; {
		c.Skip(4)
		stamp, _, minor := c.Bytes(4), c.U16(), c.U16()
		kind, size, _, offset := c.U32(), uint64(c.U32()), c.U32(), uint64(c.U32())
		switch {
		case kind == typeCodeView && minor == portableVersion && size >= headerSize && link.ID == nil:
			var data []byte
			data, err = f.load("CodeView record", offset, min(size, headerSize+maxPath))
			if err == nil {
				link.ID, link.Path = slices.Concat(data[4:20], stamp), untilNUL(data[headerSize:])
			}
		case kind == typeEmbedded && link.Embedded == nil:
			link.Embedded, err = f.loadStart("embedded PDB", offset, size)
		}
	}
	return link, err
}
