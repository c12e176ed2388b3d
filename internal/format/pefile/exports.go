package pefile

import (
	"encoding/binary"
	"strings"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/format/symlist"
	"github.com/symkit/symkit/internal/stdcall"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

// Exports reads the exports that have names, or returns [symbolize.ErrStripped].
func (f *File) Exports(source string) (*symtab.Table, error) {
	const table, headerSize = "export table", 40
	parts, err := f.readFunctions()
	if err != nil {
		return nil, err
	}
	d := f.directories[exportDirectory]
	if !f.has(d) {
		return nil, symbolize.ErrStripped
	}
	header, err := f.loadAt(table, d.rva, headerSize)
	if err != nil {
		return nil, err
	}
	c := cursor.Cursor{Data: header, Pos: 20}
	count, named := uint64(c.U32()), uint64(c.U32())
	list, image := symlist.New(table, budget.Of(f)), f.scattered(table)
	if err := list.Expect(max(count, named), 0); err != nil {
		return nil, err
	}
	var addrs, names, ordinals []byte
	if addrs, err = f.loadAt(table, c.U32(), 4*count); err == nil {
		if names, err = f.loadAt(table, c.U32(), 4*named); err == nil {
			ordinals, err = f.loadAt(table, c.U32(), 2*named)
		}
	}
	if err != nil {
		return nil, err
	}
	for i := range named {
		ordinal := uint64(binary.LittleEndian.Uint16(ordinals[2*i:]))
		if ordinal >= count {
			return nil, damage(table, 0, "a name is for export %d of %d", ordinal, count)
		}
		rva := binary.LittleEndian.Uint32(addrs[4*ordinal:])
		in := f.sectionAt(rva)
		if forwarded := rva-d.rva < d.size; forwarded || in == nil {
			continue
		}
		if f.Machine == thumb && in.IsCode() {
			rva &^= 1 // the bit selects the instruction set
		}
		name, err := image.text(binary.LittleEndian.Uint32(names[4*i:]))
		if err != nil {
			return nil, err
		}
		if !list.Spend(len(name)) {
			break
		}
		// Microsoft's linker exports _f@8, and MinGW's f@8, where f may be a mangled name.
		name = stdcall.Undecorate(name, !strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_RN"))
		f.addBounded(list, parts, name, rva, in, false)
	}
	return list.Table(source)
}
