package wasmmap

import "github.com/symkit/symkit/internal/meter"

// Memory implements [symbolize.MemoryReporter]. It counts the map's text once
// that has been read, unless those are the bytes given to [SymbolMapFromBytes].
func (s *SymbolMap) Memory() int64 {
	s = s.shared()
	if t := s.table.Peek(); t != nil {
		return t.memory() + s.source.sizeOf(t.text)
	}
	if saved := s.unparsed.Load(); saved != nil {
		return s.source.sizeOf(saved.data)
	}
	return 0
}

// sizeOf returns 0 for a text that is the end of the caller's bytes.
func (s *mapSource) sizeOf(text []byte) int64 {
	if len(s.data) > 0 && len(text) > 0 && &s.data[len(s.data)-1] == &text[len(text)-1] {
		return 0
	}
	return int64(cap(text))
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
		total += t.memory() + int64(len(t.module))
	}
	if t := m.exports.Peek(); t != nil {
		total += t.memory() + int64(cap(t.text))
	}
	return total
}

// memory leaves out the text, which may be the caller's.
func (t *nameTable) memory() int64 {
	return int64(meter.Slice(t.entries)+meter.Slice(t.names)) + t.decoded.Bytes()
}
