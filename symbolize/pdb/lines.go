package pdb

import (
	"cmp"
	"slices"
	"sort"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// A lineTable has the lines of the outermost function, also for inlined code.
type lineTable struct {
	start, end uint64
	blocks     extent
	hasColumns bool
	decoded    once.Cell[rows]
}

// A row is the position of a run of code.
type row struct {
	start, end   uint32
	line, column uint32
	file         string
}

// rows rise by their starts. Of those that share one, the last counts.
type rows []row

func (r rows) sort() {
	slices.SortStableFunc(r, func(a, b row) int { return cmp.Compare(a.start, b.start) })
}

// place gives a frame the position at addr, if there is one, and lowers span.Last to its end.
func (r rows) place(frame *symbolize.Frame, addr uint64, span *rangetab.Span) {
	next := sort.Search(len(r), func(i int) bool { return uint64(r[i].start) > addr })
	if next < len(r) {
		span.Last = min(span.Last, uint64(r[next].start)-1)
	}
	if next == 0 || addr >= uint64(r[next-1].end) {
		return
	}
	at := &r[next-1]
	span.Last = min(span.Last, uint64(at.end)-1)
	frame.File = at.file
	// These two tell a debugger how to step, and are no lines.
	if at.line != 0xFEEFEE && at.line != 0xF00F00 && at.line < 1<<24 {
		frame.Line, frame.Column = int(at.line), int(at.column)
	}
}

func (f *File) readLines(m *module, t *lineTable, result *rows) error {
	data, err := f.read(m.Section, t.blocks.offset, t.blocks.size)
	if err != nil {
		return err
	}
	all := make(rows, 0, len(data)/8)
	for c := (cursor.Cursor{Data: data}); c.Left() > 0; {
		file, count := c.U32(), uint64(c.U32())
		c.Skip(4) // the size, which follows from the count
		lines, columns := cursor.Cursor{Data: c.Bytes(8 * count)}, cursor.Cursor{}
		if t.hasColumns {
			columns.Data = c.Bytes(4 * count)
		}
		if c.Short() {
			return m.Damage(t.blocks.offset, "a block of lines is cut short")
		}
		name, err := f.fileName(m, file)
		if err != nil {
			return err
		}
		for range count {
			all = append(all, row{uint32(t.start) + lines.U32(), uint32(t.end), lines.U32() & 0xFFFFFF, columns.U32() & 0xFFFF, name})
		}
	}
	all.sort()
	*result = all
	f.memory.Add(meter.Slice(all))
	return nil
}
