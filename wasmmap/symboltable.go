package wasmmap

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/symkit/symkit/internal/meter"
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
	stored   int64        // the size of the map as it was saved
	task     *textio.Task // while it is parsed
}

// parse leaves t in no state for use if the task stops.
func (t *symbolTable) parse(task *textio.Task, saved *savedMap) {
	t.task = task
	defer func() { t.task = nil }()
	text, err := task.UnpackAll(saved.data)
	if saved.damage != nil {
		err = errors.New(saved.damage.Cause)
	}
	if isObject(text) {
		t.parseObject(text)
		if n := len(t.entries); err == nil && n > 0 && bytes.IndexByte(text[t.entries[n-1].end:], '}') < 0 {
			err = errors.New("it is cut short: its object does not end")
		}
		t.finish(text, decodeQuoted, lastWins, task.Spend)
	} else {
		if err != nil {
			text = textio.WholeLines(text)
		}
		t.parseLines(text)
		t.finish(text, decodePlain, lastWins, task.Spend)
	}
	// Each name may become a string, and undoing its escapes takes two more copies.
	var longest uint32
	for _, e := range t.entries {
		longest = max(longest, e.end-e.start)
	}
	switch {
	case !task.Borrow(int64(len(text)) + 2*int64(longest)):
	case err != nil:
		t.fail(len(text), err.Error())
	case len(t.entries) == 0:
		t.fail(0, whyNoEntries(saved.data, text))
	}
}

// fail notes damage that may have cost any name.
func (t *symbolTable) fail(offset int, cause string) {
	t.damage = t.fault(offset, "%s", cause)
	t.problems = append([]error{t.damage}, t.problems...)
}

// reserve makes room for n more entries, if the task allows it.
func (t *symbolTable) reserve(n int) bool {
	if !t.task.Borrow((int64(len(t.entries)) + int64(n)) * int64(meter.Of[nameEntry]())) {
		return false
	}
	t.entries = append(make([]nameEntry, 0, len(t.entries)+n), t.entries...)
	return true
}

// step reports whether so much work may be done to find one more entry.
func (t *symbolTable) step(work int) bool {
	return t.task.Spend(work) && (len(t.entries) < cap(t.entries) || t.reserve(len(t.entries)/2+16))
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
	t.skipped++
	if len(t.problems) < problems.Max {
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
		name.Write(before)
		if !found {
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
