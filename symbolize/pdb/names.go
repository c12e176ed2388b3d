package pdb

import (
	"strings"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
)

// The kinds of type and ID, which Microsoft calls LF_CLASS and so on.
const (
	leafClass      = 0x1504
	leafStruct     = 0x1505
	leafUnion      = 0x1506
	leafEnum       = 0x1507
	leafInterface  = 0x1519
	leafFunction   = 0x1601
	leafMethod     = 0x1602
	leafStringList = 0x1604
	leafString     = 0x1605
	leafClass2     = 0x1608
	leafStruct2    = 0x1609
)

// inlineeName returns the qualified name of a function that module m has inlined.
func (f *File) inlineeName(x *index, m *module, id uint32) (name string, err error) {
	if id>>31 != 0 {
		if id, err = f.importedID(x, m, id); err != nil {
			return "", err
		}
	}
	if known, ok := f.inlinees.Load(id); ok {
		return known.(string), nil
	}
	kind, r, at, err := f.record(&f.ids, id)
	if err != nil {
		return "", err
	}
	owner, scope := r.U32(), ""
	r.Skip(4) // its type
	name = string(r.CString())
	switch {
	case r.Short() || kind != leafFunction && kind != leafMethod:
		err = f.ids.Damage(at, "an inlinee is no function")
	case kind == leafMethod:
		scope, err = f.className(owner)
		if name == "{ctor}" {
			name = unqualified(scope)
		} else if name == "{dtor}" {
			name = "~" + unqualified(scope)
		}
	case owner != 0:
		scope, err = f.text(owner, true)
		scope = spellAnonymous(scope)
	}
	if err != nil {
		return "", err
	}
	if scope != "" {
		name = scope + "::" + name
	}
	if _, raced := f.inlinees.LoadOrStore(id, name); !raced {
		f.memory.Add(len(name), 2*meter.MapEntry)
	}
	return name, nil
}

// importedID follows an ID that link-time code generation left in another module.
func (f *File) importedID(x *index, m *module, id uint32) (uint32, error) {
	which, place := int(id>>20&0x7FF), 4*int(id&0xFFFFF)
	if which >= len(m.imports) || place >= len(m.imports[which].ids) {
		return 0, m.Damage(0, "inlinee %#x is not among its imports", id)
	}
	name, err := f.stringAt(m.imports[which].module)
	if err == nil {
		err = f.afford(m.Section, 0, uint64(len(name)))
	}
	if err != nil {
		return 0, err
	}
	number, ok := x.byName[strings.ToLower(name)]
	if !ok || number < 0 {
		return 0, m.Damage(0, "inlinee %#x is in a module that is missing or has a namesake", id)
	}
	other, err := f.module(x, number)
	if err != nil {
		return 0, err
	}
	global, ok := other.exports[le.Uint32(m.imports[which].ids[place:])]
	if !ok {
		return 0, m.Damage(0, "module %d does not export inlinee %#x", number, id)
	}
	return global, nil
}

// text returns a string among the IDs. A long one starts with a list of others.
func (f *File) text(id uint32, mayHaveParts bool) (string, error) {
	kind, r, at, err := f.record(&f.ids, id)
	if err != nil {
		return "", err
	}
	list, tail := r.U32(), r.CString()
	if kind != leafString || r.Short() || list != 0 && !mayHaveParts {
		return "", f.ids.Damage(at, "a scope is no string")
	} else if list == 0 {
		return string(tail), nil
	}
	if kind, r, at, err = f.record(&f.ids, list); err != nil {
		return "", err
	}
	const maxSize = 1 << 16
	var whole []byte
	for count := r.U32(); count > 0; count-- {
		id := r.U32()
		if kind != leafStringList || r.Short() || len(whole) > maxSize {
			return "", f.ids.Damage(at, "the parts of a scope are no list of at most %d bytes", maxSize)
		}
		part, err := f.text(id, false)
		if err != nil {
			return "", err
		}
		whole = append(whole, part...)
	}
	return string(whole) + string(tail), nil
}

func (f *File) className(number uint32) (string, error) {
	kind, r, at, err := f.record(&f.types, number)
	if err != nil {
		return "", err
	}
	switch kind {
	case leafClass, leafStruct, leafInterface:
		r.Skip(16)
		skipNumber(&r)
	case leafClass2, leafStruct2:
		r.Skip(16)
		skipNumber(&r)
		skipNumber(&r)
	case leafUnion:
		r.Skip(8)
		skipNumber(&r)
	case leafEnum:
		r.Skip(12)
	default:
		return "", f.types.Unsupported(at, "a method of a type of kind %#x", kind)
	}
	name := r.CString()
	if r.Short() {
		return "", f.types.Damage(at, "a class is cut short")
	}
	return string(name), nil
}

// skipNumber steps over a numeric leaf: a small number, or the kind of one that follows.
func skipNumber(c *cursor.Cursor) {
	switch n := c.U16(); {
	case n < 0x8000:
	case n <= 0x8004:
		c.Skip(1 << ((n - 0x8000 + 1) / 2))
	case n == 0x8009 || n == 0x800A:
		c.Skip(8)
	default:
		c.Fail()
	}
}

// unqualified returns the last part of a class's name, with its template arguments.
func unqualified(class string) string {
	depth := 0
	for i := len(class) - 1; i > 0; i-- {
		switch {
		case class[i] == '>':
			depth++
		case class[i] == '<':
			depth--
		case depth == 0 && class[i-1:i+1] == "::":
			return class[i+1:]
		}
	}
	return class
}

// spellAnonymous writes an anonymous namespace as the names of procedures do.
func spellAnonymous(scope string) string {
	parts := strings.Split(scope, "?A0x")
	for i := 1; i < len(parts); i++ {
		parts[i] = strings.TrimLeft(parts[i], "0123456789abcdefABCDEF")
	}
	return strings.Join(parts, "`anonymous namespace'")
}
