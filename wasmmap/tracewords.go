package wasmmap

import (
	"slices"
	"strings"
)

// Nothing marks where a log's prefix ends and a frame starts. These functions
// guess, and in doubt take less, since a rewrite drops the name that they find.

const byteOrderMark = "\uFEFF"

func isWordByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// endsInEscape reports whether text ends in a line end, tab or colour that is
// spelt out, as in a string that was pasted without its quotes.
func endsInEscape(text string) bool {
	if rest, ok := strings.CutSuffix(text, "m"); ok {
		return strings.HasSuffix(strings.TrimRight(rest, decimalDigits+";"), "\x1b[")
	}
	return strings.HasSuffix(text, `\n`) || strings.HasSuffix(text, `\t`)
}

// endsInBreak reports whether nothing in a frame can go on from text.
func endsInBreak(text string) bool {
	return text[len(text)-1] < ' ' || endsInEscape(text) ||
		strings.HasSuffix(text, byteOrderMark) || strings.HasSuffix(text, "\u00a0")
}

// wordStart returns where the URL or module name that ends text starts.
func wordStart(text string, from int) int {
	depth := 0
	for i := len(text); i > from; i-- {
		switch c := text[i-1]; {
		case isAny(c, " |'`") || endsInBreak(text[from:i]):
			return i
		case isAny(c, ")]"):
			depth++
		case isAny(c, "(["):
			depth--
			if depth < 0 {
				return i
			}
		}
	}
	return skipAny(text, from, ",;") // what parts it from the frame before
}

// nameStart returns where the function's name that ends text starts.
func nameStart(text string, from int) int {
	// An operator's name may leave angle brackets open.
	for _, brackets := range [...][2]string{{"([{<", ")]}>"}, {"(", ")"}} {
		if start, ok := balancedStart(text, from, brackets[0], brackets[1]); ok {
			return start
		}
	}
	return wordStart(text, from)
}

func balancedStart(text string, from int, opening, closing string) (start int, ok bool) {
	depth := 0
	for start = len(text); start > from && !endsInBreak(text[from:start]); start-- {
		switch c := text[start-1]; {
		case isAny(c, closing):
			depth++
		case isAny(c, opening) && depth > 0:
			depth--
		case depth > 0:
		case isAny(c, "([{,;|='`") && !strings.HasSuffix(strings.TrimRight(text[max(from, start-16):start], "|=<>+-*/!&^%,"), "operator"),
			c == ' ' && !blankIsInName(text[from:start-1], text[start:]):
			return start, true
		}
	}
	return start, depth == 0
}

// Words that a demangler puts before a blank, outside any brackets.
var wordsInNames = []string{
	"operator", "void", "bool", "char", "short", "int", "long", "unsigned", "float", "double", "auto", "const",
	"virtual", "thunk",
}

func blankIsInName(before, after string) bool {
	word := len(before)
	for word > 0 && isWordByte(before[word-1]) {
		word--
	}
	follows := func(suffix string) bool {
		rest, ok := strings.CutPrefix(after, suffix)
		return ok && (rest == "" || !isWordByte(rest[0]))
	}
	return after != "" && (slices.Contains(wordsInNames, before[word:]) || strings.HasSuffix(before, "thunk to") ||
		strings.HasPrefix(after, "(.") || follows("const") || follows("volatile") || follows("&"))
}
