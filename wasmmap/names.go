package wasmmap

import (
	"github.com/symkit/symkit/symbolize"
)

// The [symbolize.Frame.Source] of this package's frames.
const (
	NameSource      = "name"
	ExportSource    = "export"
	SymbolMapSource = "symbolmap"
)

type nameSection struct {
	nameTable
	module string
}

func (m *Module) nameSection() *nameSection {
	t, _ := m.names.Get(func(t *nameSection) error {
		const moduleName, funcNames = 0, 1
		s := m.custom["name"]
		s.name = "name section"
		for c := s.cursor(); c.Left() > 0 && t.damage == nil; {
			at, id, size := c.Pos, c.U8(), c.ULEB()
			part := c // which goes as far as it can if the section is cut
			c.Skip(size)
			if !c.Short() {
				part.Data = part.Data[:c.Pos]
			}
			switch id {
			case moduleName:
				t.module = string(part.Bytes(part.ULEB()))
			case funcNames:
				t.damage = s.each(&part, "a function's name", func() {
					if index, name := readIndex(&part), part.Bytes(part.ULEB()); !part.Short() {
						t.add(index, len(name), part.Pos)
					}
				})
			}
			if t.damage == nil && (c.Short() || part.Short()) {
				t.damage = s.damage(at, "subsection %d is cut short", id)
			}
		}
		t.finish(s.payload, verbatim, firstWins, unlimited)
		return nil
	})
	return t
}

// Name returns the module's name from its name section, or "".
func (m *Module) Name() string { return m.nameSection().module }

// NamesByIndex returns a resolver over function indexes for the name section.
// Its C++ names are mostly demangled already.
func (m *Module) NamesByIndex() symbolize.Resolver {
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, index uint64) ([]symbolize.Frame, error) {
		return m.nameSection().resolve(dst, index, NameSource)
	})
}

// ExportsByIndex returns a resolver over function indexes for the names that
// survive stripping: a function's first export, or "module.name" for an import.
func (m *Module) ExportsByIndex() symbolize.Resolver {
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, index uint64) ([]symbolize.Frame, error) {
		return m.exportTable().resolve(dst, index, ExportSource)
	})
}
