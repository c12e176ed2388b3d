package dwarfidx

import (
	"cmp"
	"math"
	"slices"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
)

// An abbrev is an abbreviation compiled into a plan for stepping over its
// entries. Unused attributes of fixed size, which are most, cost nothing:
// their sizes are added up beforehand.
type abbrev struct {
	first    uint32 // of its steps
	attrs    uint32 // a bit for each attr that it has
	count    uint16
	tail     uint8 // bytes after the last step
	kind     kind
	children bool
	partial  bool // whether it is the root of a partial unit

	// An entry is plain if it says nothing about code, has a fixed size, and has
	// either no children or the offset of its sibling in its last four bytes.
	plain     bool
	plainSize uint8
}

func (a *abbrev) has(at attr) bool { return a.attrs&(1<<at) != 0 }

// A step skips some bytes and then reads one value.
type step struct {
	skip     uint8
	enc      encoding
	class    class
	attr     attr
	implicit uint32
}

// maxSteps bounds the work for an entry, which may be a single byte.
const maxSteps = 256

type abbrevTable struct {
	abbrevs []abbrev
	steps   []step
	// codes is empty in the usual case that they count up from 1.
	codes    []abbrevCode
	ofScopes bool
}

type abbrevCode struct {
	code  uint64
	index int
}

type abbrevKey struct {
	offset   uint64
	format   format
	ofScopes bool // for a [scopeTable]
}

func (t *abbrevTable) find(code uint64) *abbrev {
	if len(t.codes) == 0 && code-1 < uint64(len(t.abbrevs)) {
		return &t.abbrevs[code-1]
	}
	return t.search(code)
}

func (t *abbrevTable) search(code uint64) *abbrev {
	i, ok := slices.BinarySearchFunc(t.codes, code, func(c abbrevCode, code uint64) int { return cmp.Compare(c.code, code) })
	if !ok {
		return nil
	}
	return &t.abbrevs[t.codes[i].index]
}

// abbrevTable returns a whole table, which units may share.
func (o *object) abbrevTable(s *scratch, key abbrevKey) (*abbrevTable, error) {
	o.mu.Lock()
	t := o.abbrevs[key]
	o.mu.Unlock()
	if t != nil {
		return t, nil
	}
	if err := o.compileAbbrevs(s, key, 0); err != nil {
		return nil, err
	}
	t = &abbrevTable{abbrevs: slices.Clone(s.compiled.abbrevs), steps: slices.Clone(s.compiled.steps)}
	t.codes = append(t.codes, s.compiled.codes...)
	o.index.memory.Add(meter.Of[abbrevTable](), meter.MapEntry, meter.Slice(t.abbrevs), meter.Slice(t.steps), meter.Slice(t.codes))
	o.mu.Lock()
	defer o.mu.Unlock()
	o.abbrevs[key] = t
	return t, nil
}

// rootAbbrevs returns enough of a table to read an entry with the given code,
// valid until the next use of s.
func (o *object) rootAbbrevs(s *scratch, key abbrevKey, code uint64) (*abbrevTable, error) {
	o.mu.Lock()
	_, shared := o.abbrevs[key]
	if !shared {
		o.abbrevs[key] = nil
		o.index.memory.Add(meter.MapEntry)
	}
	o.mu.Unlock()
	// Go and dwz give many units one table, which must not be read for each.
	if shared {
		return o.abbrevTable(s, key)
	}
	return &s.compiled, o.compileAbbrevs(s, key, code)
}

// compileAbbrevs fills s.compiled, with only the code until unless that is 0.
func (o *object) compileAbbrevs(s *scratch, key abbrevKey, until uint64) error {
	if err := o.index.spend(s, 0, o.abbrev, key.offset); err != nil {
		return err
	}
	used := 0
	var refusal error
	s.forms.prepare(key.format)
	s.compiled.ofScopes = key.ofScopes
	err := s.abbrevs.Parse(o.abbrev, key.offset, o.abbrev.Size, readAhead+s.abbrevSize*3/2, func(data []byte) bool {
		c := cursor.Cursor{Data: data}
		refusal = s.compiled.compile(&c, &s.forms, until, func() error { return o.index.spend(s, settleWork, o.abbrev, key.offset) })
		used, s.abbrevSize = used+c.Pos, uint64(min(c.Pos, 16<<10))
		// A table that ends with the section needs no terminator.
		return refusal != nil || !c.Short() || key.offset+uint64(len(data)) == o.abbrev.Size
	})
	return cmp.Or(err, refusal, o.index.spend(s, uint64(used), o.abbrev, key.offset))
}

// compile calls pause after each few hundred abbreviations, and stops if that fails.
func (t *abbrevTable) compile(c *cursor.Cursor, forms *formSizes, until uint64, pause func() error) error {
	t.abbrevs, t.steps, t.codes = t.abbrevs[:0], t.steps[:0], t.codes[:0]
	counting := true
	for code := c.ULEB(); code != 0; code = c.ULEB() {
		if until != 0 && code != until {
			skipAbbrev(c)
			continue
		}
		a := t.compileOne(c, forms)
		if c.Short() {
			break
		}
		t.codes = append(t.codes, abbrevCode{code: code, index: len(t.abbrevs)})
		t.abbrevs = append(t.abbrevs, a)
		counting = counting && code == uint64(len(t.abbrevs))
		if code == until {
			break
		}
		if len(t.abbrevs)%512 == 0 {
			if err := pause(); err != nil {
				return err
			}
		}
	}
	if counting {
		t.codes = t.codes[:0]
	}
	slices.SortStableFunc(t.codes, func(a, b abbrevCode) int { return cmp.Compare(a.code, b.code) })
	return nil
}

func skipAbbrev(c *cursor.Cursor) {
	c.ULEB()
	c.U8()
	for {
		data, pos := c.Data, c.Pos
		for pos+1 < len(data) && data[pos]-1 < 0x7f && data[pos+1] < formImplicitConst {
			pos += 2
		}
		c.Pos = pos
		if name, form := c.ULEB(), c.ULEB(); name == 0 && form == 0 {
			return
		} else if form == formImplicitConst {
			c.SLEB()
		}
	}
}

// formSizes holds, for each standard form, the bytes that an unused attribute
// takes, or notFixed.
type formSizes struct {
	format format
	sizes  [0x80]uint8
}

const notFixed = math.MaxUint8

func (s *formSizes) prepare(f format) {
	if s.format == f {
		return
	}
	s.format = f
	for form := range s.sizes {
		enc, _ := f.decode(uint64(form))
		if s.sizes[form] = uint8(enc); enc > maxFixed {
			s.sizes[form] = notFixed
		}
	}
}

func (t *abbrevTable) compileOne(c *cursor.Cursor, forms *formSizes) abbrev {
	tag := c.ULEB()
	a := abbrev{first: uint32(len(t.steps)), kind: kindOf(tag), children: c.U8() != 0, partial: tag == tagPartialUnit}
	if t.ofScopes {
		a.kind = scopeKindOf(tag)
	}
	wanted := &wantedAttrs[a.kind]
	for {
		// Most attributes are unused, of fixed size and described by two bytes.
		data, pos, tail := c.Data, c.Pos, uint(a.tail)
		for ; pos+1 < len(data) && data[pos]|data[pos+1] < 0x80 && wanted[data[pos]%0x80] == attrUnused; pos += 2 {
			sum := tail + uint(forms.sizes[data[pos+1]%0x80])
			if sum >= notFixed {
				break
			}
			tail = sum
		}
		c.Pos, a.tail = pos, uint8(tail)

		name, form := c.ULEB(), c.ULEB()
		if name == 0 && form == 0 {
			a.plainSize, a.plain = a.sizeIfPlain(t.steps[a.first:])
			return a
		}
		st := step{skip: a.tail, attr: attrOf(a.kind, name)}
		st.enc, st.class = forms.format.decode(form)
		if form == formImplicitConst {
			st.implicit = uint32(c.SLEB())
		}
		// A repeat could take no bytes, and make an entry slow for free.
		if a.has(st.attr) && (st.enc == asImplicit || st.enc == 0) {
			st.attr = attrUnused
		}
		if st.attr == attrSibling && (!a.children || st.class != classUnitRef) {
			st.attr = attrUnused
		}
		switch unused := st.attr == attrUnused; {
		case unused && st.enc == asImplicit:
		case unused && st.enc <= maxFixed && a.tail <= math.MaxUint8-uint8(maxFixed):
			a.tail += uint8(st.enc)
		case a.count == maxSteps:
			t.steps[a.first].enc = asTooMany
		default:
			t.steps = append(t.steps, st)
			a.attrs |= 1 << st.attr
			a.count, a.tail = a.count+1, 0
		}
	}
}

func (a *abbrev) sizeIfPlain(steps []step) (uint8, bool) {
	if a.kind != kindOther && (a.kind != kindFunction || a.has(attrLowPC) || a.has(attrRanges)) {
		return 0, false
	}
	size := int(a.tail)
	for _, st := range steps {
		size += int(st.skip)
		if st.enc <= maxFixed {
			size += int(st.enc)
		} else if st.enc != asImplicit {
			return 0, false
		}
	}
	last := len(steps) - 1
	return uint8(size), size <= math.MaxUint8 && (!a.children || last >= 0 && steps[last].attr == attrSibling && steps[last].enc == 4 && a.tail == 0)
}
