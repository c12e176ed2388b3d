package demangle

import (
	"strconv"
	"strings"

	lib "github.com/ianlancetaylor/demangle"
)

// demangleRust reads a v0 name. Unlike C++, it is printed as it is parsed, so
// the limit on output bounds the work as well.
func (form Form) demangleRust(name string) string {
	text, _ := lib.ToString(name, form.options()...)
	if form >= NoTemplates && len(text) < maxOutput {
		// The library drops generic arguments but keeps their brackets.
		text = strings.ReplaceAll(strings.ReplaceAll(text, "::<>", ""), "<>", "")
	}
	return text
}

// legacyRustPath returns the parts of a name that is a plain path ending in
// a hash, which is all that sets Rust's legacy names apart from C++.
func legacyRustPath(name string) (path []string, ok bool) {
	rest, ok := strings.CutPrefix(name, "_ZN")
	if !ok {
		return nil, false
	}
	w := weigher{rest: rest}
	for isDigit(w.peek()) {
		path = append(path, w.identifier())
	}
	if len(path) < 2 || w.rest != "E" && !strings.HasPrefix(w.rest, "E.") {
		return nil, false
	}
	hash := path[len(path)-1]
	return path, len(hash) == 17 && strings.TrimRight(hash, "0123456789abcdef") == "h"
}

// demangleLegacyRust gives the library a spare underscore wherever a part
// starts with one, because it takes the first for a separator and would turn
// std::io::_print into std::io::print.
func demangleLegacyRust(path []string) string {
	name := []byte("_ZN")
	for _, part := range path {
		if part[0] == '_' {
			part = "_" + part
		}
		name = append(strconv.AppendInt(name, int64(len(part)), 10), part...)
	}
	text, _ := lib.ToString(string(append(name, 'E')))
	return text
}
