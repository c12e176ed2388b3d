package pclntab

import (
	"slices"

	"github.com/symkit/symkit/symbolize"
)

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
		if err != nil && !symbolize.IsPermanent(err) {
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
			} else if err != nil && !symbolize.IsPermanent(err) {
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

// treeFits is stricter than readTree, which the tree of a neighbour can
// satisfy. It wants whole names, and lines that agree with the line table. A
// line directive can break that, but only costs a vote.
func (d *decoder) treeFits(base uint64) (bool, error) {
	if err := d.readTree(base); err != nil {
		return false, err
	}
	old := d.header.format < go120
	for _, c := range d.tree {
		if c.nameAt == 0 || old && c.siteLine != valueAt(d.lines, c.site) {
			return false, nil
		}
		if before, err := d.header.names.String(uint64(c.nameAt - 1)); before != "" || err != nil {
			return false, err
		}
	}
	const maxCalleeLines = 1000
	for _, r := range d.calls {
		if !old && r.value >= 0 && uint32(valueAt(d.lines, r.end-1)-d.tree[r.value].startLine) > maxCalleeLines {
			return false, nil
		}
	}
	return true, nil
}
