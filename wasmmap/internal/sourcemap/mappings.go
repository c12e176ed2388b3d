package sourcemap

import (
	"bytes"
	"errors"
	"fmt"
	"math"
)

// The fields of a segment. Each is a difference from the segment before, and
// only the first starts anew on each line.
const (
	fieldGenerated = iota
	fieldSource
	fieldLine
	fieldColumn
	fieldName
	fieldCount
)

// mostMappings returns a bound on how many mappings o gives.
func (o *object) mostMappings() int {
	most := min(bytes.Count(o.mappings, []byte(","))+bytes.Count(o.mappings, []byte(";")), len(o.mappings)/2) + 1
	for _, s := range o.sections {
		most += 1 + s.mostMappings()
	}
	return most
}

// addMappings stops at the first bad segment, since all later ones build on it.
// It returns how far it came.
func (b *builder) addMappings(o *object, start, limit Position) (last Position, err error) {
	text := bytes.TrimRight(o.mappings, ";")
	first, sorted := len(b.Mappings), true
	line, last := start, start // line is where the columns of this line count from
	var fields [fieldCount]int64
	for at := 0; at < len(text) && b.task.Spend(1); {
		if text[at] == ',' {
			at++
			continue
		}
		if text[at] == ';' {
			if b.kind == Wasm {
				err = damage(o.mappingsAt+at, "a mapping starts a second line, as in a map of JavaScript and not of WebAssembly")
				break
			}
			line, fields[fieldGenerated] = shift(At(1, 0), line), 0
			last = line
			at++
			continue
		}
		next, count, fault := readSegment(text, at, &fields)
		if fault == nil {
			fault = o.check(&fields, count)
		}
		if fault != nil {
			err = damage(o.mappingsAt+at, "a mapping %v", fault)
			break
		}
		at = next
		m := Mapping{Generated: shift(Position(fields[fieldGenerated]), line), Source: None, Name: None}
		if m.Generated >= limit { // the next section has that code
			continue
		}
		if count > 1 {
			m.Source, m.Line, m.Column = int32(len(b.sources))+int32(fields[fieldSource]), int32(fields[fieldLine]), int32(fields[fieldColumn])
		}
		if count == fieldCount && len(o.names) > 0 {
			m.Name = int32(len(b.names)) + int32(fields[fieldName])
		}
		// Of several at one position, the last describes the code.
		if n := len(b.Mappings); n > first && b.Mappings[n-1].Generated == m.Generated {
			b.Mappings = b.Mappings[:n-1]
		}
		sorted = sorted && m.Generated >= last
		b.Mappings, last = append(b.Mappings, m), m.Generated
	}
	if !sorted {
		b.sortFrom(first)
	}
	return last, err
}

// check returns what is wrong with a segment of count fields.
func (o *object) check(fields *[fieldCount]int64, count int) error {
	switch {
	case uint64(fields[fieldGenerated]) > math.MaxUint32:
		return fmt.Errorf("has the offset %d", fields[fieldGenerated])
	case count == 1:
		return nil
	case count <= fieldColumn:
		return fmt.Errorf("has %d fields: want 1, 4 or 5", count)
	case uint64(fields[fieldSource]) >= uint64(len(o.sources)):
		return fmt.Errorf("names source %d of %d", fields[fieldSource], len(o.sources))
	// Converters from DWARF turn its "unknown", which is 0, into -1.
	case min(fields[fieldLine], fields[fieldColumn]) < -1 || max(fields[fieldLine], fields[fieldColumn]) >= math.MaxInt32:
		return fmt.Errorf("has line %d and column %d", fields[fieldLine], fields[fieldColumn])
	// Lines are of use without a list of names.
	case count == fieldCount && len(o.names) > 0 && uint64(fields[fieldName]) >= uint64(len(o.names)):
		return fmt.Errorf("has name %d of %d", fields[fieldName], len(o.names))
	}
	return nil
}

// A base64 digit holds five bits of a number, and one that says that more follow.
const (
	digitBits = 5
	more      = 1 << digitBits
	maxDigits = 7

	separator, noDigit = 64, 65
)

var base64Digits = func() (digits [256]uint8) {
	for c := range digits {
		digits[c] = noDigit
	}
	for value, digit := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" {
		digits[digit] = uint8(value)
	}
	digits[','], digits[';'] = separator, separator
	return digits
}()

// readSegment adds to fields the numbers from text[at] up to a separator.
func readSegment(text []byte, at int, fields *[fieldCount]int64) (next, count int, err error) {
	var value int64
	var bits uint
	for ; at < len(text); at++ {
		digit := int64(base64Digits[text[at]])
		if digit < more && count < fieldCount {
			value |= digit << (bits & 63)
			sign := value & 1
			fields[count] += (value>>1 ^ -sign) + sign
			count, value, bits = count+1, 0, 0
			continue
		}
		if digit == separator {
			break
		}
		value |= digit &^ more << (bits & 63)
		bits += digitBits
		switch {
		case digit == noDigit:
			return 0, 0, fmt.Errorf("holds %q, which is no base64 digit", text[at:at+1])
		case count == fieldCount:
			return 0, 0, errors.New("has over 5 fields")
		case bits == maxDigits*digitBits:
			return 0, 0, errors.New("has a number of over 32 bits")
		}
	}
	if bits > 0 {
		return 0, 0, errors.New("ends within a number")
	}
	return at, count, nil
}
