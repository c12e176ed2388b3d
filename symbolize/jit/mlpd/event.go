package mlpd

import (
	"math"
	"slices"

	"github.com/symkit/symkit/internal/cursor"
)

// A Kind says what an [Event] is, and so which of its fields are set.
type Kind uint8

// The kinds of event, with their fields.
const (
	KindOther      Kind = iota // collections, roots, locks, counters and so on: see Tag
	KindMethod                 // Method, Name; Addr and Size, which can be 0
	KindCode                   // a trampoline or helper: Addr, Size, Name
	KindSymbol                 // Mono's guess at a native function: Addr, Size, Name
	KindClass                  // Class, Name
	KindVTable                 // VTable, Class
	KindThreadName             // Name
	KindSample                 // Addr, Stack
	KindAllocation             // Addr, Size, VTable, Stack
	KindThrow                  // Addr of the exception, Stack
	KindEnter                  // Method
	KindLeave                  // Method, by return or by exception
	KindHeapStart              // a heap shot starts
	KindHeapObject             // Addr, Size, VTable; size 0 continues an object
	KindHeapEnd                // the heap shot is whole
)

// An Event is one record of a profile. Methods, classes and vtables are the
// runtime's pointers, which other events name, earlier or later in the file.
type Event struct {
	Kind   Kind
	Tag    byte   // the event's first byte, as in Mono's log.h
	Offset uint64 // in the inflated file
	Time   uint64 // in nanoseconds
	Thread uint64 // that the event is about

	Method, Class, VTable uint64
	Addr, Size            uint64
	Name                  string
	Stack                 []uint64 // methods, innermost first
}

// A decoder reads the events of one buffer.
type decoder struct {
	cursor.Cursor
	mask uint64 // sums wrap at the size of a pointer

	time, pointerBase, objectBase, thread, lastMethod uint64

	fault string
}

func (d *decoder) pointer() uint64 { return (d.pointerBase + uint64(d.SLEB())) & d.mask }
func (d *decoder) object() uint64  { return (d.objectBase + uint64(d.SLEB())) << 3 & d.mask }

func (d *decoder) method() uint64 {
	d.lastMethod += uint64(d.SLEB())
	return d.lastMethod & d.mask
}

// size reads the size of an object. Mono passes it through a signed int, so from
// 2 GiB on it is written as a negative number.
func (d *decoder) size() uint64 {
	n := d.ULEB()
	if int64(n) < 0 && int64(n) >= math.MinInt32 {
		return uint64(uint32(n))
	}
	return n
}

func (d *decoder) name() string {
	text := d.CString()
	return string(text[:min(len(text), maxName)])
}

// count reads the length of a list, whose items take a byte or more each.
func (d *decoder) count() int {
	n := d.ULEB()
	if n > uint64(d.Left()) {
		d.Fail()
		return 0
	}
	return int(n)
}

func (d *decoder) skipNumbers(n int) {
	for range n {
		d.ULEB()
	}
}

// stack reads a backtrace. Only samples store theirs innermost first.
func (d *decoder) stack(e *Event) {
	n := d.count()
	if n > maxDepth {
		d.fault = "has a stack past the limit of 1024 frames"
		return
	}
	e.Stack = slices.Grow(e.Stack, n)[:n]
	for i := range e.Stack {
		e.Stack[i] = d.method()
	}
	if e.Kind != KindSample {
		slices.Reverse(e.Stack)
	}
}

// decode reads one event. If it cannot, it says what is wrong with the event.
func (d *decoder) decode(e *Event) (fault string) {
	*e = Event{Tag: d.U8(), Thread: d.thread & d.mask, Stack: e.Stack[:0]}
	d.time += d.ULEB() // which wraps for a step back
	e.Time = d.time
	switch e.Tag {
	case 0x00, 0x10:
		e.Kind, e.VTable, e.Addr, e.Size = KindAllocation, d.pointer(), d.object(), d.size()
	case 0x02, 0x22, 0x42:
		d.metadata(e)
	case 0x23:
		e.Kind, e.Method = KindEnter, d.method()
	case 0x13, 0x33:
		e.Kind, e.Method = KindLeave, d.method()
	case 0x43:
		e.Kind, e.Method, e.Addr, e.Size, e.Name = KindMethod, d.method(), d.pointer(), d.ULEB(), d.name()
	case 0x04, 0x84:
		e.Kind, e.Addr = KindThrow, d.object()
	case 0x06:
		e.Kind = KindHeapStart
	case 0x16:
		e.Kind = KindHeapEnd
	case 0x26:
		e.Kind, e.Addr, e.VTable, e.Size = KindHeapObject, d.object(), d.pointer(), d.size()
		d.Skip(1)                    // generation
		d.skipNumbers(2 * d.count()) // references
	case 0x07:
		e.Kind, e.Thread = KindSample, d.pointer()
		if n := d.count(); n > 0 {
			e.Addr = d.pointer()
			d.skipNumbers(n - 1)
		}
	case 0x17:
		e.Kind, e.Addr, e.Size, e.Name = KindSymbol, d.pointer(), d.ULEB(), d.name()
	case 0x18:
		d.code(e)
	default:
		d.skip(e.Tag)
	}
	switch e.Tag {
	case 0x10, 0x61, 0x71, 0x84, 0x85, 0x07:
		d.stack(e)
	}
	if d.fault == "" && d.Short() {
		return "runs past the end of its buffer"
	}
	return d.fault
}

func (d *decoder) metadata(e *Event) {
	const class, image, assembly, domain, thread, context, vtable = 1, 2, 3, 4, 5, 6, 7
	naming, unloading := e.Tag == 0x02, e.Tag == 0x42
	switch kind, id := d.U8(), d.pointer(); kind {
	case class:
		d.pointer()
		e.Kind, e.Class, e.Name = KindClass, id, d.name()
	case vtable:
		d.pointer()
		e.Kind, e.VTable, e.Class = KindVTable, id, d.pointer()
	case thread:
		if naming {
			e.Kind, e.Thread, e.Name = KindThreadName, id, d.name()
		}
	case image:
		d.CString()
		if !unloading {
			d.CString() // the GUID
		}
	case assembly:
		d.pointer()
		d.CString()
	case domain:
		if naming {
			d.CString()
		}
	case context:
		d.pointer()
	default:
		if !d.Short() {
			d.fault = "has an unknown type of metadata"
		}
	}
	if unloading {
		e.Kind = KindOther
	}
}

var codeNames = map[byte]string{
	1: "method trampoline", 2: "unbox trampoline", 3: "IMT trampoline", 4: "generics trampoline", 6: "helper",
	7: "monitor", 8: "delegate invoke", 9: "exception handling",
}

func (d *decoder) code(e *Event) {
	const namedTrampoline = 5
	kind := d.U8()
	e.Addr, e.Size, e.Name = d.pointer(), d.ULEB(), codeNames[kind]
	if kind == namedTrampoline {
		e.Name = d.name()
	}
	// A method's own buffer has no name, and must not evict the method.
	if e.Name != "" {
		e.Kind = KindCode
	}
}

// skip steps over the fields of an event that names nothing.
func (d *decoder) skip(tag byte) {
	switch tag {
	case 0x81, 0x91: // finalizers start, end
	case 0x0a: // sync point
		d.Skip(1)
	case 0x11: // collection
		d.Skip(2)
	case 0x21, 0xa1, 0xb1, 0x56: // heap resized; object's finalizer starts, ends; root region dropped
		d.skipNumbers(1)
	case 0x51, 0x71: // handle freed
		d.skipNumbers(2)
	case 0x41, 0x61: // handle made
		d.skipNumbers(3)
	case 0x31: // objects moved
		d.skipNumbers(d.count())
	case 0x36: // roots
		d.skipNumbers(2 * d.count())
	case 0x46: // root region added
		d.skipNumbers(2)
		d.Skip(1)
		d.pointer()
		d.CString()
	case 0x14: // exception clause
		d.Skip(1)
		d.ULEB()
		d.method()
		d.object()
	case 0x05, 0x85: // monitor
		d.Skip(1)
		d.object()
	case 0x1a: // AOT ID
		d.CString()
	case 0x37:
		d.skipCounterNames()
	case 0x47:
		d.skipCounterValues()
	default:
		d.fault = "is unknown"
	}
}

func (d *decoder) skipCounterNames() {
	const namedSection = 0x8000
	for range d.count() {
		if d.ULEB() == namedSection {
			d.CString()
		}
		d.CString()
		d.skipNumbers(4)
	}
}

func (d *decoder) skipCounterValues() {
	const double, text = 5, 6
	for d.ULEB() != 0 {
		switch d.ULEB() {
		case double:
			d.Skip(8)
		case text:
			if d.U8() != 0 {
				d.CString()
			}
		default:
			d.ULEB()
		}
	}
}
