package wasmdebug

// Memory implements [symbolize.MemoryReporter]. It counts what has been decoded,
// and a debug file and a symbol map once read, but not the bytes given to [New].
func (m *Module) Memory() int64 {
	total := m.wasm.Memory() + m.program.memory() + m.debugFile.memory() + m.ownDWARF.memory() + m.sourceMap.memory()
	total += m.boundaries.kept.Bytes()
	if m.symbolMap != nil {
		total += m.symbolMap.symbols.Memory()
	}
	return total
}

func (d *dwarfSource) memory() (total int64) {
	if d == nil {
		return 0
	}
	f := d.file.Peek()
	if f == nil {
		return 0
	}
	if d.read != nil && f.Module != nil {
		total += int64(f.size) + f.Memory()
	}
	if f.index != nil {
		total += f.index.Memory()
	}
	return total
}

func (s *sourceMapSource) memory() int64 {
	if s == nil {
		return 0
	}
	if t := s.table.Peek(); t != nil {
		return t.memory
	}
	if data := s.unparsed.Load(); data != nil {
		return int64(len(*data))
	}
	return 0
}

func (g *goSource) memory() int64 {
	p := g.program.Peek()
	if p == nil || p.table == nil {
		return 0
	}
	return p.table.Memory() + p.kept.Bytes()
}
