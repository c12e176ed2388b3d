package dwarfidx

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

// A lineHeader holds the parameters of a line program.
type lineHeader struct {
	opcodeParameters
	operandsByCode []byte
	dirs           int // how many of the entries in scratch are directories
	namesEnd       int // where the last entry ends
}

// A fileEntry is a directory or file as a line header lists it. C++ units list
// hundreds, so it is packed: the name's value, the directory, and the name's class.
type fileEntry uint64

const dirBits, classBits = 17, 4

// newFileEntry makes a number that is too great the greatest, which is out of range too.
func newFileEntry(name value, dir uint64) fileEntry {
	const rest = dirBits + classBits
	return fileEntry(min(name.n, math.MaxUint64>>rest)<<rest | min(dir, 1<<dirBits-1)<<classBits | uint64(name.class))
}

func (f fileEntry) name() value {
	return value{n: uint64(f >> (dirBits + classBits)), class: class(f % (1 << classBits))}
}

func (f fileEntry) dir() int { return int(f >> classBits % (1 << dirBits)) }

// readLineHeader fills s.files and leaves r at the start of the program.
func readLineHeader(s *scratch, r *valueReader) (h lineHeader) {
	version := r.U16()
	if isFuture(uint64(version)) {
		r.refuse("a line table of a later version")
	} else if version < 2 || version > 5 {
		r.reject("a line table of unknown version")
	}
	r.version = uint8(version)
	if version >= 5 {
		r.addrSize = min(r.U8(), 8)
		r.U8() // segment size
	}
	length := r.Uint(int(r.offsetSize))
	if length > uint64(r.Left()) {
		r.Fail()
		return h
	}
	program := r.Pos + int(length)
	h.minLength = r.U8()
	if version >= 4 {
		r.U8() // operations per instruction, which is 1 outside VLIW machines
	}
	r.U8() // default_is_stmt
	h.lineBase, h.lineRange, h.opcodeBase = int8(r.U8()), r.U8(), r.U8()
	if h.lineRange == 0 || h.opcodeBase == 0 {
		r.reject("a line table whose line range or opcode base is 0")
	}
	h.operandsByCode = r.Bytes(uint64(h.opcodeBase - 1))
	for i, count := range h.operandsByCode {
		if count == 0 {
			h.bare |= 2 << i
		}
	}

	list := s.files[:0]
	if version >= 5 {
		list = readEntries(r, list)
		h.dirs = len(list)
		list = readEntries(r, list)
	} else { // entry 0 is implied in both lists
		list = readOldEntries(r, append(list, 0), false)
		h.dirs = len(list)
		list = readOldEntries(r, append(list, 0), true)
	}
	s.files = list
	if !r.Short() {
		h.namesEnd, r.Pos = r.Pos, program
	}
	return h
}

// maxEntries is as many directories or files as are kept: enough to tell that
// there are too many.
const maxEntries = noFile + 1

func readOldEntries(r *valueReader, list []fileEntry, isFile bool) []fileEntry {
	for room := len(list) + maxEntries; ; {
		name, dir := value{n: r.offset(), class: classInlineString}, uint64(0)
		if len(r.CString()) == 0 {
			return list
		}
		if isFile {
			dir = r.ULEB()
			r.ULEB() // time
			r.ULEB() // size
		}
		if len(list) < room {
			list = append(list, newFileEntry(name, dir))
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
		f.enc, f.class = r.decode(r.ULEB())
		if f.enc != 0 {
			fields = append(fields, f)
		}
	}
	count := r.ULEB()
	if count > uint64(r.Left()) || count > 0 && len(fields) == 0 {
		r.reject("a line table lists more files than it has room for")
	}
	for room := len(list) + maxEntries; count > 0 && !r.Short(); count-- {
		var name, dir value
		for _, f := range fields {
			switch v := r.value(f.enc, f.class); f.content {
			case contentPath:
				name = v
			case contentDirectory:
				dir = v
			}
		}
		if len(list) < room {
			list = append(list, newFileEntry(name, dir.n))
		}
	}
	return list
}

// noFile is the file number for "unknown", which numbers beyond it become.
const noFile = math.MaxUint16

func fileNumber(n uint64) uint16 { return uint16(min(n, noFile)) }

// fileNames is the directories and files as a line table lists them.
type fileNames struct {
	dirs, files []fileEntry
	inline      string // the header's bytes, if names stand in them
	inlineBase  uint64
	indexed     bool // whether any name is an index into the unit's strings
}

// A fileTable turns the file numbers of a unit into paths. Most files only
// declare types, so a path is joined when an answer first needs it.
type fileTable struct {
	*fileNames
	unit      *header
	compDir   string
	paths     []atomic.Uint32 // 1 more than the number of each interned path, or 0 until it is joined
	lacksFile atomic.Bool     // so that it is reported once
}

// keep takes the entries in scratch, which were read from r.
func (n *fileNames) keep(s *scratch, unit *header, h *lineHeader, r *valueReader) {
	if len(s.files) > h.dirs+noFile {
		unit.index.problems.Add(unit.line.Damage(unit.stmtList.n, "a line table exceeds the limit of %d files", noFile))
	}
	list := slices.Clone(s.files[:min(len(s.files), h.dirs+noFile)])
	n.dirs, n.files = list[:h.dirs], list[h.dirs:]
	has := func(c class) bool {
		return slices.ContainsFunc(list, func(f fileEntry) bool { return f.name().class == c })
	}
	if has(classInlineString) {
		n.inline, n.inlineBase = string(r.Data[:h.namesEnd]), r.base
	}
	n.indexed = has(classStringIndex)
	unit.index.memory.Add(meter.Slice(list), len(n.inline))
}

func (t *fileTable) damage(format string, args ...any) error {
	return t.unit.line.Damage(t.unit.stmtList.n, format, args...)
}

// path returns the number of the interned path of file. Damage leaves it unknown.
func (t *fileTable) path(w *work, file uint16) (uint32, error) {
	if int(file) < len(t.paths) {
		if known := t.paths[file].Load(); known != 0 {
			return known - 1, nil
		}
	}
	return t.join(w, file)
}

func (t *fileTable) join(w *work, file uint16) (uint32, error) {
	if int(file) >= len(t.paths) {
		if file != noFile && len(t.paths) > 0 && !t.lacksFile.Swap(true) {
			t.unit.index.problems.Add(t.damage("file %d is not in the line table", file))
		}
		return 0, nil
	}
	path, err := t.intern(w.scratch(), t.files[file])
	if errors.Is(err, symbolize.ErrBudget) || t.unit.index.tolerate(err) != nil {
		t.unit.index.problems.Add(permanent(err))
		t.unit.index.refund(w)
		return 0, err
	}
	t.paths[file].Store(path + 1)
	return path, nil
}

const maxPath = 4096

// intern joins the parts of a path as compilers recorded them: nothing is cleaned.
func (t *fileTable) intern(s *scratch, f fileEntry) (uint32, error) {
	x, line, offset := t.unit.index, t.unit.line, t.unit.stmtList.n
	if err := x.spend(s, 0, line, offset); err != nil {
		return 0, err
	}
	name, err := t.name(s, f)
	if err != nil || name == "" {
		return 0, err
	}
	var root, dir string
	if !isAbsolute(name) {
		if f.dir() >= len(t.dirs) {
			err = t.damage("directory %d is not in the line table", f.dir())
		} else {
			dir, err = t.name(s, t.dirs[f.dir()])
		}
		// From version 5 on, directory 0 repeats the compilation directory.
		if !isAbsolute(dir) && (f.dir() != 0 || dir == "") {
			root = t.compDir
		}
	}
	s.owed += uint64(len(root)+len(dir)+len(name)) / 16
	cut := func(part string) string { return part[:min(len(part), maxPath+1)] }
	s.text = appendPath(appendPath(append(s.text[:0], cut(root)...), cut(dir)), cut(name))
	if len(s.text) > maxPath {
		err = cmp.Or(err, t.damage("a path exceeds the limit of %d bytes", maxPath))
	}
	if err := cmp.Or(err, x.spend(s, 2*recordWork, line, offset)); err != nil {
		return 0, err
	}
	return x.interned.path(s.text), nil
}

func (t *fileTable) name(s *scratch, f fileEntry) (string, error) {
	if f.name().class == classInlineString {
		name, _, _ := strings.Cut(t.inline[f.name().n-t.inlineBase:], "\x00")
		return name, nil
	}
	return t.unit.text(s, f.name())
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
