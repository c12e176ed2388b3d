package wasmdebug

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

const sourceMapName = "source map"

func sourceMapDamage(offset int, format string, args ...any) error {
	return &symbolize.DamageError{Section: sourceMapName, Offset: uint64(offset), Cause: fmt.Sprintf(format, args...)}
}

// sourceMapFields are what a source map's JSON holds.
type sourceMapFields struct {
	task *textio.Task

	version        json.Number
	root           string
	sources, names []string
	hasSections    bool

	mappings      []byte // nil if they are absent
	mappingsAt    int
	mappingsWhole bool
}

// parse fills t with what is readable in data. It is of no use if the task stops.
func (t *sourceMap) parse(task *textio.Task, data []byte) {
	text, err := task.Unpack(data)
	if err != nil {
		t.damage = sourceMapDamage(len(text), "%v", err)
	}
	f := sourceMapFields{task: task}
	t.damage = cmp.Or(t.damage, f.decode(text))

	version, _ := f.version.Float64() // some tools save it as 3.0
	switch {
	case f.version != "" && version != 3:
		t.damage = &symbolize.UnsupportedError{Section: sourceMapName, Feature: fmt.Sprintf("version %.20s", f.version)}
		return
	case f.hasSections:
		t.damage = &symbolize.UnsupportedError{Section: sourceMapName, Feature: `an index of "sections"`}
		return
	case f.mappings == nil:
		t.damage = cmp.Or(t.damage, sourceMapDamage(0, `it has no "mappings"`))
		return
	}
	t.sources, t.names = f.sources, f.names
	for i, source := range t.sources {
		if f.root != "" && source != "" && !strings.HasPrefix(source, "/") && !strings.Contains(source, "://") {
			if !task.Spend(workPerValue) || !task.Borrow(sizeOfString(len(f.root)+1+len(source))) {
				return
			}
			t.sources[i] = strings.TrimSuffix(f.root, "/") + "/" + source
		}
	}
	last, err := t.decodeMappings(&f)
	t.damage = cmp.Or(t.damage, err)
	if err == nil && f.mappingsWhole {
		last = math.MaxUint64
	}
	t.unknownFrom = last
}

// decode goes field by field, to keep those before a fault.
func (f *sourceMapFields) decode(text []byte) error {
	start := f.objectStart(text)
	if start < 0 {
		if text = bytes.TrimSpace(text); len(text) == 0 {
			return sourceMapDamage(0, "it is empty")
		}
		return sourceMapDamage(0, "it is no JSON object with fields: it starts with %q", text[:min(len(text), 16)])
	}
	input := &jsonInput{task: f.task, text: text[start:]}
	d := json.NewDecoder(input)
	input.decoder = d
	token, err := d.Token()
	for err == nil && token != json.Delim('}') && f.task.Spend(2*workPerValue) {
		if token, err = d.Token(); err != nil || token == json.Delim('}') {
			break
		}
		at := start + int(d.InputOffset())
		if err := f.decodeField(d, token, text, at); err != nil {
			return sourceMapDamage(at, "bad JSON in %.40q: %v", token, jsonCause(err))
		}
	}
	if err != nil {
		return sourceMapDamage(start+int(d.InputOffset()), "bad JSON: %v", jsonCause(err))
	}
	return nil
}

// decodeField reads the value of key, which ends in text at offset at.
func (f *sourceMapFields) decodeField(d *json.Decoder, key json.Token, text []byte, at int) error {
	switch key {
	case "version":
		return d.Decode(&f.version)
	case "sourceRoot":
		return d.Decode(&f.root)
	case "sources":
		return f.decodeList(d, text[at:], &f.sources)
	case "names":
		return f.decodeList(d, text[at:], &f.names)
	case "sections":
		f.hasSections = true
	case "mappings":
		// Taken from the text itself, which spares a copy and works if it is cut.
		value, isString := bytes.CutPrefix(bytes.TrimLeft(text[at:], ": \t\r\n"), []byte(`"`))
		if !isString {
			return errors.New("it is no string")
		}
		f.mappingsAt = len(text) - len(value)
		if f.mappings, _, f.mappingsWhole = bytes.Cut(value, []byte(`"`)); !f.mappingsWhole {
			f.mappings = value[:max(bytes.LastIndexByte(value, ','), 0)]
		} else if bytes.IndexByte(f.mappings, '\\') >= 0 { // some writers escape "/" or "+"
			var plain string
			err := d.Decode(&plain)
			if err == nil {
				f.mappings = []byte(plain)
			}
			return err
		}
	}
	return d.Decode(new(ignored))
}

// workPerValue is what encoding/json takes for one value, however short.
const workPerValue = 12

// decodeList reads an array of strings one by one, so that each is charged.
// rest is the text after the array's key.
func (f *sourceMapFields) decodeList(d *json.Decoder, rest []byte, list *[]string) error {
	if !bytes.HasPrefix(bytes.TrimLeft(rest, ": \t\r\n"), []byte("[")) {
		return d.Decode(list) // null, or an error
	}
	var all []string
	var item string
	_, err := d.Token()
	for err == nil && d.More() {
		item = "" // which null leaves as it is
		err = d.Decode(&item)
		// As the list grows, the old array and the new are both there.
		if !f.task.Spend(workPerValue) || !f.task.Borrow(sizeOfString(len(item))+3*int64(meter.Of[string]())) {
			return f.task.Err()
		}
		all = append(all, item)
	}
	if err == nil {
		_, err = d.Token()
	}
	if err == nil {
		*list = all
	}
	return err
}

// A jsonInput feeds a decoder, and charges for its scanning and for its buffer,
// which holds the whole of the current value.
type jsonInput struct {
	task    *textio.Task
	decoder *json.Decoder
	text    []byte
	given   int
	longest int64 // of the values so far
}

func (in *jsonInput) Read(p []byte) (int, error) {
	if in.given == len(in.text) {
		return 0, io.EOF
	}
	// The decoder scans a run of blanks anew after each read, so the pieces grow.
	held := int64(in.given) - in.decoder.InputOffset()
	piece := int(min(int64(len(p)), max(64<<10, held/8)))
	n := copy(p[:piece], in.text[in.given:])
	in.given += n
	// The buffer doubles, and the value is then copied out of it.
	const copies = 4
	more := max(held+int64(n)-in.longest, 0)
	in.longest += more
	if !in.task.Spend(n) || !in.task.Borrow(copies*more) {
		return 0, in.task.Err()
	}
	return n, nil
}

type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

func jsonCause(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		return errors.New("it is cut short")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("it has an unexpected %s", wrong.Value)
	}
	return err
}

// objectStart skips what a log or a server puts before the map, such as ")]}'".
// It returns -1 if no object with a field starts in text.
func (f *sourceMapFields) objectStart(text []byte) int {
	for at := 0; f.task.Spend(1); at++ {
		n := bytes.IndexByte(text[at:], '{')
		if n < 0 {
			return -1
		}
		at += n
		if bytes.HasPrefix(bytes.TrimLeft(text[at+1:], " \t\r\n"), []byte(`"`)) {
			return at
		}
	}
	return -1
}
