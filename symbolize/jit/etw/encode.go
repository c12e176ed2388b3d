package etw

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"

	"github.com/symkit/symkit/internal/format/v8name"
)

// maxNameUnits keeps an event below ETW's limit of 64 KiB.
const maxNameUnits = 32000

// An Encoder makes the records that Node sent for V8's code events. The host
// writes each payload under the record's provider, ID and opcode, at level 4.
// Time is left 0, since Windows sets it.
type Encoder struct {
	WordSize int // 4, or else 8
	PID      uint32
}

// Add returns the record for new code. The name is V8's, such as
// "LazyCompile:*f a.js:1", and loses its tag and tier mark. Code that is not
// JavaScript or a regular expression, such as builtins and stubs, is dropped as
// Node drops it: then ok is false.
func (e Encoder) Add(start, size uint64, name string) (r Record, ok bool) {
	name, ok = cutTag(name)
	if !ok {
		return Record{}, false
	}
	le := binary.LittleEndian
	b := e.appendPointers(make([]byte, 0, 50+2*min(len(name), maxNameUnits)), 0, start)
	b = le.AppendUint64(b, size)
	b = le.AppendUint32(b, uint32(start)) // method ID
	b = le.AppendUint16(b, 0)             // flags
	b = le.AppendUint16(b, 1)             // range ID
	b = le.AppendUint64(b, 0)             // source ID
	b = le.AppendUint32(b, 1)             // line
	b = le.AppendUint32(b, 1)             // column
	r = e.record(nodeAdd, appendText(b, name))
	r.Opcode = 10
	return r, true
}

// Remove returns the record for the end of the code at start.
func (e Encoder) Remove(start uint64) Record {
	return e.record(nodeRemove, e.appendPointers(nil, start, 0))
}

// Move returns the record for code that has moved.
func (e Encoder) Move(from, to uint64) Record {
	return e.record(nodeMove, e.appendPointers(nil, from, to))
}

// Reset returns the record that discards all code. Send it, and then all live
// code, when a session enables the provider.
func (e Encoder) Reset() Record {
	return e.record(nodeReset, make([]byte, 4))
}

func (e Encoder) record(id uint16, payload []byte) Record {
	r := Record{Provider: NodeProvider, ID: id, WordSize: 8, PID: e.PID, Payload: payload}
	if e.WordSize == 4 {
		r.WordSize = 4
	}
	return r
}

func (e Encoder) appendPointers(b []byte, first, second uint64) []byte {
	le := binary.LittleEndian
	if e.WordSize == 4 {
		return le.AppendUint32(le.AppendUint32(b, uint32(first)), uint32(second))
	}
	return le.AppendUint64(le.AppendUint64(b, first), second)
}

func appendText(b []byte, s string) []byte {
	units := make([]uint16, 0, 128)
	for _, r := range s {
		if r == 0 || len(units)+utf16.RuneLen(r) > maxNameUnits {
			break
		}
		units = utf16.AppendRune(units, r)
	}
	for _, unit := range append(units, 0) {
		b = binary.LittleEndian.AppendUint16(b, unit)
	}
	return b
}

// cutTag cuts V8's tag and one tier mark off a name, and reports whether Node
// sends code with that tag. Other names come back whole.
func cutTag(name string) (string, bool) {
	tag, rest, _ := strings.Cut(name, ":")
	switch {
	case rest == "":
	case tag == "RegExp":
		return rest, true
	case v8name.IsFunctionTag(tag):
		_, rest = v8name.CutMark(rest)
		return rest, true
	}
	return name, false
}
