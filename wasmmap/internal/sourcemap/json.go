package sourcemap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/textio"
)

// A jsonReader steps through JSON, and its first error sticks. Most of a map is
// the text of its sources, which this passes over many times faster than
// encoding/json would, and it keeps what came before a fault.
type jsonReader struct {
	task *textio.Task
	text []byte
	at   int
	key  []byte // of the latest field, for errors
	err  error
}

const (
	workPerValue = 12 // however short
	bytesPerWork = 16 // of a string that is passed over
)

var errCut = errors.New("it is cut short")

func (r *jsonReader) fail(cause error) {
	if r.at == len(r.text) {
		cause = errCut
	}
	switch {
	case r.err != nil:
	case r.key == nil:
		r.err = damage(r.at, "bad JSON: %v", cause)
	default:
		r.err = damage(r.at, "bad JSON in %.40q: %v", r.key, cause)
	}
}

// spend reports whether reading may go on.
func (r *jsonReader) spend(work int) bool {
	if !r.task.Spend(work) && r.err == nil {
		r.err = r.task.Err()
	}
	return r.err == nil
}

func (r *jsonReader) borrow(size int64) bool {
	if !r.task.Borrow(size) && r.err == nil {
		r.err = r.task.Err()
	}
	return r.task.Err() == nil
}

// peek returns the next byte that is no blank, or 0.
func (r *jsonReader) peek() byte {
	for ; r.at < len(r.text) && r.err == nil; r.at++ {
		if c := r.text[r.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (r *jsonReader) take(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.at++
	return true
}

func (r *jsonReader) expect(c byte) bool {
	if r.take(c) {
		return true
	}
	if r.err == nil {
		r.fail(fmt.Errorf("it has an unexpected %s where %q belongs", describe(r.peek()), c))
	}
	return false
}

// describe names what starts with c.
func describe(c byte) string {
	switch {
	case c == '"':
		return "string"
	case c == '[':
		return "array"
	case c == '{':
		return "object"
	case c == '-' || '0' <= c && c <= '9':
		return "number"
	}
	return fmt.Sprintf("%q", []byte{c})
}

func (r *jsonReader) takeNull() bool {
	if r.peek() != 'n' || !bytes.HasPrefix(r.text[r.at:], []byte("null")) {
		return false
	}
	r.at += len("null")
	return true
}

// findObject skips what a log or a server puts before the map, such as ")]}'".
func (r *jsonReader) findObject() bool {
	for r.spend(1) {
		n := bytes.IndexByte(r.text[r.at:], '{')
		if n < 0 {
			return false
		}
		start := r.at + n
		r.at = start + 1
		if r.peek() == '"' {
			r.at = start
			return true
		}
	}
	return false
}

// list yields before each item between two brackets. The caller reads the item.
func (r *jsonReader) list(open, close byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		if r.takeNull() || !r.expect(open) || r.take(close) {
			return
		}
		for i := 0; r.spend(workPerValue); i++ {
			if !yield(i) || r.take(close) || !r.expect(',') {
				return
			}
		}
	}
}

func (r *jsonReader) items() iter.Seq[int] { return r.list('[', ']') }

// fields yields each key of an object. The caller reads the value.
func (r *jsonReader) fields() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for range r.list('{', '}') {
			key := r.rawString()
			if bytes.IndexByte(key, '\\') >= 0 {
				key = []byte(r.unescape(key))
			}
			if !r.expect(':') {
				return
			}
			r.key = key
			r.peek()
			if !yield(key) {
				return
			}
		}
	}
}

// rawString returns what lies between the quotes, or before the cut.
func (r *jsonReader) rawString() []byte {
	if !r.expect('"') {
		return nil
	}
	start := r.at
	for {
		n := bytes.IndexByte(r.text[r.at:], '"')
		if n < 0 {
			r.at = len(r.text)
			r.fail(errCut)
			return r.text[start:]
		}
		quote := r.at + n
		escapes := 0
		for r.text[quote-1-escapes] == '\\' {
			escapes++
		}
		r.at = quote + 1
		if !r.spend(1+n/bytesPerWork) || escapes%2 == 0 {
			return r.text[start:quote]
		}
	}
}

// unescape returns "" for a string with a bad escape.
func (r *jsonReader) unescape(raw []byte) (text string) {
	const copies = 5 // the quoted text, the result, and bytes that grow into U+FFFD
	if !r.task.Spend(workPerValue+len(raw)) || !r.borrow(copies*int64(len(raw))) {
		return ""
	}
	if err := json.Unmarshal(fmt.Appendf(nil, `"%s"`, raw), &text); err != nil {
		r.fail(err)
	}
	return text
}

// string reads a string, or null as "".
func (r *jsonReader) string() string {
	if r.takeNull() {
		return ""
	}
	raw := r.rawString()
	switch {
	case r.err != nil || !r.borrow(sizeOfString(len(raw))):
		return ""
	case bytes.IndexByte(raw, '\\') >= 0:
		return r.unescape(raw)
	}
	return string(raw)
}

// strings returns the items of an array that come before any fault.
func (r *jsonReader) strings() (list []string) {
	for range r.items() {
		item := r.string()
		// As the list grows, the old array and the new are both there.
		if r.err == nil && r.borrow(3*int64(meter.Of[string]())) {
			list = append(list, item)
		}
	}
	return list
}

// skip passes over a value and returns its text. Within the value it heeds only
// strings and brackets.
func (r *jsonReader) skip() []byte {
	r.peek()
	start := r.at
	for depth := 0; r.spend(1); {
		switch c := r.peek(); {
		case r.at == len(r.text):
			r.fail(errCut)
		case c == '"':
			r.rawString()
		case c == '[' || c == '{':
			depth++
			r.at++
		case depth == 0 && (c == ',' || c == ']' || c == '}'):
			if r.at == start {
				r.fail(errors.New("it has no value"))
			}
			return bytes.TrimSpace(r.text[start:r.at])
		case c == ']' || c == '}':
			depth--
			r.at++
		default:
			r.at++
		}
	}
	return nil
}
