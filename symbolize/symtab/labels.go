package symtab

import "strings"

// A labelFinder recognizes an assembler's local labels, among records that it
// is shown in order of address. Any other untyped symbol may be a function that
// is private to its file, so it keeps its name.
type labelFinder struct {
	names   *nameReader
	parents []record // at the latest address that has more than labels
}

func (l *labelFinder) startAt(first, count int) {
	const maxParents = 16 // each label is compared with all
	l.parents = l.names.records[first:][:min(count, maxParents)]
}

func (l *labelFinder) isLabel(r *record) bool {
	const bare = local | untyped | sizeless
	if r.flaws&bare != bare || r.kind == Data {
		return false
	}
	name, _ := l.names.read(r)
	switch {
	case strings.HasPrefix(name, "."): // "..@3.again" from a macro of NASM's, or ".loop"
		return true
	case strings.HasPrefix(name, "L$"), strings.ContainsAny(name, "\x01\x02"): // PA-RISC's, and "1:" as GNU as keeps it
		return true
	case !strings.Contains(name, "."):
		return false
	}
	// NASM, YASM and FASM put the latest ordinary label before ".loop".
	for i := range l.parents {
		parent, _ := l.names.read(&l.parents[i])
		if rest, ok := strings.CutPrefix(name, parent); ok && strings.HasPrefix(rest, ".") {
			return true
		}
	}
	return false
}
