package report

import (
	"encoding/json"
	"iter"
	"strings"
)

// A jsonValue is the text of a value and where that starts, so that it can be
// replaced while all around it stays.
type jsonValue struct {
	text string
	at   int
}

// next reads a value from a decoder over v.
func (v jsonValue) next(d *json.Decoder) (jsonValue, bool) {
	var raw json.RawMessage
	if d.Decode(&raw) != nil {
		return jsonValue{}, false
	}
	end := int(d.InputOffset())
	return jsonValue{v.text[end-len(raw) : end], v.at + end - len(raw)}, true
}

// sequence yields the values that follow each other in v, up to a malformed one.
func (v jsonValue) sequence() iter.Seq[jsonValue] {
	return func(yield func(jsonValue) bool) {
		d := json.NewDecoder(strings.NewReader(v.text))
		for {
			if value, ok := v.next(d); !ok || !yield(value) {
				return
			}
		}
	}
}

// children yields the members of an object, or with "" the elements of an array.
func (v jsonValue) children() iter.Seq2[string, jsonValue] {
	return func(yield func(string, jsonValue) bool) {
		d := json.NewDecoder(strings.NewReader(v.text))
		open, _ := d.Token()
		for (open == json.Delim('{') || open == json.Delim('[')) && d.More() {
			var key string
			if open == json.Delim('{') {
				token, _ := d.Token()
				key, _ = token.(string)
			}
			if value, ok := v.next(d); !ok || !yield(key, value) {
				return
			}
		}
	}
}

func (v jsonValue) member(name string) (jsonValue, bool) {
	for key, value := range v.children() {
		if key == name {
			return value, true
		}
	}
	return jsonValue{}, false
}

// quote leaves the angle brackets of templates readable.
func quote(s string) string {
	var out strings.Builder
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	e.Encode(s) // a string cannot fail
	return strings.TrimSuffix(out.String(), "\n")
}
