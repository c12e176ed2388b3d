package demangle

import (
	"strings"

	lib "github.com/ianlancetaylor/demangle"
)

// demangleRust reads a v0 name. Unlike C++, it is printed as it is parsed, so
// the limit on output bounds the work as well.
func demangleRust(name string, form Form) (text, rest string, ok bool) {
	if i := strings.IndexAny(name, suffixMarks); i >= 0 {
		name, rest = name[:i], name[i:]
	}
	text, err := lib.ToString("_"+strings.TrimLeft(name, "_"), form.options()...)
	if form >= NoTemplates && len(text) < maxOutput {
		// The library drops generic arguments but keeps their brackets.
		text = strings.ReplaceAll(strings.ReplaceAll(text, "::<>", ""), "<>", "")
	}
	return text, rest, err == nil
}
