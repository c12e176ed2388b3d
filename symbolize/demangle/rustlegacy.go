package demangle

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/escape"
)

// demangleLegacyRust reads a plain C++ path that ends in a hash, which is all
// that sets these names apart. They have no parameters or generic arguments,
// only the text of an impl's header, so all forms are the same.
func demangleLegacyRust(name string, _ Form) (text, rest string, ok bool) {
	_, path, _ := strings.Cut(name, "N")
	path, rest, ok = cutLegacyHash(path)
	if !ok {
		return "", "", false
	}
	var buffer [256]byte
	out := buffer[:0]
	for path != "" {
		if len(out) > 0 {
			out = append(out, "::"...)
		}
		var part string
		part, path = cutLegacyPart(path)
		out = appendLegacyPart(out, part)
	}
	// ThinLTO's suffix is one more hash.
	if clone, linker, _ := splitSuffix(rest); strings.HasPrefix(clone, ".llvm.") {
		rest = strings.TrimLeft(clone[len(".llvm."):], "0123456789ABCDEF") + linker
	}
	return string(out), rest, true
}

// cutLegacyHash returns the parts before the hash, and what follows the path.
func cutLegacyHash(name string) (path, rest string, ok bool) {
	var last string
	for rest = name; !strings.HasPrefix(rest, "E"); {
		path = name[:len(name)-len(rest)]
		last, rest = cutLegacyPart(rest)
		if last == "" {
			return "", "", false
		}
	}
	return path, rest[1:], len(last) == 17 && strings.TrimRight(last, "0123456789abcdef") == "h"
}

// cutLegacyPart reads a length and so many bytes. The part is empty if it cannot.
func cutLegacyPart(path string) (part, rest string) {
	size, i := 0, 0
	for ; i < len(path) && isDigit(path[i]) && size <= len(path); i++ {
		size = 10*size + int(path[i]-'0')
	}
	if size > len(path)-i {
		return "", ""
	}
	return path[i : i+size], path[i+size:]
}

func appendLegacyPart(out []byte, part string) []byte {
	// A part may not start with an escape, so rustc puts an underscore first.
	if strings.HasPrefix(part, "_$") {
		part = part[1:]
	}
	for i := 0; i < len(part); i++ {
		switch c := part[i]; {
		case c == '.' && strings.HasPrefix(part[i:], ".."):
			out = append(out, "::"...)
			i++
		case c == '$':
			code, _, closed := strings.Cut(part[i+1:], "$")
			r, ok := legacyEscape(code)
			if !closed || !ok {
				return append(out, part[i:]...)
			}
			out = utf8.AppendRune(out, r)
			i += len(code) + 1
		default:
			out = append(out, c)
		}
	}
	return out
}

// legacyEscape decodes what stands between two dollar signs. Control characters
// stay escaped, so that a name stays text.
func legacyEscape(code string) (r rune, ok bool) {
	if digits, ok := strings.CutPrefix(code, "u"); ok {
		n, err := strconv.ParseUint(digits, 16, 31)
		return rune(n), err == nil && utf8.ValidRune(rune(n)) && !escape.IsUnsafe(rune(n))
	}
	for i, known := range [...]string{"LT", "GT", "C", "RF", "LP", "RP", "BP", "SP"} {
		if code == known {
			return rune("<>,&()*@"[i]), true
		}
	}
	return 0, false
}
