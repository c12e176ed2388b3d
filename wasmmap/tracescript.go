package wasmmap

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/symkit/symkit/wasmmap/internal/fingerprint"
)

// positionAt reads the ":LINE:COLUMN" at text[i:]. If there is none, end is i.
func positionAt(text string, i int) (line, column, end int) {
	middle := skipAny(text, i+1, decimalDigits)
	if middle == i+1 || !strings.HasPrefix(text[middle:], ":") {
		return 0, 0, i
	}
	end = skipAny(text, middle+1, decimalDigits)
	if end < len(text) && (isWordByte(text[end]) || isAny(text[end], ":/")) {
		return 0, 0, i
	}
	l, errLine := strconv.ParseInt(text[i+1:middle], 10, 32)
	c, errColumn := strconv.ParseInt(text[middle+1:end], 10, 32)
	if errLine != nil || errColumn != nil {
		return 0, 0, i
	}
	return int(l), int(c), end
}

// scriptFrame reads "at NAME (URL:L:C)", "at URL:L:C" and "NAME@URL:L:C", around
// the position in text[i:end]. It leaves the name outside the frame.
func scriptFrame(text string, from, i, end int) (f foundFrame) {
	from = max(from, i-maxFrameText)
	after := strings.TrimPrefix(text[end:], ")")
	for _, mark := range [...]string{originOpen, inlinedMark, inlinedIn} {
		if strings.HasPrefix(after, mark) { // this is an answer
			return f
		}
	}
	start := -1
	if origin := strings.LastIndex(text[from:i], originOpen); origin >= 0 && strings.HasPrefix(text[end:], originClose) {
		start = from + origin + len(originOpen)
	} else if strings.HasPrefix(text[end:], ")") {
		start = openingParenthesis(text[:i], from)
	}
	enclosed := start >= 0 && text[start-1] == '('
	if start < 0 {
		start = scriptStart(text[:i], from)
	}
	if start < 0 || start == i {
		return f
	}
	f.style, f.Module = scriptStyle, text[start:i]
	f.keepAll(start, end)
	if enclosed {
		f.end++
	}
	return f
}

// openingParenthesis returns what follows the " (" that text leaves open, or -1.
func openingParenthesis(text string, from int) int {
	depth := 0
	for i := len(text) - 1; i > from; i-- {
		switch {
		case text[i] == ')':
			depth++
		case text[i] == '(' && depth > 0:
			depth--
		case text[i] == '(' && text[i-1] == ' ' && !strings.HasPrefix(text[i+1:], "at "):
			return i + 1
		}
	}
	return -1
}

// scriptStart returns where the URL or path that ends text starts, or -1 if
// nothing says that it is a frame's.
func scriptStart(text string, from int) int {
	word := wordStart(text, from)
	afterAt := -1
	if at := lastAt(text[from:]); at >= 0 {
		afterAt = len(text) - len(strings.TrimPrefix(text[from+at+len("at "):], "async "))
	}
	sign := strings.IndexByte(upTo(text[word:], "://"), '@')
	switch {
	case afterAt == word || endsInConsoleAt(text[from:word]):
		return word
	// Firefox's names may end in "/<", and npm's folders start with the sign.
	case sign == 0 || sign > 0 && !isAny(text[word+sign-1], `/\`):
		return word + sign + 1
	case afterAt >= 0 && isAbsolute(text[afterAt:]): // only a path may hold blanks
		return afterAt
	}
	return -1
}

func isAbsolute(path string) bool {
	return strings.HasPrefix(path, "/") || strings.HasPrefix(path, `\\`) || len(path) > 1 && strings.HasPrefix(path[1:], `:\`)
}

// findScript returns the entry of scripts with the longest name that address ends in.
func findScript(scripts map[string]ScriptLocator, address string) ScriptLocator {
	const packages, maxFolders = "node_modules/", 32
	if script := scripts[address]; script != nil || strings.HasPrefix(address, "node:") {
		return script
	}
	path := address
	if !isAbsolute(path) {
		path = upTo(upTo(path, "?"), "#")
		if script := scripts[path]; script != nil {
			return script
		}
		if decoded, err := url.PathUnescape(path); err == nil {
			path = decoded
		}
	}
	path = strings.ReplaceAll(path, `\`, "/")
	// Many packages have an index.js, so a name must say which package it means.
	latest := len(path)
	if i := strings.LastIndex(path, packages); i >= 0 {
		latest = i + len(packages)
	}
	base := strings.LastIndexByte(path, '/') + 1
	for _, path := range [...]string{path, path[:base] + fingerprint.Strip(path[base:])} {
		var found ScriptLocator
		start := base
		for range maxFolders {
			if script := scripts[path[start:]]; script != nil && start <= latest {
				found = script
			}
			if start == 0 {
				break
			}
			start = strings.LastIndexByte(path[:start-1], '/') + 1
		}
		if script := scripts[path]; script != nil {
			return script
		}
		if found != nil {
			return found
		}
	}
	return nil
}
