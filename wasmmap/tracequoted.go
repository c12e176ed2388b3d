package wasmmap

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A container's JSON log of a program's JSON log of a report is this deep.
const maxQuoting = 3

// scanLine finds the frames in a line and in the strings that it quotes.
func (s *traceScanner) scanLine(line *traceLine) {
	line.noteFolding()
	for from := 0; from < len(line.text); {
		open := from + len(upTo(line.text[from:], `"`))
		s.scanSpan(line, from, open)
		if open == len(line.text) {
			return
		}
		end := open + 1
		for end < len(line.text) && line.text[end] != '"' {
			if line.text[end] == '\\' {
				end++
			}
			end++
		}
		end = min(end, len(line.text)) // a log may have cut the string
		if line.depth < maxQuoting {
			s.scanQuoted(line, open+1, end)
		}
		from = end + 1
	}
}

// scanQuoted scans the lines of the JSON string in outer.text[start:end].
func (s *traceScanner) scanQuoted(outer *traceLine, start, end int) {
	quoted := outer.text[start:end]
	text := unescapeJSON(quoted)

	// position gives the place in outer of an offset in text. Offsets only rise.
	var inQuoted, inText int
	position := func(offset int) int {
		var char [utf8.UTFMax]byte
		for inText < offset {
			decoded, size := appendUnescaped(char[:0], quoted[inQuoted:])
			inQuoted, inText = inQuoted+size, inText+len(decoded)
		}
		return start + inQuoted
	}
	var lineStart int
	var lineEnd string
	line := traceLine{
		depth:   outer.depth + 1,
		lineEnd: func() string { return lineEnd },
		replace: func(start, end int, text string) {
			outer.replace(position(lineStart+start), position(lineStart+end), escapeJSON(text))
		},
	}
	for lineStart < len(text) {
		line.text, line.frames = text[lineStart:], 0
		if n := strings.IndexAny(line.text, "\r\n"); n >= 0 {
			lineEnd = line.text[n : n+1]
			if strings.HasPrefix(line.text[n:], "\r\n") {
				lineEnd = "\r\n"
			}
			line.text = line.text[:n]
		}
		s.scanLine(&line)
		outer.frames += line.frames
		lineStart += len(line.text) + len(lineEnd)
	}
}

func unescapeJSON(quoted string) string {
	if !strings.Contains(quoted, `\`) {
		return quoted
	}
	text := make([]byte, 0, len(quoted))
	for size := 0; quoted != ""; quoted = quoted[size:] {
		text, size = appendUnescaped(text, quoted)
	}
	return string(text)
}

// appendUnescaped decodes the byte or escape that quoted starts with. An escape
// that JSON does not have stays as it is.
func appendUnescaped(dst []byte, quoted string) (_ []byte, size int) {
	if len(quoted) < 2 || quoted[0] != '\\' {
		return append(dst, quoted[0]), 1
	}
	if i := strings.IndexByte(`"\/bfnrt`, quoted[1]); i >= 0 {
		return append(dst, "\"\\/\b\f\n\r\t"[i]), 2
	}
	r, ok := unicodeEscape(quoted)
	if !ok {
		return append(dst, '\\'), 1
	}
	if low, ok := unicodeEscape(quoted[6:]); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
		return utf8.AppendRune(dst, utf16.DecodeRune(r, low)), 12
	}
	return utf8.AppendRune(dst, r), 6
}

func unicodeEscape(quoted string) (rune, bool) {
	if len(quoted) < 6 || quoted[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(quoted[2:6], 16, 16)
	return rune(unit), err == nil
}

func escapeJSON(text string) string {
	quoted := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		if i := strings.IndexByte("\"\\\n\r\t", c); i >= 0 {
			quoted = append(quoted, '\\', `"\nrt`[i])
		} else if c < ' ' {
			quoted = fmt.Appendf(quoted, `\u%04x`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	return string(quoted)
}
