package main

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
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
	module   module
	addr     uint64
	hasAddr  bool
	kind     requestKind
	symbol   string // if given in place of an address; addr is then an offset into it
	isMarker bool   // it only marks the end of the answer before
	isIL     bool   // addr is a .NET method's token and an offset in its IL
	line     int    // of standard input, or 0

	target   uint64 // the address as the module takes it
	frames   []symbolize.Frame
	variable symtab.Symbol
	err      error // never a mere miss
}

// locate adds to a mistake in the request where that stands.
func (r *request) locate(err error) error {
	if err == nil || r.line == 0 {
		return err
	}
	return fmt.Errorf("standard input, line %d: %w", r.line, err)
}

// A module is what a request looks in: a file, or a build ID in raw bytes.
type module struct{ path, buildID string }

func (m module) String() string { return cmp.Or(m.path, fmt.Sprintf("%X", m.buildID)) }

// parseBuildID takes an odd number of digits too, as LLVM does.
func parseBuildID(text string) (module, error) {
	id, err := hex.DecodeString(strings.Repeat("0", len(text)%2) + text)
	if err != nil || text == "" {
		return module{}, fmt.Errorf("%.60q is not a build ID in hexadecimal", text)
	}
	return module{buildID: string(id)}, nil
}

var requestKinds = map[string]requestKind{"CODE": codeRequest, "DATA": dataRequest, "FRAME": frameRequest}

// parseRequest reads `[CODE|DATA|FRAME] [[FILE:]FILE|BUILDID:ID] ADDRESS|SYMBOL[+OFFSET]`
// and ignores what follows. Where a flag has given the module, only a word in quotes
// can be another.
func parseRequest(line string, given module, parseAddr func(string) (uint64, error)) request {
	r := request{module: given}
	text := line
	word, rest, quoted := cutWord(text)
	if kind, ok := requestKinds[word]; ok && !quoted {
		r.kind, text = kind, rest
		word, _, quoted = cutWord(text)
	}
	if given == (module{}) || quoted {
		text, isBuildID := strings.CutPrefix(strings.TrimSpace(text), "BUILDID:")
		if !isBuildID {
			text = strings.TrimPrefix(text, "FILE:")
		}
		word, rest, _ = cutWord(text)
		switch {
		case strings.TrimSpace(rest) == "":
			r.err = fmt.Errorf("%.60q: want a file and then an address, or --obj FILE and an address alone", line)
		case isBuildID:
			r.module, r.err = parseBuildID(word)
		default:
			r.module = module{path: word}
		}
		if r.err != nil {
			return r
		}
		word, _, _ = cutWord(rest)
	}
	if addr, ok := parseIL(word); ok && r.kind == codeRequest {
		r.addr, r.hasAddr, r.isIL = addr, true, true
		return r
	}
	addr, err := parseAddr(word)
	switch {
	case err == nil:
		r.addr, r.hasAddr = addr, true
	case word == "" || word[0] == '+' || '0' <= word[0] && word[0] <= '9':
		r.err = fmt.Errorf("%.60q is not a 64-bit address (hexadecimal needs 0x)", word)
	default:
		r.symbol = word
		if plus := strings.LastIndexByte(word, '+'); plus > 0 {
			if offset, err := parseNumber(word[plus+1:]); err == nil {
				r.symbol, r.addr = word[:plus], offset
			}
		}
	}
	return r
}

func parseNumber(word string) (uint64, error) { return strconv.ParseUint(word, 0, 64) }

// parseHex reads an address as addr2line does, with or without 0x.
func parseHex(word string) (uint64, error) {
	return strconv.ParseUint(strings.TrimPrefix(strings.ToLower(word), "0x"), 16, 64)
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
