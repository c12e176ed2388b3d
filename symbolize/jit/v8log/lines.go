package v8log

import (
	"bytes"
	"io"
	"regexp"
	"slices"

	"github.com/symkit/symkit/internal/textio"
)

const (
	// maxRecord is the longest line that is held whole. The positions of a huge
	// function take megabytes, and a script's text has no bound.
	maxRecord = 16 << 20
	readSize  = 64 << 10
)

// A place is where a line starts. The offset counts UTF-8 with one-byte line ends.
type place struct {
	line   int
	offset uint64
}

// lines splits a log. Unlike a textio.Reader it reads on after the end of its
// source, and gives long lines in pieces.
type lines struct {
	src      io.Reader
	finished bool
	decoder  textio.Decoder
	raw      []byte
	err      error // from src, reported once text is used up

	text           []byte
	start, scanned int // text[start:scanned] holds no line end
	consumed       uint64
	at             place // of the line last returned
	continued      bool  // the piece last returned is not its line's first
	open           bool  // nor its last
	unended        bool  // the log stops in this line
}

// next returns a line, or a piece of one; ends says whether it is the last piece.
func (l *lines) next() (text []byte, ends bool, err error) {
	for {
		if i := bytes.IndexByte(l.text[l.scanned:], '\n'); i >= 0 {
			return l.take(l.scanned+i, true), true, nil
		}
		l.scanned = len(l.text)
		held := l.text[l.start:]
		switch {
		case len(held) >= readSize && (l.open || len(held) > maxRecord || isScriptSource(held)):
			return l.take(len(l.text), false), false, nil
		case l.err == io.EOF && l.finished && (len(held) > 0 || l.open):
			return l.take(len(l.text), true), true, nil
		case l.err != nil:
			err, l.err = l.err, nil
			return nil, false, err
		}
		l.fill()
	}
}

func (l *lines) take(end int, ends bool) []byte {
	text := l.text[l.start:end]
	if l.continued, l.open = l.open, !ends; !l.continued {
		l.at = place{l.at.line + 1, l.consumed}
		text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	}
	l.unended = end == len(l.text)
	next := min(end+1, len(l.text))
	l.consumed += uint64(next - l.start)
	l.start, l.scanned = next, next
	return text
}

func (l *lines) fill() {
	if l.raw == nil {
		l.raw = make([]byte, readSize)
	}
	l.text = slices.Delete(l.text, 0, l.start)
	l.start, l.scanned = 0, len(l.text)
	var n int
	n, l.err = l.src.Read(l.raw)
	l.text = l.decoder.Append(l.text, l.raw[:n])
}

func isScriptSource(line []byte) bool {
	keyword, _, _ := findRecord(withoutColour(line[:2*maxPrefix]))
	return keyword == "script-source"
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// withoutColour undoes a logger's colours, which start with the line or end with it.
func withoutColour(line []byte) []byte {
	if len(line) > 0 && line[0] == '\x1b' || bytes.HasSuffix(line, []byte("\x1b[0m")) {
		return colour.ReplaceAll(line, nil)
	}
	return line
}

// maxPrefix is the most that a logger may put before a record.
const maxPrefix = 256

// keywords has the records that are read, and common ones whose free text must
// not be searched for a record.
var keywords = []string{
	"tick", "code-creation", "code-source-info", "code-move", "sfi-move", "code-delete", "script-source", "shared-library",
	"v8-version", "new", "delete", "code-deopt", "function", "script-details", "map", "map-details",
}

const otherRecord = "other"

// findRecord returns a line's keyword, what follows its comma, and the length
// of the log prefix before it. The keyword is "" if the line has no record.
func findRecord(line []byte) (keyword string, rest []byte, prefix int) {
	for start := 0; start < min(len(line), maxPrefix); {
		end := start
		for end < min(len(line), start+maxPrefix) && isWordByte(line[end]) {
			end++
		}
		word := line[start:end]
		if len(word) > 0 && end < len(line) && line[end] == ',' {
			for _, known := range keywords {
				if string(word) == known {
					return known, line[end+1:], start
				}
			}
			if word[0] >= 'A' && (start == 0 || line[start-1] == ' ') {
				keyword = otherRecord
			}
		} else if string(word) == "shared-library-end" {
			keyword = otherRecord
		}
		start = end + 1
	}
	return keyword, nil, 0
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '-'
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
