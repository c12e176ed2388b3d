package dwarfidx

// A lineHeader holds the parameters of a line program.
type lineHeader struct {
	minLength      uint8
	lineBase       int8
	lineRange      uint8
	opcodeBase     uint8
	operandsByCode []byte
	dirs           int // how many of the entries in scratch are directories
	namesEnd       int // where the last entry ends
}

// A fileEntry is a directory or file as a line header lists it.
type fileEntry struct {
	name  uint64
	dir   uint32
	class class
}

// readLineHeader fills s.files and leaves r at the start of the program.
func readLineHeader(s *scratch, r *valueReader) (h lineHeader) {
	version := r.U16()
	if isFuture(uint64(version)) {
		r.refuse("a line table of a later version")
	} else if version < 2 || version > 5 {
		r.reject("a line table of unknown version")
	}
	if r.version = uint8(version); version >= 5 {
		r.addrSize = min(r.U8(), 8)
		r.U8() // segment size
	}
	length := r.Uint(int(r.offsetSize))
	if length > uint64(r.Left()) {
		r.Fail()
		return h
	}
	program := r.Pos + int(length)
	if h.minLength = r.U8(); version >= 4 {
		r.U8() // operations per instruction, which is 1 outside VLIW machines
	}
	r.U8() // default_is_stmt
	h.lineBase, h.lineRange, h.opcodeBase = int8(r.U8()), r.U8(), r.U8()
	if h.lineRange == 0 || h.opcodeBase == 0 {
		r.reject("a line table whose line range or opcode base is 0")
	}
	h.operandsByCode = r.Bytes(uint64(h.opcodeBase - 1))

	list := s.files[:0]
	if version >= 5 {
		list = readEntries(r, list)
		h.dirs = len(list)
		list = readEntries(r, list)
	} else { // entry 0 is implied in both lists
		list = readOldEntries(r, append(list, fileEntry{}), false)
		h.dirs = len(list)
		list = readOldEntries(r, append(list, fileEntry{}), true)
	}
	if s.files = list; !r.Short() {
		h.namesEnd, r.Pos = r.Pos, program
	}
	return h
}

// maxEntries is as many directories or files as are kept: enough to tell that
// there are too many.
const maxEntries = noFile + 1

func readOldEntries(r *valueReader, list []fileEntry, isFile bool) []fileEntry {
	for room := len(list) + maxEntries; ; {
		f := fileEntry{name: r.offset(), class: classInlineString}
		if len(r.CString()) == 0 {
			return list
		}
		if isFile {
			f.dir = uint32(r.ULEB())
			r.ULEB() // time
			r.ULEB() // size
		}
		if len(list) < room {
			list = append(list, f)
		}
	}
}

func readEntries(r *valueReader, list []fileEntry) []fileEntry {
	const contentPath, contentDirectory = 1, 2
	type field struct {
		content uint64
		enc     encoding
		class   class
	}
	fields := make([]field, 0, 8)
	for range r.U8() {
		f := field{content: r.ULEB()}
		if f.enc, f.class = r.decode(r.ULEB()); f.enc != 0 {
			fields = append(fields, f)
		}
	}
	count := r.ULEB()
	if count > uint64(r.Left()) || count > 0 && len(fields) == 0 {
		r.reject("a line table lists more files than it has room for")
	}
	for room := len(list) + maxEntries; count > 0 && !r.Short(); count-- {
		var file fileEntry
		for _, f := range fields {
			switch v := r.value(f.enc, f.class); f.content {
			case contentPath:
				file.name, file.class = v.n, v.class
			case contentDirectory:
				file.dir = uint32(v.n)
			}
		}
		if len(list) < room {
			list = append(list, file)
		}
	}
	return list
}
