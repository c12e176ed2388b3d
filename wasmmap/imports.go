package wasmmap

import (
	"cmp"
	"fmt"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/symbolize"
)

// Kinds of import and export.
const (
	kindFunc = iota
	kindTable
	kindMemory
	kindGlobal
	kindTag

	// From the proposals for custom descriptors and compact imports.
	kindExactFunc    = 0x20
	kindCompactTyped = 0x7e
	kindCompact      = 0x7f
)

type importTable struct {
	funcs []importedFunc
	// With damage here, no function's index can be told from its place.
	damage error
}

type importedFunc struct{ module, name []byte }

func (m *Module) importTable() *importTable {
	t, _ := m.imports.Get(func(t *importTable) error {
		s := &m.standard[importSection]
		c := s.cursor()
		var unsupported error
		damage := s.each(&c, "an import", func() {
			f := importedFunc{module: c.Bytes(c.ULEB()), name: c.Bytes(c.ULEB())}
			kind := c.U8()
			if kind == kindExactFunc || kind == kindCompact || kind == kindCompactTyped {
				unsupported = &symbolize.UnsupportedError{Section: s.name, Offset: uint64(c.Pos - 1), Feature: fmt.Sprintf("an import of kind %#x", kind)}
			}
			skipImportType(&c, kind)
			if kind == kindFunc && !c.Short() {
				t.funcs = append(t.funcs, f)
			}
		})
		t.damage = cmp.Or(unsupported, damage)
		return nil
	})
	return t
}

func skipImportType(c *cursor.Cursor, kind byte) {
	switch kind {
	case kindFunc:
		c.ULEB()
	case kindTable:
		skipValueType(c)
		skipLimits(c)
	case kindMemory:
		skipLimits(c)
	case kindGlobal:
		skipValueType(c)
		c.U8() // mutability
	case kindTag:
		c.U8() // attribute
		c.ULEB()
	default:
		c.Fail()
	}
}

func skipValueType(c *cursor.Cursor) {
	const nullableRef, ref = 0x63, 0x64
	if t := c.U8(); t == nullableRef || t == ref {
		c.SLEB()
	}
}

func skipLimits(c *cursor.Cursor) {
	const hasMaximum, hasPageSize = 0x1, 0x8
	flags := c.U8()
	c.ULEB()
	if flags&hasMaximum != 0 {
		c.ULEB()
	}
	if flags&hasPageSize != 0 {
		c.ULEB()
	}
}

// ImportedFuncs returns how many functions the module imports, which is the
// index of the first that it defines.
func (m *Module) ImportedFuncs() (FuncIndex, error) {
	t := m.importTable()
	return FuncIndex(len(t.funcs)), t.damage
}

func (m *Module) exportTable() *nameTable {
	t, _ := m.exports.Get(func(t *nameTable) error {
		var text []byte
		s := &m.standard[exportSection]
		c := s.cursor()
		t.damage = s.each(&c, "an export", func() {
			if name, kind, index := c.Bytes(c.ULEB()), c.U8(), readIndex(&c); kind == kindFunc && !c.Short() {
				text = append(text, name...)
				t.add(index, len(name), len(text))
			}
		})
		for i, f := range m.importTable().funcs {
			text = append(append(append(text, f.module...), '.'), f.name...)
			t.add(FuncIndex(i), len(f.module)+1+len(f.name), len(text))
		}
		t.finish(text, verbatim, firstWins, unlimited)
		return nil
	})
	return t
}
