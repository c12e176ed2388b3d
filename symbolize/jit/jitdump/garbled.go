package jitdump

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Node 20 frees the path of a CommonJS script before it writes it. What it
// writes has the path's length, but the allocator's pointers in the first bytes,
// with NULs among them. The whole path is in the names of the script's functions.
const overwritten = 16

const (
	maxScripts     = 1 << 16
	maxPathLength  = 4096
	maxPathGuesses = 16
)

// A v8Name is a name such as "JS:*hot /app/work.js:2:13", taken apart.
type v8Name struct {
	// Both function and path may have spaces, so this has each reading of
	// an absolute path.
	paths     []string
	line      int
	mayInline bool
}

func parseV8Name(name string) (n v8Name) {
	for range 2 {
		i := strings.LastIndexByte(name, ':')
		value, err := strconv.ParseUint(name[i+1:], 10, 31)
		if i < 0 || err != nil {
			return v8Name{}
		}
		name, n.line = name[:i], int(value)
	}
	_, rest, _ := strings.Cut(name, ":")
	n.mayInline = !strings.HasPrefix(rest, "^") && !strings.HasPrefix(rest, "~")
	for len(n.paths) < maxPathGuesses {
		var found bool
		if _, rest, found = strings.Cut(rest, " "); !found {
			break
		}
		if strings.HasPrefix(rest, "/") && len(rest) <= maxPathLength {
			n.paths = append(n.paths, rest)
		}
	}
	return n
}

// isPlain reports whether name can be what V8 meant to write.
func isPlain(name []byte) bool {
	return string(name) == sameAsLast || len(name) > 0 && utf8.Valid(name) && !bytes.ContainsFunc(name, unicode.IsControl)
}

// scripts holds the paths that were found garbled, by what is left of them. Two
// that leave the same cannot be told apart, and give "".
type scripts map[remains]string

type remains struct {
	length int
	tail   string
}

func remainsOf(path string) remains { return remains{len(path), path[min(len(path), overwritten):]} }

func (s *scripts) add(path string) {
	if *s == nil {
		*s = scripts{}
	}
	key := remainsOf(path)
	if known, ok := (*s)[key]; ok && known != path {
		(*s)[key] = ""
	} else if !ok && len(*s) < maxScripts {
		(*s)[key] = path
	}
}

// garbledFile steps over a garbled path, and returns the true one or "". It is
// that of the function itself, unless the entry is of an inlined call.
func (w *walk) garbledFile() string {
	from := w.Pos
	for _, path := range w.own.paths {
		end := from + len(path)
		if !w.entryEndsAt(end + 1) {
			continue
		}
		left := remainsOf(string(w.Data[from:end]))
		if w.own.mayInline && left != remainsOf(path) {
			continue
		}
		w.Pos = end + 1
		if w.scripts.add(path); w.own.mayInline {
			return (*w.scripts)[left]
		}
		return path
	}
	for end := from + 1; end < min(len(w.Data), from+maxPathLength); end++ {
		// The last path has its own NUL before those of the padding.
		if w.entryEndsAt(end + 1) {
			w.Pos = end + 1
			return (*w.scripts)[remainsOf(string(w.Data[from:end]))]
		}
	}
	w.Fail()
	return ""
}
