package wasmdebug

import "github.com/symkit/symkit/internal/meter"

// Memory implements [symbolize.MemoryReporter]. It counts what has been decoded,
// and a debug file and a symbol map once read, but not the bytes given to [New].
func (m *Module) Memory() (total int64) {
	for _, memory := range m.memory {
		total += memory()
	}
	return total
}

func (d *dwarfLink) memory() (total int64) {
	if f := d.file.Peek(); f != nil && d.read != nil && f.Module != nil {
		total += int64(f.size) + f.Memory()
	}
	if t := d.dwarf.Peek(); t != nil && t.index != nil {
		total += t.index.Memory()
	}
	return total
}

func (s *sourceMapLink) memory() int64 {
	t := s.table.Peek()
	if t == nil {
		return 0
	}
	const usualString = 48
	return int64(meter.Slice(t.mappings) + (len(t.sources)+len(t.names))*(meter.Of[string]()+usualString))
}

func (g *goLink) memory() int64 {
	p := g.program.Peek()
	if p == nil || p.table == nil {
		return 0
	}
	return p.table.Memory() + int64(meter.Slice(p.calls))
}
