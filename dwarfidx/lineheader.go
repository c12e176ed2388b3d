package dwarfidx

import (
	"math"
	"slices"
	"strings"
)

// A lineHeader holds the parameters of a line program.
type lineHeader struct {
	minLength      uint8
	lineBase       int8
	lineRange      uint8
	opcodeBase     uint8
	operandsByCode []byte
}

// A fileEntry is a directory or file as a line header lists it.
type fileEntry struct {
	name  uint64
	dir   uint32
	class class
}

// noFile is the file number for "unknown", which numbers beyond it become.
const noFile = math.MaxUint16

func fileNumber(n uint64) uint16 { return uint16(min(n, noFile)) }

// A fileTable turns the file numbers of a unit into paths. Most files only
// declare types, so a path is joined when a table first refers to it.
type fileTable struct {
	unit        *header
	dirs, files []fileEntry
	inline      string // the header's bytes, if names stand in them
	inlineBase  uint64
	compDir     string
	// A path is written before any table that refers to it is published.
	paths []string
}

// readLineHeader leaves r at the start of the program.
func readLineHeader(s *scratch, r *valueReader, t *fileTable) (h lineHeader) {
	version := r.U16()
	if version < 2 || version > 5 {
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

	list, dirs := s.files[:0], 0
	if version >= 5 {
		list = readEntries(r, list)
		dirs = len(list)
		list = readEntries(r, list)
	} else { // entry 0 is implied in both lists
		list = readOldEntries(r, append(list, fileEntry{}), false)
		dirs = len(list)
		list = readOldEntries(r, append(list, fileEntry{}), true)
	}
	if s.files = list; r.Short() {
		return h
	}
	list = slices.Clone(list[:min(len(list), dirs+noFile)])
	t.dirs, t.files, t.paths = list[:dirs], list[dirs:], make([]string, len(list)-dirs)
	if slices.ContainsFunc(list, func(f fileEntry) bool { return f.class == classInlineString }) {
		t.inline, t.inlineBase = string(r.Data[:r.Pos]), r.base
	}
	r.Pos = program
	return h
}

func readOldEntries(r *valueReader, list []fileEntry, isFile bool) []fileEntry {
	for {
		f := fileEntry{name: r.offset(), class: classInlineString}
		if len(r.CString()) == 0 {
			return list
		}
		if isFile {
			f.dir = uint32(r.ULEB())
			r.ULEB() // time
			r.ULEB() // size
		}
		list = append(list, f)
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
	for ; count > 0 && !r.Short(); count-- {
		var file fileEntry
		for _, f := range fields {
			switch v := r.value(f.enc, f.class); f.content {
			case contentPath:
				file.name, file.class = v.n, v.class
			case contentDirectory:
				file.dir = uint32(v.n)
			}
		}
		list = append(list, file)
	}
	return list
}

// path returns the path of a file that has been through join.
func (t *fileTable) path(file uint16) string {
	if int(file) < len(t.paths) {
		return t.paths[file]
	}
	return ""
}

// join makes the path of file, as compilers recorded it: nothing is cleaned.
func (t *fileTable) join(s *scratch, file uint16) error {
	if int(file) >= len(t.paths) || t.paths[file] != "" {
		return nil
	}
	f := t.files[file]
	name, err := t.name(s, f)
	if err != nil || name == "" {
		return t.unit.index.tolerate(err)
	}
	var dir string
	if !isAbsolute(name) && int64(f.dir) < int64(len(t.dirs)) {
		if dir, err = t.name(s, t.dirs[f.dir]); t.unit.index.tolerate(err) != nil {
			return err
		}
	}
	path := s.text[:0]
	// From version 5 on, directory 0 repeats the compilation directory.
	if !isAbsolute(name) && !isAbsolute(dir) && (f.dir != 0 || dir == "") {
		path = append(path, t.compDir...)
	}
	s.text = appendPath(appendPath(path, dir), name)
	if len(s.text) > maxPath {
		return t.unit.index.tolerate(t.unit.line.Damage(t.unit.stmtList.n, "a path exceeds the limit of %d bytes", maxPath))
	}
	t.paths[file] = string(s.text)
	return nil
}

const maxPath = 4096

func (t *fileTable) name(s *scratch, f fileEntry) (string, error) {
	if f.class == classInlineString {
		name, _, _ := strings.Cut(t.inline[f.name-t.inlineBase:], "\x00")
		return name, nil
	}
	return t.unit.text(s, value{n: f.name, class: f.class})
}

// isAbsolute knows the paths of every system, whichever we run on.
func isAbsolute(path string) bool {
	return len(path) > 0 && isSeparator(path[0]) || len(path) > 2 && path[1] == ':' && isSeparator(path[2])
}

func isSeparator(b byte) bool { return b == '/' || b == '\\' }

func appendPath(path []byte, name string) []byte {
	if len(path) > 0 && name != "" && !isSeparator(path[len(path)-1]) {
		separator := byte('/')
		if len(path) > 2 && path[1] == ':' && path[2] == '\\' {
			separator = '\\'
		}
		path = append(path, separator)
	}
	return append(path, name...)
}
