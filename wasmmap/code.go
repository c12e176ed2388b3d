package wasmmap

import (
	"cmp"
	"iter"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// A Func is a function that a module defines.
type Func struct {
	Index FuncIndex
	Start ModuleOffset // of Body, and what DWARF takes as its entry
	Body  []byte       // its locals and instructions, as part of the module's bytes
}

type codeTable struct {
	table  rangetab.Table // from module offsets to bodies
	bodies []struct{ start, end int }
	damage error
}

func (m *Module) codeTable() *codeTable {
	t, _ := m.code.Get(func(t *codeTable) error {
		var ranges rangetab.Builder
		s := &m.standard[codeSection]
		c := s.cursor()
		t.damage = s.each(&c, "a function body", func() {
			size := len(c.Bytes(c.ULEB()))
			if size == 0 { // it takes at least a count of locals and an end
				c.Fail()
				return
			}
			end := int(s.start) + c.Pos
			ranges.Add(uint64(end-size), uint64(end), uint32(len(t.bodies)))
			t.bodies = append(t.bodies, struct{ start, end int }{start: end - size, end: end})
		})
		t.table = ranges.Table()
		return nil
	})
	return t
}

// Func returns the function with that index. An imported one is a miss, which
// matches [symbolize.ErrNotFound].
func (m *Module) Func(index FuncIndex) (Func, error) {
	first, err := m.ImportedFuncs()
	if err != nil || index < first {
		return Func{}, cmp.Or(err, symbolize.ErrNotFound)
	}
	t := m.codeTable()
	if uint64(index-first) >= uint64(len(t.bodies)) {
		return Func{}, cmp.Or(t.damage, symbolize.ErrNotFound)
	}
	body := t.bodies[index-first]
	return Func{Index: index, Start: ModuleOffset(body.start), Body: m.data[body.start:body.end:body.end]}, nil
}

// FuncAt returns the function whose body holds offset. A miss matches
// [symbolize.ErrNotFound].
func (m *Module) FuncAt(offset ModuleOffset) (Func, error) {
	t := m.codeTable()
	if place := t.table.Find(uint64(offset)); place != rangetab.None {
		first, _ := m.ImportedFuncs()
		return m.Func(first + FuncIndex(place))
	}
	_, inCode := m.CodeOffset(offset)
	switch {
	case t.damage != nil && offset >= m.standard[codeSection].start && (len(t.bodies) == 0 || offset >= ModuleOffset(t.bodies[len(t.bodies)-1].end)):
		return Func{}, t.damage
	case inCode:
		return Func{}, symbolize.ErrBetweenSymbols
	}
	return Func{}, symbolize.ErrUnmapped
}

// CodeOffset converts offset, if it lies within the code section. Use the
// module that ran: stripping moves that section.
func (m *Module) CodeOffset(offset ModuleOffset) (CodeOffset, bool) {
	s := &m.standard[codeSection]
	if offset < s.start || uint64(offset-s.start) >= uint64(len(s.payload)) {
		return 0, false
	}
	return CodeOffset(offset - s.start), true
}

// ModuleOffset is the inverse of [Module.CodeOffset].
func (m *Module) ModuleOffset(offset CodeOffset) (ModuleOffset, bool) {
	s := &m.standard[codeSection]
	if uint64(offset) >= uint64(len(s.payload)) {
		return 0, false
	}
	return s.start + ModuleOffset(offset), true
}

// ByOffset turns a resolver over function indexes, such as a [SymbolMap], into
// one over the module offsets of m. Its frames gain their Entry.
func (m *Module) ByOffset(byIndex symbolize.Resolver) symbolize.Resolver {
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, offset uint64) ([]symbolize.Frame, error) {
		f, err := m.FuncAt(ModuleOffset(offset))
		if err != nil {
			return dst, err
		}
		frames, err := byIndex.Resolve(dst, uint64(f.Index))
		for i := len(dst); i < len(frames); i++ {
			frames[i].Entry = uint64(f.Start)
		}
		return frames, err
	})
}

// A Segment is bytes that a module puts into its memory when it starts.
type Segment struct {
	Addr uint64
	Data []byte // part of the module's bytes
}

// Segments yields the data segments that have a constant address in the first
// memory. It ends with an error if the data section is damaged.
func (m *Module) Segments() iter.Seq2[Segment, error] {
	return func(yield func(Segment, error) bool) {
		const passive, namesMemory = 1, 2
		s, stopped := &m.standard[dataSection], false
		c := s.cursor()
		err := s.each(&c, "a data segment", func() {
			var segment Segment
			var memory uint64
			flags, placed := c.ULEB(), false
			if flags == namesMemory {
				memory = c.ULEB()
			}
			if flags != passive {
				segment.Addr, placed = readConstant(&c)
			}
			segment.Data = c.Bytes(c.ULEB())
			if flags > namesMemory {
				c.Fail()
			}
			if placed && memory == 0 && !c.Short() && !yield(segment, nil) {
				stopped = true
				c.Fail()
			}
		})
		if err != nil && !stopped {
			yield(Segment{}, err)
		}
	}
}

// readConstant reads a constant expression, and its value if it is one number.
func readConstant(c *cursor.Cursor) (value uint64, known bool) {
	for ops := 0; ; ops++ {
		switch c.U8() {
		case 0x0b: // end
			return value, known && ops == 1
		case 0x41: // i32.const
			value, known = uint64(uint32(c.SLEB())), true
		case 0x42: // i64.const
			value, known = uint64(c.SLEB()), true
		case 0x23: // global.get
			c.ULEB()
		case 0x6a, 0x6b, 0x6c, 0x7c, 0x7d, 0x7e: // add, sub, mul
		default:
			c.Fail()
			return 0, false
		}
	}
}
