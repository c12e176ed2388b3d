package dwarfidx

import (
	"errors"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

// unnamed marks a call whose callee is still the offset of an entry in the unit.
// In C++, reading the names of all calls would be a third of a function's cost.
const unnamed = 1 << 31

// callee returns what a new call to the function at link starts with.
func (f *functionTable) callee(w *work, link value) (uint32, error) {
	t := f.tree
	if link.class == classInfoRef && link.n >= t.offset && link.n < t.end { // Go uses these within a unit too
		link = value{n: link.n - t.offset, class: classUnitRef}
	}
	if link.class == classUnitRef && link.n < unnamed {
		return unnamed | uint32(link.n), nil
	}
	return f.inlinedLabel(w, link)
}

// nameCall returns the label of c, which it looks up on first need.
func (f *functionTable) nameCall(w *work, c *call) (label uint32, err error) {
	if label = atomic.LoadUint32(&c.callee); label&unnamed != 0 {
		if label, err = f.inlinedLabel(w, value{n: uint64(label &^ unnamed), class: classUnitRef}); err != nil {
			f.tree.index.refund(w)
			return 0, err
		}
		atomic.StoreUint32(&c.callee, label)
	}
	return label, nil
}

// inlinedLabel returns the label of the function that link points at.
func (f *functionTable) inlinedLabel(w *work, link value) (label uint32, err error) {
	key := min(link.n, 1<<56-1)<<8 | uint64(link.class) // no section is that large
	f.mu.Lock()
	label = f.labels[key]
	f.mu.Unlock()
	if label != 0 {
		return label, nil
	}
	// This reads, so another lookup must not have to wait for it.
	if label, err = f.tree.shareLabel(w, link); err != nil {
		return 0, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.labels == nil {
		f.labels = make(map[uint64]uint32)
	}
	f.labels[key] = label
	f.tree.index.memory.Add(meter.MapEntry / 2)
	return label, nil
}

// shareLabel spares reading a name that another unit has read.
func (t *tree) shareLabel(w *work, link value) (uint32, error) {
	d, owner, err := t.declare(w, link)
	if errors.Is(err, symbolize.ErrBudget) { // which is no reason to lose only the name
		t.index.problems.Add(err)
		return 0, err
	}
	if t.index.tolerate(err) != nil {
		return 0, err
	}
	key := owner.keyOf(w.scratch(), d)
	if number := t.index.glossary.find(key); number != 0 {
		return number, nil
	}
	l, err := owner.labelOf(w, d)
	if err != nil {
		return 0, err
	}
	return t.index.glossary.add(l, key), nil
}

// keyOf packs where a name is in the main string table with its line.
func (t *tree) keyOf(s *scratch, d declaration) labelKey {
	const bitsOfLine = 24
	offset, err := t.stringOffset(s, value{n: d.name, class: d.class})
	inMainTable := t.object == t.index.main && (d.class == classString || d.class == classStringIndex)
	if err != nil || !inMainTable || offset>>(64-bitsOfLine) != 0 || d.line>>bitsOfLine != 0 {
		return 0
	}
	return labelKey(offset<<bitsOfLine | uint64(d.line))
}
