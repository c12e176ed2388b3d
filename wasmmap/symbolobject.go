package wasmmap

import (
	"bytes"
	"math"
	"strings"

	"github.com/symkit/symkit/internal/textio"
)

// isObject recognizes Unity's maps by a quoted name soon after a brace.
func isObject(text []byte) bool {
	head := text[:min(len(text), 4096)]
	brace := bytes.IndexByte(head, '{')
	for i := brace + 1; brace >= 0 && i < len(head); i++ {
		if _, quote := readKey(head, i); quote > 0 {
			return true
		}
	}
	return false
}

// readKey reads `"12":` or `12:` at offset, and returns the offset of the
// opening quote that follows, or 0.
func readKey(text []byte, at int) (index uint64, quote int) {
	quoted := isQuote(text[at])
	if quoted {
		at++
	}
	index, digits := readDigits(text[at:])
	at += digits
	if digits == 0 || quoted && (at == len(text) || !isQuote(text[at])) {
		return 0, 0
	}
	if quoted {
		at++
	}
	if at = skipBlanks(text, at); at == len(text) || text[at] != ':' {
		return 0, 0
	}
	if at = skipBlanks(text, at+1); at == len(text) || !isQuote(text[at]) {
		return 0, 0
	}
	return index, at
}

func isQuote(b byte) bool { return b == '"' || b == '\'' }

func skipBlanks(text []byte, at int) int {
	for at < len(text) && (text[at] == ' ' || text[at] == '\t') {
		at++
	}
	return at
}

// closingQuote returns where the string that opens at quote ends, or -1.
func closingQuote(text []byte, quote int) int {
	for at := quote + 1; ; at++ {
		i := bytes.IndexByte(text[at:], text[quote])
		at += i
		if i < 0 {
			return -1
		}
		escapes := 0
		for text[at-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return at
		}
	}
}

// parseObject reads JSON or JavaScript. It looks for entries and passes over
// what lies between, so that one bad entry or a log's prefixes lose nothing,
// where encoding/json would give up, and it is many times faster.
func (t *symbolTable) parseObject(text []byte) {
	t.reserve(min(bytes.Count(text, []byte{','})+1, len(text)/6))
	number := 0
	for start, line := range textio.Lines(text) {
		if !t.task.Spend(workPerOddLine) {
			return
		}
		number++
		t.parseObjectLine(text[:start+len(line)], start, number)
	}
}

// parseObjectLine reads text from start on.
func (t *symbolTable) parseObjectLine(text []byte, start, number int) {
	entries, skipped := len(t.entries), t.skipped
	for at := start; at < len(text) && t.step(1); {
		if !isQuote(text[at]) && !isDigit(text[at]) {
			at++
			continue
		}
		index, quote := readKey(text, at)
		if quote == 0 && !isQuote(text[at]) {
			_, digits := readDigits(text[at:])
			at += digits
			continue
		}
		end := closingQuote(text, max(quote, at))
		if end < 0 {
			t.skip(number, at, text[at:])
			return
		}
		next := skipBlanks(text, end+1)
		switch isKey := next < len(text) && text[next] == ':'; {
		case quote > 0 && isKey: // what looked like a key belongs to a log's prefix
			end = quote - 1
		case quote > 0 && index <= math.MaxUint32:
			t.add(FuncIndex(index), end-quote-1, end)
		case quote > 0 || isKey: // else it is the value of a bad key
			t.skip(number, at, text[at:])
		}
		at = end + 1
	}
	line := text[start:]
	if entries == len(t.entries) && skipped == t.skipped && !bytes.ContainsAny(line, "{}") && len(bytes.Trim(line, " \t,;\x00\x1a")) > 0 {
		t.skip(number, start, line)
	}
}

// decodeQuoted undoes the escapes of a JSON or JavaScript string, and then
// those of Binaryen, whose names Unity passes on.
func decodeQuoted(raw []byte) string {
	name := make([]byte, 0, len(raw))
	for text, size := string(raw), 0; text != ""; text = text[size:] {
		if strings.HasPrefix(text, `\'`) {
			name, size = append(name, '\''), 2
		} else {
			name, size = appendUnescaped(name, text)
		}
	}
	return decodePlain(name)
}
