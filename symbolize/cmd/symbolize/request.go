package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/symkit/symkit/symbolize"
)

type requestKind uint8

const (
	codeRequest  requestKind = iota // the frames at an instruction
	dataRequest                     // the global variable at an address
	frameRequest                    // a function's local variables, which we never know
)

// A request is one line of input, and then its answer. Every request is
// printed, even a bad one, so that a caller can pair answers with lines.
type request struct {
	module  string
	addr    uint64
	hasAddr bool
	kind    requestKind

	frames   []symbolize.Frame
	variable variable
	err      error // never a mere miss
}

type variable struct {
	name        string
	start, size uint64
}

// parseRequest reads `[CODE|DATA|FRAME] [FILE] ADDRESS` and ignores what follows.
// Where obj gives a default for FILE, only a word in quotes can be another.
func parseRequest(line, obj string) request {
	r := request{module: obj}
	word, rest, quoted := cutWord(line)
	if kind, ok := kindOf(word); ok && !quoted {
		r.kind = kind
		word, rest, quoted = cutWord(rest)
	}
	if obj == "" || quoted {
		if strings.TrimSpace(rest) == "" {
			r.err = fmt.Errorf("%.60q: want a file and then an address, or --obj FILE and an address alone", line)
			return r
		}
		r.module = word
		word, _, _ = cutWord(rest)
	}
	addr, err := strconv.ParseUint(word, 0, 64)
	if err != nil {
		r.err = fmt.Errorf("%.60q is not a 64-bit address (hexadecimal needs 0x)", word)
		return r
	}
	r.addr, r.hasAddr = addr, true
	return r
}

func kindOf(word string) (requestKind, bool) {
	switch word {
	case "CODE":
		return codeRequest, true
	case "DATA":
		return dataRequest, true
	case "FRAME":
		return frameRequest, true
	}
	return 0, false
}

// cutWord cuts off the first word, which quotes of either kind let hold spaces.
func cutWord(text string) (word, rest string, quoted bool) {
	text = strings.TrimSpace(text)
	if text != "" && (text[0] == '"' || text[0] == '\'') {
		word, rest, _ = strings.Cut(text[1:], text[:1])
		return word, rest, true
	}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], text[end:], false
	}
	return text, "", false
}
