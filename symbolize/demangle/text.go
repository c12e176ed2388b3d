package demangle

import (
	"regexp"
	"sync"
)

// word matches what could be a symbol. Angle brackets belong only to one in
// Microsoft's style, as in "<lambda_1>", and hyphens otherwise only to a suffix.
var word = sync.OnceValue(func() *regexp.Regexp {
	const letters = `\w$@\pL\pM\pN`
	return regexp.MustCompile(`(?:\?(?:[?` + letters + `]|<[-` + letters + `]+>)+|[` + letters + `]+)` +
		`(?:\.[-.` + letters + `]*[` + letters + `])?`)
})

// Text returns text with each word passed through [Demangler.Name], as c++filt
// does for a log or a listing. Punctuation around a word stays as it is.
func (d *Demangler) Text(text string) string {
	return word().ReplaceAllStringFunc(text, func(name string) string {
		result := d.Name(name)
		// LLVM's IR and AT&T assembly put a sign before a symbol.
		if result == name && oneOf(name[0], "@$") {
			return name[:1] + d.Name(name[1:])
		}
		return result
	})
}
