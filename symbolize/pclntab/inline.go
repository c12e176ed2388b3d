package pclntab

import (
	"slices"

	"github.com/symkit/symkit/internal/once"
)

// A call is a record of a function's inline tree.
type call struct {
	name      string
	nameAt    uint32
	site      uint32 // offset of an instruction that has the position of the call
	startLine int32
	depth     int32
}

// maxDepth is far above the dozen levels that the inliner's budget allows.
const maxDepth = 1000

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
	// Before Go 1.20, a record also had its parent and the position of the call.
	size, nameAt := 20, 12
	if h.format >= go120 {
		size, nameAt = 16, 4
	}
	data, err := h.memory.bytes(&d.window, base+d.record.tree, uint64(count)*uint64(size))
	if err != nil {
		return err
	}
	for r := h.memory.cursor(data); r.Left() > 0; {
		r.Skip(uint64(nameAt))
		c := call{nameAt: r.U32(), site: r.U32(), depth: 1}
		if h.format >= go120 {
			c.startLine = int32(r.U32())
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
		d.tree = append(d.tree, c)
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

// findTrees sets treeBase to the module's gofunc field, whose place differs
// between releases. It tries each word that could be it on a sample of
// functions, and accepts the one value that suits most of them best.
func (x *index) findTrees(m *module) error {
	const sampleSize, maxTried = 8, 64
	bases := slices.Clone(m[moduleMovable:])
	slices.Sort(bases)
	bases = slices.DeleteFunc(slices.Compact(bases), func(addr uint64) bool {
		_, _, err := x.header.memory.locate(addr)
		return err != nil
	})
	d := newDecoder(x.header)
	defer d.release()
	votes, tried, sampled := make([]int, len(bases)), 0, 0
	for place := uint32(0); int(place) < len(x.functions) && sampled < sampleSize && tried < maxTried; place++ {
		r, err := d.readRecord(x.recordAt(place))
		if err == nil && r.hasTree {
			tried++
			err = d.readFunction(x, place)
		}
		if err != nil && !once.IsDamage(err) {
			return err
		}
		if err != nil || !r.hasTree || d.size == 0 || len(d.calls) < 2 {
			continue
		}
		for i, base := range bases {
			if sampled-votes[i] >= sampleSize/2 {
				continue // it has lost
			}
			if fits, err := d.treeFits(base); fits {
				votes[i]++
			} else if err != nil && !once.IsDamage(err) {
				return err
			}
		}
		sampled++
	}
	if sampled == 0 || len(bases) == 0 {
		x.inlining = tried == 0 // built with inlining off, so there is nothing to find
		return nil
	}
	most := slices.Max(votes)
	if best := slices.Index(votes, most); 2*most > sampled && !slices.Contains(votes[best+1:], most) {
		x.inlining, x.treeBase = true, bases[best]
	}
	return nil
}

// treeFits is stricter than readTree, which zeros would satisfy.
func (d *decoder) treeFits(base uint64) (bool, error) {
	if err := d.readTree(base); err != nil {
		return false, err
	}
	for _, c := range d.tree {
		if c.nameAt == 0 || c.name == "" {
			return false, nil
		}
		if before, err := d.header.names.String(uint64(c.nameAt - 1)); before != "" || err != nil {
			return false, err
		}
	}
	return true, nil
}
