package pdb

import (
	"fmt"
	"slices"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
)

// The kinds of symbol, which Microsoft calls S_THUNK32 and so on.
const (
	symThunk         = 0x1102
	symPublic        = 0x110E
	symLocalProc     = 0x110F
	symGlobalProc    = 0x1110
	symSeparated     = 0x1132
	symLocalProcID   = 0x1146
	symGlobalProcID  = 0x1147
	symInlineSite    = 0x114D
	symInlineSiteEnd = 0x114E
	symInlineSite2   = 0x115D
)

// A module is the outline of what one object file gave.
type module struct {
	*section.Section
	code       rangetab.Table // to an index of procedures
	procedures []procedure
	lined      rangetab.Table // to an index of lineTables
	lineTables []lineTable
	checksums  []byte            // a file goes by the offset of its entry
	origins    map[uint32]origin // by inlinee
	imports    []imported        // the IDs of other modules
	exports    map[uint32]uint32 // from the IDs by which others know its own
}

// A procedure is one run of code: a function, a part separated from one, or a thunk.
type procedure struct {
	start, entry uint64
	symbols      extent // its record, and those inside
	named        extent // the record that has its name
	decoded      once.Cell[function]
}

// An origin is where the lines of an inlined function count from.
type origin struct{ file, line uint32 }

type imported struct {
	module uint32 // its name among the strings
	ids    []byte
}

func (f *File) module(x *index, number int) (*module, error) {
	entry := &x.modules[number]
	return entry.decoded.GetContext(f.ctx, func(m *module) error {
		*m = module{Section: f.stream(fmt.Sprintf("PDB module %d", number), uint32(entry.stream))}
		if entry.stream == noStream {
			return nil
		}
		if entry.c11 > 0 && entry.c13 == 0 {
			f.problems.Add(m.Unsupported(uint64(entry.symbols), "a line table in the C11 form"))
		}
		if err := f.readProcedures(x, m, uint64(entry.symbols)); err != nil {
			return err
		}
		err := f.tolerate(f.readSubsections(x, m, extent{uint64(entry.symbols) + uint64(entry.c11), uint64(entry.c13)}))
		if err == nil {
			f.memory.Add(m.code.Memory(), meter.Slice(m.procedures), m.lined.Memory(), meter.Slice(m.lineTables),
				len(m.checksums), meter.Slice(m.imports), meter.MapEntry/2*(len(m.origins)+len(m.exports)))
		}
		return err
	})
}

// readProcedures fails on damage, since a public would else name the code that is lost.
func (f *File) readProcedures(x *index, m *module, size uint64) error {
	data, err := f.read(m.Section, 0, size)
	if err != nil || size == 0 {
		return err
	}
	c := cursor.Cursor{Data: data}
	if signature := c.U32(); signature != 4 && c.Left() > 0 {
		return m.Unsupported(0, "version %d of the symbols", signature)
	}
	var code rangetab.Builder
	named := make(map[uint64]extent) // the first function at each address
	for c.Left() > 0 {
		at := uint64(c.Pos)
		kind, r := nextRecord(&c)
		if c.Short() {
			return m.Damage(at, "a symbol is cut short")
		}
		r.Skip(4) // its parent
		end := uint64(r.U32())
		var start, entry, length uint64
		var isCode bool
		switch kind {
		case symLocalProc, symGlobalProc, symLocalProcID, symGlobalProcID:
			r.Skip(4)
			length = uint64(r.U32())
			r.Skip(12)
			start, isCode = x.addr(r.U32(), r.U16())
			entry = start
		case symThunk:
			r.Skip(4)
			start, isCode = x.addr(r.U32(), r.U16())
			entry, length = start, uint64(r.U16())
		case symSeparated:
			length = uint64(r.U32())
			r.Skip(4)
			offset, parentOffset := r.U32(), r.U32()
			start, isCode = x.addr(offset, r.U16())
			entry, _ = x.addr(parentOffset, r.U16())
		default:
			continue
		}
		if r.Short() || end > size {
			return m.Damage(at, "a procedure is cut short")
		} else if !isCode {
			continue
		}
		if _, ok := named[start]; !ok && kind != symSeparated && length > 0 {
			named[start] = extent{at, uint64(c.Pos) - at}
		}
		code.Add(start, start+length, uint32(len(m.procedures)))
		m.procedures = append(m.procedures, procedure{start: start, entry: entry, symbols: extent{at, max(end, uint64(c.Pos)) - at}})
		if kind != symSeparated {
			m.procedures[len(m.procedures)-1].named = extent{at, uint64(c.Pos) - at}
		}
	}
	for i := range m.procedures {
		if p := &m.procedures[i]; p.named.size == 0 {
			p.named = named[p.entry]
		}
	}
	m.code = code.Table()
	return nil
}

// readSubsections keeps what came before any damage.
func (f *File) readSubsections(x *index, m *module, part extent) error {
	const lines, checksums, inlineeLines, imports, exports = 0xF2, 0xF4, 0xF6, 0xF7, 0xF8
	data, err := f.read(m.Section, part.offset, part.size)
	var lined rangetab.Builder
	m.origins, m.exports = make(map[uint32]origin), make(map[uint32]uint32)
	for c := (cursor.Cursor{Data: data}); c.Left() > 0 && err == nil; c.Skip(uint64(-c.Pos & 3)) {
		kind, size := c.U32(), uint64(c.U32())
		at := part.offset + uint64(c.Pos)
		r := cursor.Cursor{Data: c.Bytes(size)}
		switch kind {
		case lines:
			start, isCode := x.addr(r.U32(), r.U16())
			hasColumns, length := r.U16()&1 != 0, uint64(r.U32())
			if isCode && !r.Short() {
				lined.Add(start, start+length, uint32(len(m.lineTables)))
				blocks := extent{at + uint64(r.Pos), uint64(r.Left())}
				m.lineTables = append(m.lineTables, lineTable{start: start, end: start + length, blocks: blocks, hasColumns: hasColumns})
			}
		case checksums:
			m.checksums = slices.Clone(r.Data)
		case inlineeLines:
			for listsFiles := r.U32() == 1; r.Left() >= 12; {
				id := r.U32()
				m.origins[id] = origin{r.U32(), r.U32()}
				if listsFiles {
					r.Skip(4 * uint64(r.U32()))
				}
			}
		case imports:
			for r.Left() > 0 {
				m.imports = append(m.imports, imported{r.U32(), slices.Clone(r.Bytes(4 * uint64(r.U32())))})
			}
		case exports:
			for r.Left() >= 8 {
				local := r.U32()
				m.exports[local] = r.U32()
			}
		}
		if c.Short() || r.Short() {
			err = m.Damage(at, "a subsection is cut short")
		}
	}
	m.lined = lined.Table()
	return err
}

// fileName returns "" for a file that the module does not list.
func (f *File) fileName(m *module, file uint32) (string, error) {
	if file%4 != 0 || uint64(file)+4 > uint64(len(m.checksums)) {
		if !f.problems.Full() {
			f.problems.Add(m.Damage(0, "a line is in a file that is not listed"))
		}
		return "", nil
	}
	name, err := f.stringAt(le.Uint32(m.checksums[file:]))
	return name, f.tolerate(err)
}
