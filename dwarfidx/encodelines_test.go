package dwarfidx_test

// A lineWriter writes a line table, with opcodes picked at random.
type lineWriter struct {
	*buffer
	dice
	minLength, lineBase, lineRange, opcodeBase int
}

func (e *encoder) lineTable() uint64 {
	return e.main.lineTable(e.dice, e.source)
}

// lineTable writes the lines of s and returns their offset.
func (f *file) lineTable(d dice, s *source) uint64 {
	w := lineWriter{f.section("line"), d, pick(d, 1, 4), pick(d, -5, -1, 0), pick(d, 14, 6, 10), pick(d, 10, 13, 15)}
	offset := w.pos()
	defer w.begin(f.version)()
	if f.version == 5 {
		w.bytes(byte(f.addrSize), 0)
	}
	endHeader := w.counted()
	if w.bytes(byte(w.minLength)); f.version >= 4 {
		w.bytes(1)
	}
	w.bytes(1, byte(w.lineBase), byte(w.lineRange), byte(w.opcodeBase))
	w.bytes([]byte{0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0, 2}[:w.opcodeBase-1]...)

	dirs, dirOf := []string{s.dir}, map[string]uint64{"": 0}
	for _, file := range s.files {
		if _, ok := dirOf[file.dir]; !ok {
			dirs, dirOf[file.dir] = append(dirs, file.dir), uint64(len(dirs))
		}
	}
	var late []sourceFile
	if f.version == 5 {
		form := pick[byte](d, formString, formStrp, formLineStrp)
		path := func(s string) {
			if section, ok := map[byte]string{formStrp: "str", formLineStrp: "line_str"}[form]; ok {
				w.offset(f.intern(section, s))
			} else {
				w.text(s)
			}
		}
		w.bytes(1, 1, form).uleb(uint64(len(dirs)))
		for _, dir := range dirs {
			path(dir)
		}
		w.bytes(3, 1, form, 5, formData16, 2, formUdata).uleb(uint64(1 + len(s.files)))
		for _, file := range append(s.files[:1:1], s.files...) {
			path(file.name)
			w.uint(16, 0x2e2e).uleb(dirOf[file.dir])
		}
	} else {
		for _, dir := range dirs[1:] {
			w.text(dir)
		}
		w.bytes(0)
		listed := len(s.files) - d.IntN(2)
		for _, file := range s.files[:listed] {
			w.text(file.name).uleb(dirOf[file.dir]).uleb(1 << 30).uleb(300)
		}
		w.bytes(0)
		late = s.files[listed:]
	}
	endHeader()
	for _, file := range late {
		w.extended(opDefineFile, new(buffer).text(file.name).uleb(dirOf[file.dir]).bytes(0, 0).data...)
	}
	for _, q := range s.sequences {
		w.sequence(q)
	}
	return offset
}

func (w *lineWriter) extended(op byte, operands ...byte) {
	w.bytes(0).uleb(uint64(1 + len(operands))).bytes(op).bytes(operands...)
}

func (w *lineWriter) setAddress(addr uint64) {
	w.extended(opSetAddress, (&buffer{format: w.format}).addr(addr).data...)
}

func (w *lineWriter) sequence(q *sequence) {
	w.setAddress(q.start)
	now := row{q.start, position{file: 1, line: 1}}
	for _, r := range q.rows {
		if r.file != now.file {
			w.bytes(opSetFile).uleb(uint64(r.file))
		}
		if r.column != now.column {
			w.bytes(opSetColumn).uleb(uint64(r.column))
		}
		w.ignorable()
		w.addRow(now, r)
		now = r
	}
	w.bytes(opAdvancePC).uleb((q.end - now.addr) / uint64(w.minLength))
	w.extended(opEndSequence)
}

func (w *lineWriter) ignorable() {
	switch w.IntN(12) {
	case 0:
		w.bytes(opNegateStmt)
	case 1:
		w.extended(pick[byte](w.dice, opDiscriminator, 0x80), 9)
	case 2:
		if w.opcodeBase == 15 { // an opcode of no standard, with two operands
			w.bytes(14).uleb(1000).uleb(1)
		}
	}
}

func (w *lineWriter) addRow(now, r row) {
	steps, lines := int(r.addr-now.addr)/w.minLength, r.line-now.line
	if constant := (255 - w.opcodeBase) / w.lineRange; steps >= constant {
		w.bytes(opConstAddPC)
		steps -= constant
	}
	if lines < w.lineBase || lines >= w.lineBase+w.lineRange {
		w.bytes(opAdvanceLine).sleb(int64(lines))
		lines = 0
	}
	special := func() int { return w.opcodeBase + lines - w.lineBase + w.lineRange*steps }
	if special() > 255 || w.oneIn(4) {
		switch w.IntN(3) {
		case 0:
			w.bytes(opAdvancePC).uleb(uint64(steps))
		case 1:
			w.bytes(opFixedAdvancePC).uint(2, uint64(steps*w.minLength))
		default:
			w.setAddress(r.addr)
		}
		steps = 0
	}
	if steps == 0 && lines == 0 && w.oneIn(2) {
		w.bytes(opCopy)
	} else {
		w.bytes(byte(special()))
	}
}
