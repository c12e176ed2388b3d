// Package sourcemap decodes the source maps of ECMA-426, for WebAssembly and for
// JavaScript.
package sourcemap

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

const (
	// Title is the section that errors name.
	Title = "source map"
	// Source is the [symbolize.Frame.Source] of a source map's frames.
	Source = "sourcemap"
)

// A Kind says what a map's generated code is.
type Kind uint8

const (
	// Wasm has one line, whose columns are module offsets, and names that are
	// those of functions.
	Wasm Kind = iota
	// JavaScript has names that are those of tokens. They are not read.
	JavaScript
)

// A Position is a line and a column of the generated code, both from 0, in a
// form that sorts. In WebAssembly it equals the module offset.
type Position uint64

const end Position = math.MaxUint64

// At returns the position of a line and a column.
func At(line, column uint32) Position { return Position(line)<<32 | Position(column) }

// Line returns the line of p.
func (p Position) Line() uint32 { return uint32(p >> 32) }

// A Mapping holds from its position up to the next one's. Lines and columns
// count from 0.
type Mapping struct {
	Generated    Position
	Source, Name int32 // or None
	Line, Column int32
}

// None marks code that has no source, or no name.
const None = -1

// A Map is a decoded source map. The sections of an index map are joined in it.
type Map struct {
	Mappings []Mapping // by rising position
	Damage   error     // the first that was met

	sources, names []string
	hidden         []span // by rising position
}

// A span is a part of the generated code whose mappings are lost.
type span struct {
	from, to Position
	cause    error
}

// Failed returns a map that answers every lookup with err.
func Failed(err error) Map { return Map{Damage: err, hidden: []span{{to: end, cause: err}}} }

func damage(offset int, format string, args ...any) error {
	return &symbolize.DamageError{Section: Title, Offset: uint64(offset), Cause: fmt.Sprintf(format, args...)}
}

func unsupported(offset int, feature string) error {
	return &symbolize.UnsupportedError{Section: Title, Offset: uint64(offset), Feature: feature}
}

// Parse returns what is readable in data, which may be gzipped or in UTF-16. The
// map keeps none of data, and is of no use if the task stops.
func Parse(task *textio.Task, data []byte, kind Kind) Map {
	text, err := task.UnpackAll(data)
	if err != nil {
		err = damage(len(text), "%v", err)
	}
	root, jsonErr := readDocument(task, text, kind)
	b := builder{task: task, kind: kind, broken: cmp.Or(err, jsonErr)}
	most := root.mostMappings()
	if !task.Borrow(int64(most) * int64(meter.Of[Mapping]())) {
		return Map{}
	}
	b.Mappings = make([]Mapping, 0, most)
	b.add(root, 0, end)
	// What cannot be understood explains bad JSON better than the reverse.
	if _, isDamage := b.Damage.(*symbolize.DamageError); isDamage || b.Damage == nil {
		b.Damage = cmp.Or(b.broken, b.Damage)
	}
	return b.Map
}

// A builder joins the objects of a document into a map.
type builder struct {
	Map
	task   *textio.Task
	kind   Kind
	broken error // what ended the document early
}

// hide notes that the mappings of a span are lost.
func (b *builder) hide(from, to Position, cause error) {
	const sizeOfError = 256
	b.Damage = cmp.Or(b.Damage, cause)
	if b.task.Borrow(sizeOfError) {
		b.hidden = append(b.hidden, span{from: from, to: to, cause: cause})
	}
}

// add takes the map of the code from start up to limit.
func (b *builder) add(o *object, start, limit Position) {
	switch {
	case o.refusal != nil:
		b.hide(start, limit, o.refusal)
	case o.isIndex:
		b.addSections(o, start, limit)
	case o.mappings == nil:
		b.hide(start, limit, cmp.Or(b.cut(o), damage(o.at, `it has no "mappings"`)))
	default:
		last, err := b.addMappings(o, start, limit)
		if err != nil || !o.mappingsWhole {
			b.hide(min(last, limit), limit, cmp.Or(b.cut(o), err))
		}
		b.addSources(o)
	}
}

// cut returns the error that ended the document within o, if one did.
func (b *builder) cut(o *object) error {
	if o.whole {
		return nil
	}
	return b.broken
}

func (b *builder) addSections(index *object, start, limit Position) {
	sections := index.sections
	for i := 1; i < len(sections); i++ {
		if sections[i].offset < sections[i-1].offset {
			b.hide(start, limit, damage(sections[i].at, "the sections are out of order"))
			return
		}
	}
	known := start // up to where the sections that were read are sure to reach
	for i, s := range sections {
		from, to := min(shift(s.offset, start), limit), limit
		if i+1 < len(sections) {
			to = min(shift(sections[i+1].offset, start), limit)
		}
		if !b.task.Spend(workPerValue) {
			return
		}
		// The last mapping of the section before must not reach into this one.
		b.Mappings = append(b.Mappings, Mapping{Generated: from, Source: None, Name: None})
		b.add(s.object, from, to)
		known = b.Mappings[len(b.Mappings)-1].Generated
	}
	if index.sectionsWhole {
		return
	}
	if n := len(b.hidden); n == 0 || b.hidden[n-1].to < limit {
		b.hide(known, limit, b.broken)
	}
}

// shift moves a position in a section to where the section starts. The column of
// that counts only on the first line.
func shift(p, start Position) Position {
	switch {
	case p.Line() == 0:
		return At(start.Line(), uint32(min(uint64(uint32(start))+uint64(p), math.MaxUint32)))
	case uint64(p.Line())+uint64(start.Line()) > math.MaxUint32:
		return end
	}
	return p + At(start.Line(), 0)
}

func (b *builder) addSources(o *object) {
	for i, source := range o.sources {
		if o.root == "" || source == "" || strings.HasPrefix(source, "/") || strings.Contains(source, "://") {
			continue
		}
		if !b.task.Spend(workPerValue) || !b.task.Borrow(sizeOfString(len(o.root)+1+len(source))) {
			return
		}
		o.sources[i] = strings.TrimSuffix(o.root, "/") + "/" + source
	}
	b.sources = append(b.sources, o.sources...)
	b.names = append(b.names, o.names...)
}

// sortFrom orders the mappings from first on, and keeps the order of equals.
func (b *builder) sortFrom(first int) {
	slices.SortStableFunc(b.Mappings[first:], func(x, y Mapping) int {
		if !b.task.Spend(2) { // it moves more often than it compares
			return 0
		}
		return cmp.Compare(x.Generated, y.Generated)
	})
}

// From returns the place of the first mapping at or after p.
func (m *Map) From(p Position) int {
	first, n := 0, len(m.Mappings)
	for ; n > 1; n -= n / 2 {
		// A callback or a branch here would cost more than the rest of a lookup.
		_, below := bits.Sub64(uint64(m.Mappings[first+n/2].Generated), uint64(p), 0)
		first += n / 2 & -int(below)
	}
	if n == 1 && m.Mappings[first].Generated < p {
		first++
	}
	return first
}

// Find returns the source of the code at p, from a mapping that starts at floor or
// later. Nothing in a map marks the end of a function or of a line.
func (m *Map) Find(floor, p Position) (symbolize.Frame, error) {
	if n := sort.Search(len(m.hidden), func(i int) bool { return m.hidden[i].to > p }); n < len(m.hidden) && m.hidden[n].from <= p {
		return symbolize.Frame{}, m.hidden[n].cause
	}
	i := m.From(p+1) - 1
	if i < 0 || m.Mappings[i].Generated < floor || m.Mappings[i].Source == None {
		return symbolize.Frame{}, symbolize.ErrNotFound
	}
	found := &m.Mappings[i]
	frame := symbolize.Frame{File: m.sources[found.Source], Line: int(found.Line) + 1, Column: int(found.Column) + 1, Source: Source}
	if found.Name != None {
		frame.Function = m.names[found.Name]
	}
	return frame, nil
}

// Memory returns about how many bytes m holds. It visits every string.
func (m *Map) Memory() int64 {
	total := int64(meter.Slice(m.Mappings) + meter.Slice(m.hidden))
	for _, list := range [][]string{m.sources, m.names} {
		total += int64(meter.Slice(list))
		for _, s := range list {
			total += sizeOfString(len(s))
		}
	}
	return total
}

// sizeOfString allows for the allocator's rounding.
func sizeOfString(length int) int64 { return (int64(length) + int64(length)/16 + 7) &^ 7 }
