package jit

import "math/bits"

// A tree is a B+ tree of entries by start. General ones compare through a
// function and search by halves, which costs a lookup among a million several
// more cache misses.
//
// An inner node has the exact least key of each child, so the entry at or
// before any key is in the leaf that the key leads to.
type tree struct {
	root   child
	height int // of the inner nodes
	len    int
	memory int
}

// A child is an inner node, or at the bottom a leaf.
type child struct {
	inner *node[child]
	leaf  *node[entry]
}

const (
	width = 16
	// The tree grows only when a full root splits, so reaching this height
	// would take over 2⁶⁰ changes.
	maxHeight = 21
)

// A node keeps each key beside its value. A search reads all the keys at once,
// so the value that it picks has arrived with them and a level costs one cache
// miss.
type node[V any] struct {
	items [width]item[V]
	n     int
}

type item[V any] struct {
	notKey uint64 // so that an unused item has the greatest
	value  V
}

func (n *node[V]) key(i int) uint64 { return ^n.items[i].notKey }

// upTo returns the place of the last key that is at most key, or -1. It counts
// and does not branch, since a mispredicted branch would hold back the loads.
func (n *node[V]) upTo(key uint64) int {
	var above uint64
	for i := 0; i < width; i += 4 {
		above += less(n.items[i].notKey, ^key) + less(n.items[i+1].notKey, ^key) + less(n.items[i+2].notKey, ^key) + less(n.items[i+3].notKey, ^key)
	}
	return min(width-int(above), n.n) - 1
}

func less(a, b uint64) uint64 {
	_, borrow := bits.Sub64(a, b, 0)
	return borrow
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
		n.moveTo(right, keep)
		if i >= keep {
			n, i = right, i-keep
		}
	}
	copy(n.items[i+1:], n.items[i:n.n])
	n.items[i] = item[V]{notKey: ^key, value: value}
	n.n++
	return right
}

// moveTo appends the items from place first on to other.
func (n *node[V]) moveTo(other *node[V], first int) {
	other.n += copy(other.items[other.n:], n.items[first:n.n])
	clear(n.items[first:n.n])
	n.n = first
}

func (n *node[V]) remove(i int) {
	copy(n.items[i:], n.items[i+1:n.n])
	n.n--
	n.items[n.n] = item[V]{}
}

func (t *tree) floor(key uint64) (uint64, *entry) {
	c := t.root
	for range t.height {
		c = c.inner.items[max(c.inner.upTo(key), 0)].value
	}
	if c.leaf != nil {
		if i := c.leaf.upTo(key); i >= 0 {
			return c.leaf.key(i), &c.leaf.items[i].value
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
		at.inner[level], at.places[level], c = c.inner, uint8(i), c.inner.items[i].value
	}
	at.leaf, at.place = c.leaf, -1
	if c.leaf != nil {
		if at.place = c.leaf.upTo(key); at.place >= 0 {
			return c.leaf.key(at.place), &c.leaf.items[at.place].value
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
		return at.leaf.key(i), &at.leaf.items[i].value
	}
	for level := t.height - 1; level >= 0; level-- {
		if i := int(at.places[level]) + 1; i < at.inner[level].n {
			return t.floor(at.inner[level].key(i))
		}
	}
	return 0, nil
}

// nextKey returns the first key after the cursor, or else the greatest.
func (at *cursor) nextKey(height int) uint64 {
	if at.leaf != nil && at.place+1 < at.leaf.n {
		return at.leaf.key(at.place + 1)
	}
	for level := height - 1; level >= 0; level-- {
		if i := int(at.places[level]) + 1; i < at.inner[level].n {
			return at.inner[level].key(i)
		}
	}
	return ^uint64(0)
}

// setLeast tells the nodes above level that the one there has a new least key.
func (at *cursor) setLeast(level int, key uint64) {
	for level--; level >= 0; level-- {
		at.inner[level].items[at.places[level]].notKey = ^key
		if at.places[level] != 0 {
			return
		}
	}
}

// insert puts e after the cursor.
func (t *tree) insert(at *cursor, key uint64, e entry) {
	t.memory += e.memory()
	t.len++
	if at.leaf == nil {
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
	added, least := child{leaf: right}, at.leaf.key(0)
	key = right.key(0)
	for level := t.height - 1; level >= 0; level-- {
		right := at.inner[level].insert(int(at.places[level])+1, key, added, atEnd)
		if right == nil {
			return
		}
		added, key, least = child{inner: right}, right.key(0), at.inner[level].key(0)
	}
	t.root = child{inner: &node[child]{n: 2, items: [width]item[child]{{notKey: ^least, value: t.root}, {notKey: ^key, value: added}}}}
	t.height++
}

// remove takes out the entry at the cursor, and joins nodes that have become
// small, so that memory follows the live code.
func (t *tree) remove(at *cursor) {
	t.len--
	t.memory -= at.leaf.items[at.place].value.memory()
	at.leaf.remove(at.place)
	if at.place == 0 && at.leaf.n > 0 {
		at.setLeast(t.height, at.leaf.key(0))
	}
	size := at.leaf.n
	for level := t.height - 1; level >= 0 && size < width/4; level-- {
		parent, i := at.inner[level], int(at.places[level])
		switch {
		case size == 0:
		case i > 0 && join(parent.items[i-1].value, parent.items[i].value):
		case i+1 < parent.n && join(parent.items[i].value, parent.items[i+1].value):
			i++
		default:
			return
		}
		parent.remove(i)
		if i == 0 && parent.n > 0 {
			at.setLeast(level, parent.key(0))
		}
		size = parent.n
	}
	for t.height > 0 && t.root.inner.n <= 1 {
		t.root = t.root.inner.items[0].value
		t.height--
		if t.len == 0 {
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
