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

	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

func sourceMapDamage(offset int, format string, args ...any) error {
	return &symbolize.DamageError{Section: "source map", Offset: uint64(offset), Cause: fmt.Sprintf(format, args...)}
}

// sourceMapFields are what a source map's JSON holds.
type sourceMapFields struct {
	version        json.Number
	root           string
	sources, names []string
	hasSections    bool

	mappings      []byte // nil if they are absent
	mappingsAt    int
	mappingsWhole bool
}

// parse fills t with what is readable in data.
func (t *sourceMap) parse(data []byte) {
	text, err := textio.Unpack(data)
	if err != nil {
		t.damage = sourceMapDamage(len(text), "%v", err)
	}
	var f sourceMapFields
	t.damage = cmp.Or(t.damage, f.decode(text))

	version, _ := f.version.Float64() // some tools save it as 3.0
	var refusal string
	switch {
	case f.version != "" && version != 3:
		refusal = fmt.Sprintf("it has version %.20s: want 3", f.version)
	case f.hasSections:
		refusal = `it is an index of "sections", which WebAssembly does not use`
	case f.mappings == nil:
		refusal = `it has no "mappings"`
	case int64(len(f.root))*int64(len(f.sources)) > 1<<20+16*int64(len(text)):
		refusal = `its "sourceRoot" is too long to put before each source`
	}
	if refusal != "" {
		t.damage = cmp.Or(t.damage, sourceMapDamage(0, "%s", refusal))
		return
	}
	t.sources, t.names = f.sources, f.names
	for i, source := range t.sources {
		if f.root != "" && source != "" && !strings.HasPrefix(source, "/") && !strings.Contains(source, "://") {
			t.sources[i] = strings.TrimSuffix(f.root, "/") + "/" + source
		}
	}
	last, err := t.decodeMappings(&f)
	if t.damage = cmp.Or(t.damage, err); err == nil && f.mappingsWhole {
		last = math.MaxUint64
	}
	t.unknownFrom = last
}

// decode goes field by field, to keep those before a fault.
func (f *sourceMapFields) decode(text []byte) error {
	start := objectStart(text)
	if start < 0 {
		if text = bytes.TrimSpace(text); len(text) == 0 {
			return sourceMapDamage(0, "it is empty")
		}
		return sourceMapDamage(0, "it is no JSON object with fields: it starts with %q", text[:min(len(text), 16)])
	}
	d := json.NewDecoder(bytes.NewReader(text[start:]))
	token, err := d.Token()
	for err == nil && token != json.Delim('}') {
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
		return d.Decode(&f.sources)
	case "names":
		return d.Decode(&f.names)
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
func objectStart(text []byte) int {
	for at := 0; ; at++ {
		n := bytes.IndexByte(text[at:], '{')
		if n < 0 {
			return -1
		}
		if at += n; bytes.HasPrefix(bytes.TrimLeft(text[at+1:], " \t\r\n"), []byte(`"`)) {
			return at
		}
	}
}
