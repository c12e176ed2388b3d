package jitdump

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/format/v8name"
)

const (
	maxPathLength  = 4096
	maxPathGuesses = 16
)

// A v8Name is a name such as "JS:*hot /app/work.js:2:13", taken apart.
type v8Name struct {
	// Both function and path may have spaces, so this has each reading of
	// an absolute path.
	paths []string
	line  int
	tier  v8name.Tier
}

func parseV8Name(name string) (n v8Name) {
	n.tier, _, _ = v8name.Cut(name)
	for range 2 {
		i := strings.LastIndexByte(name, ':')
		value, err := strconv.ParseUint(name[i+1:], 10, 31)
		if i < 0 || err != nil {
			return v8Name{tier: n.tier}
		}
		name, n.line = name[:i], int(value)
	}
	rest := name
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

// garbledFile steps over a garbled path, and returns the true one or "".
//
// Node 20 frees the path of a CommonJS script before it writes it. What it
// writes has the path's length, but the allocator's pointers in its first bytes,
// with NULs among them. The function's own name has the whole path.
func (w *walk) garbledFile() string {
	for _, path := range w.own.paths {
		if end := w.Pos + len(path) + 1; w.entryEndsAt(end) {
			w.Pos = end
			return path
		}
	}
	for end := w.Pos + 1; end <= min(len(w.Data), w.Pos+maxPathLength); end++ {
		if w.entryEndsAt(end) {
			w.Pos = end
			return ""
		}
	}
	w.Fail()
	return ""
}
