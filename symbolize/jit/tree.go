package jit

// A tree is a B+ tree of entries by start. General ones compare through a
// function and keep keys among values, which costs a lookup among a million
// several more cache misses.
//
// An inner node has the exact least key of each child, so the entry at or
// before any key is in the leaf that the key leads to.
type tree struct {
	root   child
	height int // of the inner nodes
	len    int
}

// A child is an inner node, or at the bottom a leaf.
type child struct {
	inner *node[child]
	leaf  *node[entry]
}

const (
	// Leaves are about 1.5 KiB. Searching goes by groups of a cache line.
	width = 32
	group = 8
	// The tree grows only when a full root splits, so reaching
	// this height would take over 2⁶⁰ changes.
	maxHeight = 16
)

type node[V any] struct {
	n      int
	keys   [width]uint64
	values [width]V
}

// upTo returns the place of the last key that is at most key, or -1. It
// counts rather than branches, so that its loads overlap.
func (n *node[V]) upTo(key uint64) int {
	first := 0
	for i := group; i < n.n; i += group {
		if n.keys[i%width] <= key {
			first = i
		}
	}
	last := first - 1
	for i := first; i < min(first+group, n.n); i++ {
		if n.keys[i%width] <= key {
			last = i
		}
	}
	return last
}

// insert puts a value at place i. If that takes a split, it returns the new
// right half, which after the end of the tree starts empty: most code is
// added in rising order.
func (n *node[V]) insert(i int, key uint64, value V, atEnd bool) (right *node[V]) {
	if n.n == width {
		keep := width / 2
		if atEnd {
			keep = width
		}
		right = new(node[V])
		if n.moveTo(right, keep); i >= keep {
			n, i = right, i-keep
		}
	}
	copy(n.keys[i+1:], n.keys[i:n.n])
	copy(n.values[i+1:], n.values[i:n.n])
	n.keys[i], n.values[i] = key, value
	n.n++
	return right
}

// moveTo appends the values from place first on to other.
func (n *node[V]) moveTo(other *node[V], first int) {
	copy(other.keys[other.n:], n.keys[first:n.n])
	other.n += copy(other.values[other.n:], n.values[first:n.n])
	clear(n.values[first:n.n])
	n.n = first
}

func (n *node[V]) remove(i int) {
	copy(n.keys[i:], n.keys[i+1:n.n])
	copy(n.values[i:], n.values[i+1:n.n])
	n.n--
	clear(n.values[n.n:][:1])
}

func (t *tree) floor(key uint64) (uint64, *entry) {
	c := t.root
	for range t.height {
		c = c.inner.values[max(c.inner.upTo(key), 0)]
	}
	if c.leaf != nil {
		if i := c.leaf.upTo(key); i >= 0 {
			return c.leaf.keys[i], &c.leaf.values[i]
		}
	}
	return 0, nil
}

// A cursor is the way to an entry, or to just before the first.
type cursor struct {
	inner  [maxHeight]*node[child]
	places [maxHeight]uint8
	leaf   *node[entry]
	place  int
}

// seek is like floor, and leaves at there for an insert or remove.
func (t *tree) seek(at *cursor, key uint64) (uint64, *entry) {
	c := t.root
	for level := range t.height {
		i := max(c.inner.upTo(key), 0)
		at.inner[level], at.places[level], c = c.inner, uint8(i), c.inner.values[i]
	}
	if at.leaf, at.place = c.leaf, -1; c.leaf != nil {
		if at.place = c.leaf.upTo(key); at.place >= 0 {
			return c.leaf.keys[at.place], &c.leaf.values[at.place]
		}
	}
	return 0, nil
}

func (t *tree) ceiling(key uint64) (uint64, *entry) {
	var at cursor
	if start, e := t.seek(&at, key); at.leaf == nil || e != nil && start == key {
		return start, e
	}
	if i := at.place + 1; i < at.leaf.n {
		return at.leaf.keys[i], &at.leaf.values[i]
	}
	for level := t.height - 1; level >= 0; level-- {
		if i := int(at.places[level]) + 1; i < at.inner[level].n {
			return t.floor(at.inner[level].keys[i])
		}
	}
	return 0, nil
}

// setLeast tells the nodes above level that the one there has a new least key.
func (at *cursor) setLeast(level int, key uint64) {
	for level--; level >= 0; level-- {
		if at.inner[level].keys[at.places[level]] = key; at.places[level] != 0 {
			return
		}
	}
}

// insert puts e after the cursor.
func (t *tree) insert(at *cursor, key uint64, e entry) {
	if t.len++; at.leaf == nil {
		at.leaf = new(node[entry])
		t.root.leaf = at.leaf
	}
	atEnd := at.place == width-1
	for level := 0; atEnd && level < t.height; level++ {
		atEnd = int(at.places[level]) == at.inner[level].n-1
	}
	right := at.leaf.insert(at.place+1, key, e, atEnd)
	if at.place < 0 {
		at.setLeast(t.height, key)
	}
	if right == nil {
		return
	}
	added, least := child{leaf: right}, at.leaf.keys[0]
	key = right.keys[0]
	for level := t.height - 1; level >= 0; level-- {
		right := at.inner[level].insert(int(at.places[level])+1, key, added, atEnd)
		if right == nil {
			return
		}
		added, key, least = child{inner: right}, right.keys[0], at.inner[level].keys[0]
	}
	t.root = child{inner: &node[child]{n: 2, keys: [width]uint64{least, key}, values: [width]child{t.root, added}}}
	t.height++
}

// remove takes out the entry at the cursor, and joins nodes that have become
// small, so that memory follows the live code.
func (t *tree) remove(at *cursor) {
	t.len--
	if at.leaf.remove(at.place); at.place == 0 && at.leaf.n > 0 {
		at.setLeast(t.height, at.leaf.keys[0])
	}
	size := at.leaf.n
	for level := t.height - 1; level >= 0 && size < width/4; level-- {
		parent, i := at.inner[level], int(at.places[level])
		switch {
		case size == 0:
		case i > 0 && join(parent.values[i-1], parent.values[i]):
		case i+1 < parent.n && join(parent.values[i], parent.values[i+1]):
			i++
		default:
			return
		}
		if parent.remove(i); i == 0 && parent.n > 0 {
			at.setLeast(level, parent.keys[0])
		}
		size = parent.n
	}
	for t.height > 0 && t.root.inner.n <= 1 {
		t.root = t.root.inner.values[0]
		if t.height--; t.len == 0 {
			*t = tree{}
		}
	}
}

// join moves all of right into left, if that leaves room to spare.
func join(left, right child) bool {
	const most = width * 3 / 4
	switch {
	case left.leaf != nil && left.leaf.n+right.leaf.n <= most:
		right.leaf.moveTo(left.leaf, 0)
	case left.inner != nil && left.inner.n+right.inner.n <= most:
		right.inner.moveTo(left.inner, 0)
	default:
		return false
	}
	return true
}
