package sourcemap

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/textio"
)

// An object is the fields of one map. Their order is free, so the mappings are
// decoded only when all have been read.
type object struct {
	at      int
	whole   bool  // its closing brace was reached
	refusal error // why it cannot be used

	root           string
	sources, names []string

	mappings      []byte // nil if they are absent
	mappingsAt    int
	mappingsWhole bool

	isIndex       bool
	sections      []section
	sectionsWhole bool
}

// A section is a map within an index map.
type section struct {
	*object
	offset Position
}

// maxNesting is how deep index maps may lie in each other. The standard has no
// such maps, but tools that join bundles write them.
const maxNesting = 8

type documentReader struct {
	jsonReader
	kind Kind
}

// readDocument returns the fields that come before the first fault, and that fault.
func readDocument(task *textio.Task, text []byte, kind Kind) (*object, error) {
	r := documentReader{jsonReader: jsonReader{task: task, text: text}, kind: kind}
	root := new(object)
	if r.findObject() {
		r.readObject(root, 0)
		return root, r.err
	}
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return root, damage(0, "it is empty")
	}
	return root, damage(0, "it is no JSON object with fields: it starts with %q", text[:min(len(text), 16)])
}

func (r *documentReader) readObject(o *object, depth int) {
	o.at = r.at
	for key := range r.fields() {
		switch string(key) {
		case "version":
			// Some tools save it as 3.0, or in quotes.
			text := bytes.Trim(r.skip(), `"`)
			if version, _ := strconv.ParseFloat(string(text[:min(len(text), 20)]), 64); version != 3 && r.err == nil && string(text) != "null" {
				o.refusal = unsupported(o.at, fmt.Sprintf("version %.20s", text))
			}
		case "sourceRoot":
			o.root = r.string()
		case "sources":
			o.sources = r.strings()
		case "names":
			o.names = r.names()
		case "mappings":
			r.readMappings(o)
		case "sections":
			r.readSections(o, depth)
		default:
			r.skip()
		}
	}
	o.whole = r.err == nil
}

// names returns none of a list that is cut, so that the lines still answer.
func (r *documentReader) names() []string {
	if r.kind == JavaScript {
		r.skip()
		return nil
	}
	names := r.strings()
	if r.err != nil {
		return nil
	}
	return names
}

func (r *documentReader) readMappings(o *object) {
	if r.peek() != '"' {
		r.fail(errors.New("it is no string"))
		return
	}
	o.mappingsAt = r.at + 1
	o.mappings = r.rawString()
	o.mappingsWhole = r.err == nil
	if !o.mappingsWhole { // the last segment may lack some of its fields
		o.mappings = o.mappings[:bytes.LastIndexAny(o.mappings, ",;")+1]
	}
	if bytes.IndexByte(o.mappings, '\\') >= 0 { // some writers escape "/" or "+"
		o.mappings = []byte(r.unescape(o.mappings))
	}
}

func (r *documentReader) readSections(index *object, depth int) {
	switch {
	case r.kind == Wasm:
		index.refusal = unsupported(r.at, `an index of "sections"`)
	case depth == maxNesting:
		index.refusal = unsupported(r.at, fmt.Sprint("an index map within more than ", maxNesting-1, " others"))
	}
	if index.refusal != nil {
		r.skip()
		return
	}
	index.isIndex = true
	for range r.items() {
		if !r.borrow(int64(meter.Of[object]() + 3*meter.Of[section]())) {
			break
		}
		s, placed := r.readSection(depth)
		if placed {
			index.sections = append(index.sections, s)
		} else {
			r.fail(errors.New(`a section has no "offset"`))
		}
	}
	index.sectionsWhole = r.err == nil
}

func (r *documentReader) readSection(depth int) (s section, placed bool) {
	s.object = &object{at: r.at, whole: true}
	for key := range r.fields() {
		switch string(key) {
		case "offset":
			s.offset = r.offset()
			placed = r.err == nil
		case "map":
			r.readObject(s.object, depth+1)
		case "url":
			s.refusal = unsupported(r.at, `a section with a "url"`)
			r.skip()
		default:
			r.skip()
		}
	}
	s.whole = s.whole && r.err == nil
	return s, placed
}

func (r *documentReader) offset() Position {
	var line, column uint32
	for key := range r.fields() {
		switch string(key) {
		case "line":
			line = r.count()
		case "column":
			column = r.count()
		default:
			r.skip()
		}
	}
	return At(line, column)
}

func (r *documentReader) count() uint32 {
	text := r.skip()
	n, err := strconv.ParseFloat(string(text[:min(len(text), 40)]), 64)
	if err != nil || n < 0 || n > math.MaxInt32 || n != math.Trunc(n) {
		r.fail(fmt.Errorf("%.20q is no line or column", text))
		return 0
	}
	return uint32(n)
}
