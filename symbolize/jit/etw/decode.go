package etw

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf16"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/symbolize"
)

// Node's event IDs.
const (
	nodeAdd    = 9
	nodeRemove = 21
	nodeMove   = 22
	nodeReset  = 23
)

const opcodeStart = 1

// A layout reads one form of payload. It need not check for the end.
type layout func(p *payload, e *Event)

// classify returns what r does and how to read it, or KindOther.
func classify(r *Record) (Kind, layout) {
	switch r.Provider {
	case NodeProvider:
		switch r.ID {
		case nodeAdd:
			return KindAdd, readNodeMethod
		case nodeRemove:
			return KindRemove, func(p *payload, e *Event) { e.Start = p.pointer() }
		case nodeMove:
			return KindMove, func(p *payload, e *Event) { e.Start, e.To = p.pointer(), p.pointer() }
		case nodeReset:
			return KindReset, func(*payload, *Event) {}
		}
	case JScriptProvider:
		switch r.ID {
		case 9: // MethodLoad
			return KindAdd, readScriptMethod
		case 5, 6: // MethodDCStart, MethodDCStop
			return KindRundown, readScriptMethod
		case 10: // MethodUnload
			return KindRemove, readScriptMethod
		case 39, 40, 41: // SourceDCStart, SourceDCStop, SourceLoad
			return KindSourceLoad, readSource
		case 42: // SourceUnload
			return KindSourceUnload, readSource
		}
	case CLRProvider, CLRRundownProvider:
		if r.ID < 141 || r.ID > 144 {
			break
		}
		read := readCLRRange
		if r.ID >= 143 {
			read = readCLRMethod
		}
		switch {
		case r.Provider == CLRRundownProvider: // whose even IDs mean "still loaded"
			return KindRundown, read
		case r.ID%2 == 1:
			return KindAdd, read
		}
		return KindRemove, read
	case ProcessProvider:
		if r.Opcode == opcodeStart && r.Version >= 1 {
			return KindReset, readProcess
		}
	}
	return KindOther, nil
}

// Decode returns the meaning of r, which has kind [KindOther] if r is not about
// code. The event does not refer to r's payload. An error is a
// [*symbolize.DamageError].
func Decode(r Record) (Event, error) {
	kind, read := classify(&r)
	if kind == KindOther {
		return Event{}, nil
	}
	// .NET's payloads have no pointers.
	if r.WordSize != 4 && r.WordSize != 8 && r.Provider != CLRProvider && r.Provider != CLRRundownProvider {
		return Event{}, r.damage("the pointer size is %d, not 4 or 8", r.WordSize)
	}
	e := Event{Kind: kind, PID: r.PID, Time: r.Time}
	p := payload{Cursor: cursor.Cursor{Data: r.Payload}, pointerSize: r.WordSize}
	read(&p, &e)
	if p.Short() {
		return Event{}, r.damage("a payload of %d bytes is too short", len(r.Payload))
	}
	if e.Size > ^e.Start {
		return Event{}, r.damage("%d bytes of code at %#x pass the last address", e.Size, e.Start)
	}
	return e, nil
}

func (r *Record) damage(format string, args ...any) error {
	return damage(r.Offset, "event %d of provider %v in process %d: %s", r.ID, r.Provider, r.PID, fmt.Sprintf(format, args...))
}

const sectionName = "ETW trace"

func damage(offset uint64, format string, args ...any) error {
	return &symbolize.DamageError{Section: sectionName, Offset: offset, Cause: fmt.Sprintf(format, args...)}
}

type payload struct {
	cursor.Cursor
	pointerSize int
}

func (p *payload) pointer() uint64 { return p.Uint(p.pointerSize) }

// position reads a line or column, which is all ones where there is no script.
func (p *payload) position() int {
	if n := p.U32(); n <= math.MaxInt32 {
		return int(n)
	}
	return 0
}

// text reads UTF-16 up to a NUL or, since Node long sent none, up to the end.
func (p *payload) text() string {
	if p.Short() {
		return ""
	}
	units := make([]uint16, 0, 128)
	for rest := p.Data[p.Pos:]; len(rest) >= 2; rest = rest[2:] {
		p.Pos += 2
		unit := binary.LittleEndian.Uint16(rest)
		if unit == 0 {
			break
		}
		units = append(units, unit)
	}
	return string(utf16.Decode(units))
}

func readMethod(p *payload, e *Event) {
	e.Context, e.Start, e.Size = p.pointer(), p.pointer(), p.U64()
	p.Skip(8) // method ID, flags, range ID
	e.SourceID, e.Line, e.Column, e.Name = p.U64(), p.position(), p.position(), p.text()
}

func readNodeMethod(p *payload, e *Event) {
	readMethod(p, e)
	e.Line, e.Column = 0, 0 // Node always says 1
}

func readScriptMethod(p *payload, e *Event) {
	readMethod(p, e)
	e.Name, _ = cutTag(e.Name) // older versions of V8 leave it on
}

func readSource(p *payload, e *Event) {
	e.SourceID, e.Context = p.U64(), p.pointer()
	p.Skip(4) // flags
	e.Name = p.text()
}

func readCLRRange(p *payload, e *Event) {
	e.MethodID, e.ModuleID = p.U64(), p.U64()
	e.Start, e.Size, e.Token = p.U64(), uint64(p.U32()), p.U32()
	p.Skip(4) // flags
}

func readCLRMethod(p *payload, e *Event) {
	readCLRRange(p, e)
	class := p.text()
	if p.Left() < 2 { // the class alone would be a wrong name
		p.Fail()
	}
	method := p.text()
	e.Name, e.Signature = cmp.Or(method, class), p.text()
	// The runtime's helpers are in no module, and it writes this for a string that it lacks.
	if e.ModuleID == 0 && class == "NULL" {
		e.Signature = ""
	} else if class != "" && method != "" {
		e.Name = class + "." + method
	}
}

// readProcess finds the new process. The header names its parent.
func readProcess(p *payload, e *Event) {
	p.pointer()
	e.PID = p.U32()
}
