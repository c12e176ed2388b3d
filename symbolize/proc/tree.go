package proc

import "math/rand/v2"

// A node is the root of a treap of disjoint regions, and nil is the empty one. It
// never changes: an edit copies one path, so that all the versions of an address
// space, and the spaces forked from it, share the rest.
type node struct {
	region      *region
	left, right *node
	priority    uint32
	count       int32 // of its regions
}

func leaf(r *region) *node { return &node{region: r, priority: rand.Uint32(), count: 1} }

func (n *node) size() int32 {
	if n == nil {
		return 0
	}
	return n.count
}

func (n *node) with(left, right *node) *node {
	if left == n.left && right == n.right {
		return n
	}
	return &node{n.region, left, right, n.priority, 1 + left.size() + right.size()}
}

func (n *node) find(addr uint64) *region {
	for n != nil {
		switch {
		case addr < n.region.Start:
			n = n.left
		case addr >= n.region.End:
			n = n.right
		default:
			return n.region
		}
	}
	return nil
}

func (n *node) appendTo(regions []region) []region {
	if n == nil {
		return regions
	}
	return n.right.appendTo(append(n.left.appendTo(regions), *n.region))
}

// split separates the regions that start below addr from the others.
func (n *node) split(addr uint64) (below, rest *node) {
	switch {
	case n == nil:
		return nil, nil
	case n.region.Start < addr:
		below, rest = n.right.split(addr)
		return n.with(n.left, below), rest
	}
	below, rest = n.left.split(addr)
	return below, n.with(rest, n.right)
}

func join(below, above *node) *node {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case below.priority > above.priority:
		return below.with(below.left, join(below.right, above))
	}
	return above.with(join(below, above.left), above.right)
}

// replace puts middle, which may be nil, in the place of all from start to end.
func (n *node) replace(start, end uint64, middle *node) *node {
	from := start
	if r := n.find(start); r != nil && r.Start < start {
		from, middle = r.Start, join(leaf(r.clip(r.Start, start)), middle)
	}
	if r := n.find(end - 1); r != nil && r.End > end {
		middle = join(middle, leaf(r.clip(end, r.End)))
	}
	below, rest := n.split(from)
	_, above := rest.split(end)
	return join(join(below, middle), above)
}

func (r *region) clip(start, end uint64) *region {
	part := *r
	part.Offset, part.Start, part.End = r.offsetOf(start), start, end
	if r.parts != nil {
		part.parts = new(parts)
	}
	return &part
}
