package report

import (
	"cmp"
	"slices"

	"github.com/symkit/symkit/internal/addrbits"
)

// No process has more, and adding one takes time in proportion.
const maxRegions = 1 << 14

// A region is a part of a process that a report lists, from start to last.
type region struct {
	start, last uint64
	module      *Module
	addr        uint64 // in the module, of its start
}

// regions are sorted, and do not overlap.
type regions []region

// above returns the index of the first region that ends at or after addr.
func (rs regions) above(addr uint64) int {
	i, _ := slices.BinarySearchFunc(rs, addr, func(r region, addr uint64) int { return cmp.Compare(r.last, addr) })
	return i
}

// overlap returns a region that shares an address with r, or nil.
func (rs regions) overlap(r region) *region {
	if i := rs.above(r.start); i < len(rs) && rs[i].start <= r.last {
		return &rs[i]
	}
	return nil
}

// add ignores a region that is empty, overlaps another or is one too many.
func (rs *regions) add(r region) {
	if r.start <= r.last && len(*rs) < maxRegions && rs.overlap(r) == nil {
		*rs = slices.Insert(*rs, rs.above(r.start), r)
	}
}

// find returns the module at an address of the process, or nil, and the address in it.
func (rs regions) find(addr uint64) (*Module, uint64) {
	r := rs.overlap(region{start: addr, last: addr})
	if r == nil {
		return nil, 0
	}
	return r.module, addr - r.start + r.addr
}

// findSigned is like find for an address that may have a tag or a signature.
func (rs regions) findSigned(addr uint64) (*Module, uint64) {
	if module, inside := rs.find(addr); module != nil || len(rs) == 0 {
		return module, inside
	}
	return rs.find(addrbits.Unsigned(addr, rs[len(rs)-1].last))
}
