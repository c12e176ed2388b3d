package wasmmap

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

// A symbolTable is a parsed symbol map.
type symbolTable struct {
	nameTable
	title    string // for errors
	problems []error
	skipped  int
}

func (t *symbolTable) load(source *mapSource) error {
	t.title = strings.TrimSpace("symbol map " + source.name)
	data, err := source.read()
	if _, tooLarge := errors.AsType[textio.LimitError](err); err != nil && !tooLarge {
		return fmt.Errorf("reading a symbol map: %w", err)
	}
	text, unpackErr := textio.Unpack(data)
	if isObject(text) {
		t.parseObject(text)
		t.finish(text, decodeQuoted, lastWins)
	} else {
		t.parseLines(text)
		t.finish(text, decodePlain, lastWins)
	}
	if err = cmp.Or(err, unpackErr); err != nil {
		t.damage = t.fault(len(text), "%v", err)
	} else if len(t.entries) == 0 {
		t.damage = t.fault(0, "%s", whyNoEntries(data, text))
	}
	if t.damage != nil {
		t.problems = append([]error{t.damage}, t.problems...)
	}
	return nil
}

func whyNoEntries(data, text []byte) string {
	head := text[:min(len(text), 256)]
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return "it is empty"
	case bytes.HasPrefix(data, []byte("\x00asm")):
		return "it is a module"
	case bytes.ContainsFunc(head, func(r rune) bool { return r < '\t' || r > '\r' && r < ' ' }):
		return "it is not text; Brotli must be decompressed first"
	}
	return `it has no entry of the form index:name or "index":"name"`
}

func (t *symbolTable) fault(offset int, format string, args ...any) error {
	return &symbolize.DamageError{Section: t.title, Offset: uint64(offset), Cause: fmt.Sprintf(format, args...)}
}

// skip reports what starts at offset on the given line.
func (t *symbolTable) skip(line, offset int, what []byte) {
	if t.skipped++; len(t.problems) < problems.Max {
		t.problems = append(t.problems, t.fault(offset, "line %d: skipped %q, which is no function index with a name", line, what[:min(len(what), 60)]))
	}
}

func isDigit(b byte) bool { return b-'0' < 10 }

// readDigits returns the number that starts text, and how many bytes it has.
// One that is too great for an index comes back as some other such number.
func readDigits(text []byte) (value uint64, size int) {
	for ; size < len(text) && isDigit(text[size]); size++ {
		value = min(value, math.MaxUint32+1)*10 + uint64(text[size]-'0')
	}
	return value, size
}

// decodePlain undoes Binaryen's escapes, a backslash and two hex digits. Newer
// maps have none, and old ones have some that are garbled: those stay as they are.
func decodePlain(raw []byte) string {
	raw = bytes.TrimSpace(raw)
	if _, digits := readDigits(raw); digits == len(raw) { // Binaryen numbers the nameless
		return ""
	}
	if bytes.HasPrefix(raw, []byte("__Z")) { // as older Emscripten and Unity spell C++ names
		raw = raw[1:]
	}
	var name strings.Builder
	name.Grow(len(raw))
	for {
		before, after, found := bytes.Cut(raw, []byte{'\\'})
		if name.Write(before); !found {
			return name.String()
		}
		var b [1]byte
		if n, _ := hex.Decode(b[:], after[:min(len(after), 2)]); n == 1 {
			raw = after[2:]
		} else {
			b[0], raw = '\\', after
		}
		name.WriteByte(b[0])
	}
}
