package dwarfidx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/rangetab"
)

// A scopeTable finds the namespace, type or function around an entry, since DWARF
// links only from parents to children. It exists only for [QualifiedNames].
type scopeTable struct {
	abbrevs *abbrevTable   // which also read the names of scopes
	table   rangetab.Table // from the offset of an entry to that of its scope, within the unit
}

func (t *openUnit) scopeTable(w *work) (*scopeTable, error) {
	return cellOf(t.object, &t.scopes, t.offset).GetContext(w.ctx, func(scopes *scopeTable) (err error) {
		own := work{ctx: w.ctx} // since the caller's scratch is in use
		defer own.release()
		s := own.scratch()
		if scopes.abbrevs, err = t.abbrevTable(s, abbrevKey{offset: t.abbrevOffset, format: t.format, ofScopes: true}); err != nil {
			return err
		}
		if err := t.readScopes(s, scopes.abbrevs); err != nil {
			return err
		}
		scopes.table = s.table.Table()
		t.index.memory.Add(scopes.table.Memory())
		return nil
	})
}

// readScopes fills the scratch table.
func (t *openUnit) readScopes(s *scratch, abbrevs *abbrevTable) error {
	data, err := t.readWhole(s, &s.entries, t.info, t.children, t.end-t.children, 0)
	if err != nil {
		return err
	}
	r := t.reader(abbrevs, data, t.children)
	// For each entry whose children are being read, its offset if it is a scope, or else 0.
	var open []uint32
	var e entry
	for r.skipPlain(false) {
		at := r.offset()
		s.depth = len(open)
		if err := t.index.spend(s, 1, t.info, at); err != nil {
			return err
		}
		switch found := r.next(&e); {
		case r.Short():
			return r.fault(t.info, at)
		case found && e.children && (e.kind == kindFunction || e.kind == kindNamespace || e.kind == kindType):
			open = append(open, uint32(at-t.offset))
		case found && e.children:
			open = append(open, 0)
		case !found && len(open) > 0:
			if scope := open[len(open)-1]; scope != 0 {
				s.table.Add(uint64(scope)+1, at-t.offset, scope)
			}
			open = open[:len(open)-1]
		}
	}
	return nil
}

// maxScopeSteps bounds the entries that are read for one name.
const maxScopeSteps = 128

// qualify returns name with the scopes of the function at link before it. Where
// they cannot all be named, it returns name alone.
func (t *openUnit) qualify(w *work, link value, name string) (string, error) {
	s, x, separator := w.scratch(), t.index, t.language.separator()
	var parts []string
	var part string
	var e entry
	for range maxScopeSteps {
		to, offset, err := t.follow(w, link)
		if to == nil || offset < to.children {
			return name, x.tolerate(err)
		}
		t = to
		scopes, err := t.scopeTable(w)
		if err == nil {
			_, err = t.readEntry(s, t.window(s, offset), scopes.abbrevs, offset, &e)
		}
		if err == nil && part == "" {
			part, err = t.text(s, e.get(attrName))
		}
		if err != nil {
			return name, x.tolerate(err)
		}
		if e.has(attrOrigin) { // a definition may stand outside its scope
			link = e.get(attrOrigin)
			continue
		}
		if part == "" && e.kind != kindNamespace && (e.kind != kindType || e.has(attrSignature)) {
			return name, nil
		}
		unnamed := "{unnamed type}"
		if e.kind == kindNamespace {
			unnamed = "(anonymous namespace)"
		}
		parts, part = append(parts, cmp.Or(part, unnamed)), ""
		s.owed += uint64(len(parts[len(parts)-1]))
		scope := scopes.table.Find(offset - t.offset)
		if scope == rangetab.None {
			slices.Reverse(parts)
			if err := x.settle(s, t.info, offset); err != nil {
				return name, err
			}
			qualified := strings.Join(parts, separator)
			x.memory.Add(len(qualified))
			return qualified, nil
		}
		link = value{n: uint64(scope), class: classUnitRef}
	}
	return name, nil
}

// A language is a value of DW_AT_language.
type language uint16

// isCPlusPlusOrRust reports whether symbols are mangled as in those.
func (l language) isCPlusPlusOrRust() bool {
	switch l {
	case 0x04, 0x11, 0x19, 0x1a, 0x21, 0x2a, 0x2b, 0x3a, 0x1c:
		return true
	}
	return false
}

// hasShortNames is false where the name of a function is also its symbol.
func (l language) hasShortNames() bool {
	switch l {
	case 0, 0x01, 0x02, 0x0c, 0x1d, 0x2c, 0x3e, 0x10, 0x16, 0x31, 0x8001: // none, the kinds of C, Objective-C, Go, assembly
		return false
	}
	return true
}

func (l language) separator() string {
	if l.isCPlusPlusOrRust() || !l.hasShortNames() { // link-time optimization puts C++ into units of C
		return "::"
	}
	return "."
}
