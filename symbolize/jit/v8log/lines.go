package v8log

import (
	"bytes"
	"io"
	"regexp"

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

// lines reads a log. Unlike a textio.Reader it reads on after the end of its
// source, and gives long lines in pieces.
type lines struct {
	textio.Splitter
	src      io.Reader
	buffer   []byte
	err      error // from src, reported once the lines are used up
	finished bool

	at        place // of the line last returned
	continued bool  // the piece last returned is not its line's first
	open      bool  // that piece is not its line's last
	unended   bool  // the log stops in this line
}

// next returns a line, or a piece of one; ends says whether it is the last piece.
func (l *lines) next() (text []byte, ends bool, err error) {
	for {
		text, ended := l.Peek()
		isPiece := !ended && len(text) >= readSize && (l.open || len(text) > maxRecord || isScriptSource(text))
		isLast := l.err == io.EOF && l.finished && (len(text) > 0 || l.open)
		switch {
		case ended || isPiece || isLast:
			l.continued, l.open, l.unended = l.open, isPiece, !ended
			if !l.continued {
				l.at = place{l.Number(), l.Offset()}
				text = textio.TrimMark(text)
			}
			l.Advance()
			return text, !isPiece, nil
		case l.err != nil:
			err, l.err = l.err, nil
			return nil, false, err
		case l.buffer == nil:
			l.buffer = make([]byte, readSize)
		}
		_, l.err = l.Fill(l.src, l.buffer)
	}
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
