package wasmdebug

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/symkit/symkit/internal/meter"
)

// A mapping holds from its module offset up to the next one's. Lines and
// columns count from 0.
type mapping struct {
	offset       uint32
	source, name int32 // or none
	line, column int32
}

const none = -1

// The fields of a segment. Each is a difference from the segment before.
const (
	fieldOffset = iota
	fieldSource
	fieldLine
	fieldColumn
	fieldName
	fieldCount
)

// decodeMappings stops at the first bad segment, since all later ones build on
// it. It returns the offset of the last good one.
func (t *sourceMap) decodeMappings(f *sourceMapFields) (last uint64, err error) {
	text := bytes.TrimRight(f.mappings, ";")
	most := min(bytes.Count(text, []byte(",")), len(text)/2) + 1
	if !f.task.Borrow(int64(most) * int64(meter.Of[mapping]())) {
		return 0, f.task.Err()
	}
	t.mappings = make([]mapping, 0, most)
	var fields [fieldCount]int64
	sorted := true
	for at := 0; at < len(text) && f.task.Spend(1); at++ {
		size, count, fault := readSegment(text[at:], &fields)
		var m mapping
		if fault == nil && count > 0 {
			m, fault = t.mappingOf(&fields, count)
		}
		if fault != nil {
			err = sourceMapDamage(f.mappingsAt+at, "a mapping %v", fault)
			break
		}
		at += size
		if count == 0 {
			continue
		}
		// Of several at one offset, the last describes the instruction.
		if n := len(t.mappings); n > 0 && uint64(m.offset) == last {
			t.mappings = t.mappings[:n-1]
		}
		sorted = sorted && uint64(m.offset) >= last
		t.mappings, last = append(t.mappings, m), uint64(m.offset)
	}
	if !sorted {
		slices.SortStableFunc(t.mappings, func(a, b mapping) int {
			if !f.task.Spend(2) { // it moves more often than it compares
				return 0
			}
			return cmp.Compare(a.offset, b.offset)
		})
	}
	return last, err
}

func (t *sourceMap) mappingOf(fields *[fieldCount]int64, count int) (mapping, error) {
	m := mapping{offset: uint32(fields[fieldOffset]), source: none, name: none}
	switch {
	case fields[fieldOffset] < 0 || fields[fieldOffset] > math.MaxUint32:
		return m, fmt.Errorf("has the offset %d", fields[fieldOffset])
	case count == 1:
		return m, nil
	case count <= fieldColumn:
		return m, fmt.Errorf("has %d fields: want 1, 4 or 5", count)
	case uint64(fields[fieldSource]) >= uint64(len(t.sources)):
		return m, fmt.Errorf("names source %d of %d", fields[fieldSource], len(t.sources))
	// Converters from DWARF turn its "unknown", which is 0, into -1.
	case min(fields[fieldLine], fields[fieldColumn]) < -1 || max(fields[fieldLine], fields[fieldColumn]) >= math.MaxInt32:
		return m, fmt.Errorf("has line %d and column %d", fields[fieldLine], fields[fieldColumn])
	case count == fieldCount && len(t.names) > 0: // lines are of use without them
		if uint64(fields[fieldName]) >= uint64(len(t.names)) {
			return m, fmt.Errorf("has name %d of %d", fields[fieldName], len(t.names))
		}
		m.name = int32(fields[fieldName])
	}
	m.source, m.line, m.column = int32(fields[fieldSource]), int32(fields[fieldLine]), int32(fields[fieldColumn])
	return m, nil
}

// base64Digits holds each digit's value plus 1.
var base64Digits = func() (digits [256]uint8) {
	for value, digit := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" {
		digits[digit] = uint8(value) + 1
	}
	return digits
}()

// readSegment adds to fields the numbers that come before the first comma.
func readSegment(text []byte, fields *[fieldCount]int64) (size, count int, err error) {
	const digitBits, more, maxDigits = 5, 0x20, 7
	var value int64
	var digits int
	for ; size < len(text) && text[size] != ','; size++ {
		digit := int64(base64Digits[text[size]]) - 1
		switch {
		case text[size] == ';':
			return 0, 0, errors.New("starts a second line, as in a map of JavaScript and not of WebAssembly")
		case digit < 0:
			return 0, 0, fmt.Errorf("holds %q, which is no base64 digit", text[size:size+1])
		case digits == maxDigits:
			return 0, 0, errors.New("has a number of over 32 bits")
		case count == fieldCount:
			return 0, 0, errors.New("has over 5 fields")
		}
		value |= digit &^ more << (digitBits * digits)
		digits++
		if digit&more != 0 {
			continue
		}
		if value&1 != 0 {
			fields[count] -= value >> 1
		} else {
			fields[count] += value >> 1
		}
		count, value, digits = count+1, 0, 0
	}
	if digits > 0 {
		return 0, 0, errors.New("ends within a number")
	}
	return size, count, nil
}
