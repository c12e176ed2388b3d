package pclntab

// A call is a record of a function's inline tree.
type call struct {
	name      string
	nameAt    uint32
	site      uint32 // offset of an instruction that has the position of the call
	siteLine  int32  // before Go 1.20
	startLine int32  // from Go 1.20 on
	depth     int32
}

// maxDepth is far above the dozen levels that the inliner's budget allows.
const maxDepth = 1000

// callSize is larger before Go 1.20, when a record also had its parent and the
// position of the call.
func (h *header) callSize() uint64 {
	if h.format >= go120 {
		return 16
	}
	return 20
}

// readTree sets tree to the calls that the function's code refers to. It
// checks that each leads outwards to the function itself.
func (d *decoder) readTree(base uint64) error {
	h := d.header
	d.tree = d.tree[:0]
	var count int64
	for _, r := range d.calls {
		count = max(count, int64(r.value)+1)
	}
	if count == 0 {
		return nil
	}
	// Each call has an instruction of its own as its site.
	if !d.record.hasTree || count > int64(d.size) {
		return h.table.Damage(d.record.at, "a function refers to %d inlined calls that it cannot have", count)
	}
	data, err := h.memory.bytes(&d.window, base+d.record.tree, uint64(count)*h.callSize())
	if err != nil {
		return err
	}
	for r := h.memory.cursor(data); r.Left() > 0; {
		c := call{depth: 1}
		if r.Skip(4); h.format >= go120 {
			c.nameAt, c.site, c.startLine = r.U32(), r.U32(), int32(r.U32())
		} else {
			r.Skip(4)
			c.siteLine, c.nameAt, c.site = int32(r.U32()), r.U32(), r.U32()
		}
		if c.site >= d.size {
			return h.table.Damage(d.record.at, "inlined call %d is made from outside its function", len(d.tree))
		}
		if parent := valueAt(d.calls, c.site); int(parent) >= len(d.tree) {
			return h.table.Damage(d.record.at, "inlined call %d is made from call %d, which is not before it", len(d.tree), parent)
		} else if parent >= 0 {
			c.depth += d.tree[parent].depth
		}
		if c.depth > maxDepth {
			return h.table.Damage(d.record.at, "inlined calls nest over %d deep", maxDepth)
		}
		if c.name, err = h.names.String(uint64(c.nameAt)); err != nil {
			return err
		}
		if c.name == "" {
			return h.table.Damage(d.record.at, "inlined call %d has no name", len(d.tree))
		}
		d.tree = append(d.tree, c)
		d.work += 4 + int64(len(c.name)/64)
	}
	return nil
}

// valueAt returns the value at an offset that runs cover.
func valueAt(runs []run, offset uint32) int32 {
	for len(runs) > 1 {
		half := len(runs) / 2
		if runs[half-1].end <= offset {
			runs = runs[half:]
		} else {
			runs = runs[:half]
		}
	}
	return runs[0].value
}
