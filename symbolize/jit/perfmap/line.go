package perfmap

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/format/v8name"
	"github.com/symkit/symkit/internal/textio"
)

// An entry is one line of a map.
type entry struct {
	start, size uint64
	name        string
}

// Detect reports whether head, the first 4 KiB of a file, is that of a perf map.
// The format has no mark, so ask about other formats first.
func Detect(head []byte) bool {
	text := string(new(textio.Decoder).Append(nil, head))
	good, bad, isDotNet := 0, 0, false
	for line := range strings.SplitSeq(text, "\n") {
		if _, _, ok := parseLine(line[runOnEnd(line):]); ok {
			good++
			isDotNet = isDotNet || strings.HasPrefix(line, "0x")
		} else if strings.Contains(line, "\x00") && !isDotNet { // whose junk has NULs
			return false
		} else if trim(line) != "" {
			bad++
		}
	}
	// A title and the line that head cuts are not held against it.
	return good > 0 && good+2 >= bad
}

const notHex = 0xFF

var hexValue = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(strings.IndexByte("0123456789abcdef", byte(c)))
		if 'A' <= c && c <= 'F' {
			table[c] = byte(c - 'A' + 10)
		}
	}
	return table
}()

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// hexWord reads the number at line[i:] and the blanks after it. It returns
// where more text follows, or 0 if any of the three is missing.
func hexWord(line string, i int) (value uint64, next int) {
	if i+1 < len(line) && line[i] == '0' && line[i+1]|0x20 == 'x' {
		i += 2
	}
	first := i
	for ; uint(i) < uint(len(line)); i++ {
		digit := hexValue[line[i]]
		if digit == notHex {
			break
		}
		value = value<<4 | uint64(digit)
	}
	end := i
	for i < len(line) && isBlank(line[i]) {
		i++
	}
	if end == first || i == end || i == len(line) || end-first > 16 && strings.Trim(line[first:end-16], "0") != "" {
		return 0, 0
	}
	return value, i
}

func parseEntry(text string) (e entry, ok bool) {
	var i int
	if e.start, i = hexWord(text, 0); i == 0 {
		return entry{}, false
	}
	if e.size, i = hexWord(text, i); i == 0 {
		return entry{}, false
	}
	end := len(text)
	for end > i && (isBlank(text[end-1]) || text[end-1] == 0) {
		end--
	}
	e.name = text[i:end]
	return e, end > i
}

// A log's prefix has numbers too: "Dec 25" is a start and a size. These are how
// much a pair of numbers looks like code.
const (
	unlikely = iota
	possible
	typical
)

func (e *entry) likelihood() int {
	switch {
	case e.start >= 1<<16 && e.size < 1<<20:
		return typical
	case e.start >= 1<<12 && e.size <= e.start:
		return possible
	}
	return unlikely
}

// isExplicit reports whether a line starts with an address written as no log
// writes its numbers: after "0x", or padded to 16 digits.
func isExplicit(line string) bool {
	return line[0] == '0' && (line[1] == 'x' || strings.IndexAny(line, " \t") == 16)
}

func trim(line string) string { return strings.Trim(line, " \t\uFEFF") }

var colour = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// undecorated undoes what a terminal or a web page does to a line.
func undecorated(line string) string {
	if strings.Contains(line, "\x1b") {
		line = colour.ReplaceAllLiteralString(line, "")
	}
	return strings.ReplaceAll(line, "\u00a0", " ")
}

// parseLine finds the entry in a line, after a log's prefix of so many words.
func parseLine(line string) (e entry, prefixWords int, ok bool) {
	if e, ok = parseEntry(line); ok && (e.likelihood() == typical || isExplicit(line)) {
		return e, 0, true
	}
	line = trim(undecorated(line))
	e, ok = parseEntry(line)
	if strings.HasPrefix(line, "Dec ") || strings.HasPrefix(line, "Feb ") {
		e, ok = entry{}, false
	}
	const maxPrefix = 512
	for i, words := 1, 0; i < min(len(line), maxPrefix) && e.likelihood() != typical; i++ {
		before := line[i-1]
		if isBlank(before) && !isBlank(line[i]) {
			words++
		} else if before != ':' && before != ']' && before != '|' && before != '>' {
			continue
		}
		if other, found := parseEntry(line[i:]); found && other.likelihood() > e.likelihood() {
			e, prefixWords, ok = other, words, true
		}
	}
	return e, prefixWords, ok
}

// The second entry starts in the middle of a word.
var runOn = regexp.MustCompile(`[^ \t](0x[0-9a-f]{8,16} [0-9a-f]{1,8} )`)

// runOnEnd returns where the next entry starts after one of .NET 10 that lacks
// its line end, or 0. The runtime counts the characters of "TYPE [ASSEMBLY] NAME"
// and writes as many bytes, so only a name that is not ASCII comes out short.
func runOnEnd(line string) int {
	before, name, _ := strings.Cut(line, "] ")
	if !strings.Contains(name, "0x") || !strings.Contains(before, " [") && !strings.Contains(name, "::") {
		return 0
	}
	match := runOn.FindStringSubmatchIndex(name)
	if match == nil {
		return 0
	}
	end := len(line) - len(name) + match[2]
	if !strings.ContainsFunc(line[:end], func(r rune) bool { return r >= utf8.RuneSelf }) {
		return 0
	}
	return end
}

// dropWords returns line without its first n words.
func dropWords(line string, n int) string {
	for ; n > 0; n-- {
		line = trim(line[strings.IndexAny(line, " \t")+1:])
	}
	return line
}

// endsInPosition reports whether name ends in ":LINE:COLUMN".
func endsInPosition(name string) bool {
	for range 2 {
		rest := strings.TrimRight(name, "0123456789")
		if len(rest) == len(name) || !strings.HasSuffix(rest, ":") {
			return false
		}
		name = rest[:len(rest)-1]
	}
	return true
}

// mayGoOn reports whether name could be the first line of several. V8 writes
// the line ends in a function's name as they are, and then its position.
func mayGoOn(name string) bool {
	tag, _, _ := strings.Cut(name, ":")
	return v8name.IsFunctionTag(tag) && !endsInPosition(name)
}
