package pclntab

// A record is what lookups need of the runtime's _func.
type record struct {
	at    uint64 // offset into the table
	entry uint64 // as stored
	name  uint32
	unit  uint32
	// Offsets of PC tables, or 0.
	files, lines, calls uint32
	startLine           int32
	tree                uint64 // an address in Go 1.16 and 1.17, later an offset
	hasTree             bool
}

// Places in the two arrays that end a record, the same since Go 1.16.
const (
	pcdataInlineIndex  = 2
	funcdataInlineTree = 3
)

func (d *decoder) readRecord(at uint64) (r record, err error) {
	h := d.header
	if at >= h.table.Size {
		return r, h.table.Damage(h.listAt, "a function's record at %#x is past the end", at)
	}
	const maxPCTables = 255 // the compiler writes five
	var pcTables uint64
	err = h.memory.parse(&d.window, h.addr+at, func(data []byte) bool {
		c, size := h.memory.cursor(data), h.fieldSize()
		r = record{at: at, entry: c.Uint(size), name: c.U32()}
		d.use(at, c.Pos)
		c.Skip(12) // arguments, deferreturn, stack depths
		d.use(at+uint64(c.Pos), 8)
		r.files, r.lines = c.U32(), c.U32()
		if h.format == go12 {
			return !c.Short()
		}
		counts := c.Pos
		pcTables, r.unit = uint64(c.U32()), c.U32()
		if h.format >= go120 {
			r.startLine = int32(c.U32())
		}
		c.Skip(3) // kind and flags
		d.use(at+uint64(counts), c.Pos+1-counts)
		if c.U8() <= funcdataInlineTree || pcTables <= pcdataInlineIndex || pcTables > maxPCTables {
			return !c.Short()
		}
		c.Skip(4 * pcdataInlineIndex)
		d.use(at+uint64(c.Pos), 4)
		r.calls = c.U32()
		c.Skip(4 * (pcTables - pcdataInlineIndex - 1))
		c.Skip(-(h.addr + at + uint64(c.Pos)) % uint64(size)) // pointers are aligned
		c.Skip(funcdataInlineTree * uint64(size))
		d.use(at+uint64(c.Pos), size)
		r.tree = c.Uint(size)
		r.hasTree = h.format == go116 && r.tree != 0 || h.format > go116 && r.tree != absent
		return !c.Short()
	})
	if err == nil && pcTables > maxPCTables {
		err = h.table.Damage(at, "a function has %d PC tables: want at most %d", pcTables, maxPCTables)
	}
	return r, err
}
