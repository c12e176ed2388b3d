package dwarfidx

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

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
// declare types, so a path is joined when a table first refers to it.
type fileTable struct {
	*fileNames
	unit    *header
	compDir string
	joined  []bool
	// Numbers in the glossary, each written before any table that refers to it
	// is published.
	paths []uint32
}

func pathOf(paths []uint32, file uint16) uint32 {
	if int(file) < len(paths) {
		return paths[file]
	}
	return 0
}

// keep takes the entries in scratch, which were read from r.
func (n *fileNames) keep(s *scratch, unit *header, h *lineHeader, r *valueReader) {
	if len(s.files) > h.dirs+noFile {
		unit.index.problems.Add(unit.line.Damage(unit.stmtList.n, "a line table exceeds the limit of %d files", noFile))
	}
	list := slices.Clone(s.files[:min(len(s.files), h.dirs+noFile)])
	n.dirs, n.files = list[:h.dirs], list[h.dirs:]
	has := func(c class) bool { return slices.ContainsFunc(list, func(f fileEntry) bool { return f.class == c }) }
	if has(classInlineString) {
		n.inline, n.inlineBase = string(r.Data[:h.namesEnd]), r.base
	}
	n.indexed = has(classStringIndex)
	unit.index.memory.Add(meter.Slice(list), len(n.inline))
}

func (t *fileTable) damage(format string, args ...any) error {
	return t.unit.line.Damage(t.unit.stmtList.n, format, args...)
}

// join makes the path of file. Damage leaves it unknown.
func (t *fileTable) join(s *scratch, file uint16) error {
	if int(file) >= len(t.paths) {
		if file != noFile && len(t.paths) > 0 && !t.unit.index.problems.Full() {
			s.owed += damageWork
			t.unit.index.problems.Add(t.damage("file %d is not in the line table", file))
		}
		return nil
	}
	if t.joined[file] { // once only, since readers take no lock
		return nil
	}
	path, err := t.path(s, t.files[file])
	if errors.Is(err, symbolize.ErrBudget) || t.unit.index.tolerate(err) != nil {
		return err
	}
	t.paths[file], t.joined[file] = path, true
	return nil
}

const maxPath = 4096

// path joins the parts of a path as compilers recorded them: nothing is cleaned.
func (t *fileTable) path(s *scratch, f fileEntry) (uint32, error) {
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
		if int64(f.dir) >= int64(len(t.dirs)) {
			err = t.damage("directory %d is not in the line table", f.dir)
		} else {
			dir, err = t.name(s, t.dirs[f.dir])
		}
		// From version 5 on, directory 0 repeats the compilation directory.
		if !isAbsolute(dir) && (f.dir != 0 || dir == "") {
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
	return x.glossary.path(s.text), nil
}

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
