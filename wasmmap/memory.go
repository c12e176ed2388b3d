package wasmmap

import "github.com/symkit/symkit/internal/meter"

// Memory implements [symbolize.MemoryReporter]. It counts the map's text once
// that has been read, unless those are the bytes given to [SymbolMapFromBytes].
func (s *SymbolMap) Memory() int64 {
	t := s.table.Peek()
	if t == nil {
		return 0
	}
	if given := s.source.data; len(given) > 0 && len(t.text) > 0 && &given[len(given)-1] == &t.text[len(t.text)-1] {
		return t.memory()
	}
	return t.memory() + int64(cap(t.text))
}

// Memory returns about how many bytes the module has decoded. It leaves out the
// bytes given to [NewModule].
func (m *Module) Memory() (total int64) {
	if t := m.imports.Peek(); t != nil {
		total += int64(meter.Slice(t.funcs))
	}
	if t := m.code.Peek(); t != nil {
		total += int64(t.table.Memory() + meter.Slice(t.bodies))
	}
	if t := m.names.Peek(); t != nil {
		total += t.memory()
	}
	if t := m.exports.Peek(); t != nil {
		total += t.memory()
	}
	return total
}

// memory leaves out the text, which may be the caller's.
func (t *nameTable) memory() int64 {
	return int64(meter.Slice(t.entries)+meter.Slice(t.names)) + t.decoded.Bytes()
}
