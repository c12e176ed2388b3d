package nettrace_test

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
)

// These are written as the format's primitives. A plain string is UTF-16 with a NUL.
type (
	varint uint64
	utf8   string
)

func pack(values ...any) (b []byte) {
	for _, value := range values {
		switch v := value.(type) {
		case varint:
			b = binary.AppendUvarint(b, uint64(v))
		case utf8:
			b = append(binary.AppendUvarint(b, uint64(len(v))), v...)
		case string:
			b = append(b, pack(utf16.Encode([]rune(v)), uint16(0))...)
		default:
			var err error
			if b, err = binary.Append(b, binary.LittleEndian, v); err != nil {
				panic(err)
			}
		}
	}
	return b
}

// A form is one of the ways to write the same trace.
type form struct {
	version, wordSize int
	compressed        bool
}

var forms = []form{{4, 8, true}, {4, 8, false}, {5, 4, true}, {6, 8, true}, {6, 8, false}, {6, 4, true}}

// The IDs of our metadata.
const (
	sampled = iota + 1
	loaded
	unloaded
	mapped
	moduleLoaded
	moduleUnloaded
	listed
	mapListed
	moduleListed
	other
)

const pid = 42

type event struct {
	kind, time, thread, stack int
	payload                   []byte
	dropped, sorted           bool
}

// A builder writes a trace by the specification.
type builder struct {
	form
	data      []byte
	sequences map[int]uint32
}

func newTrace(f form) *builder {
	b := &builder{form: f, data: []byte("Nettrace"), sequences: map[int]uint32{}}
	if f.version == 6 {
		b.add([]uint32{0, 6, 1})
		b.block(1, "", pack([32]byte{}, uint32(f.wordSize), uint32(2), utf8("Host"), utf8("h"), utf8("ProcessId"), utf8("42")))
	} else {
		b.add(uint32(20), []byte("!FastSerialization.1"))
		b.beginObject("Trace", f.version)
		b.add([32]byte{}, []uint32{uint32(f.wordSize), pid, 2, 1000}, byte(6))
	}
	const runtime, rundown = "Microsoft-Windows-DotNETRuntime", "Microsoft-Windows-DotNETRuntimeRundown"
	var events []event
	rows := pack(uint16(2), uint16(0xffff))
	for i, each := range []struct {
		provider string
		id       uint32
	}{
		{"Microsoft-DotNETCore-SampleProfiler", 0}, {runtime, 143}, {runtime, 144}, {runtime, 190}, {runtime, 152}, {runtime, 153},
		{rundown, 144}, {rundown, 150}, {rundown, 154}, {"Other", 143},
	} {
		events = append(events, event{payload: pack(uint32(i+1), each.provider, each.id, "", [20]byte{})})
		row := pack(varint(i+1), utf8(each.provider), varint(each.id), utf8(""), uint32(0))
		rows = append(rows, pack(uint16(len(row)), row)...)
	}
	if f.version < 6 {
		rows = b.encode(events)
	}
	b.block(3, "MetadataBlock", rows)
	return b.block(99, "FutureBlock", []byte("abc"))
}

func (b *builder) add(values ...any) { b.data = append(b.data, pack(values...)...) }

func (b *builder) beginObject(name string, version int) {
	b.add([]byte{5, 5, 1}, uint32(version), uint32(min(version, 4)), uint32(len(name)), []byte(name), byte(6))
}

func (b *builder) block(kind uint32, name string, data []byte) *builder {
	if b.version == 6 {
		b.add(kind<<24|uint32(len(data)), data)
		return b
	}
	b.beginObject(name, 2)
	b.add(uint32(len(data)), make([]byte, -len(b.data)&3), data, byte(6))
	return b
}

func (b *builder) encode(events []event) []byte {
	out := pack(uint16(24), b.compressed, byte(0), [20]byte{})
	var last event
	var lastSequence uint32
	for _, e := range events {
		b.sequences[e.thread]++
		sequence := b.sequences[e.thread]
		switch {
		case e.dropped:
			continue
		case b.compressed:
			out = append(out, b.compress(e, last, sequence-lastSequence-1)...)
		default:
			kind, extra := uint32(e.kind), 32
			if e.sorted {
				kind |= 1 << 31
			}
			if b.version == 6 {
				extra = 4
			}
			row := pack(kind, sequence, uint64(e.thread), uint64(e.thread), uint32(0), uint32(e.stack), uint64(e.time),
				make([]byte, extra), uint32(len(e.payload)), e.payload)
			out = append(out, pack(uint32(len(row)), row)...)
			if b.version < 6 {
				out = append(out, make([]byte, -len(out)&3)...)
			}
		}
		last, lastSequence = e, sequence
	}
	return out
}

func (b *builder) compress(e, last event, skipped uint32) []byte {
	row := []byte{0}
	optional := func(flag byte, present bool, values ...any) {
		if present {
			row[0] |= flag
			row = append(row, pack(values...)...)
		}
	}
	optional(1, e.kind != last.kind, varint(e.kind))
	optional(2, e.thread != last.thread || skipped != 0, varint(skipped), varint(e.thread), varint(1))
	optional(4, e.thread != last.thread, varint(e.thread))
	optional(8, e.stack != last.stack, varint(e.stack))
	optional(0, true, varint(e.time-last.time))
	optional(16, e.kind == other && b.version == 6, varint(300))
	optional(16|32, e.kind == other && b.version < 6, [32]byte{1})
	optional(64, e.sorted)
	optional(128, len(e.payload) != len(last.payload), varint(len(e.payload)))
	return append(row, e.payload...)
}

func (b *builder) events(events ...event) *builder { return b.block(2, "EventBlock", b.encode(events)) }

// stacks numbers them from 1.
func (b *builder) stacks(stacks ...[]uint64) *builder {
	data := pack(uint32(1), uint32(len(stacks)))
	for _, stack := range stacks {
		data = append(data, pack(uint32(len(stack)*b.wordSize))...)
		for _, addr := range stack {
			data = append(data, pack(addr)[:b.wordSize]...)
		}
	}
	return b.block(5, "StackBlock", data)
}

func (b *builder) sequencePoint(thread int) *builder {
	if b.version == 6 {
		return b.block(4, "", pack(uint64(0), uint32(0), uint32(1), varint(thread), varint(b.sequences[thread])))
	}
	return b.block(4, "SPBlock", pack(uint64(0), uint32(1), uint64(thread), b.sequences[thread]))
}

func (b *builder) end() []byte {
	if b.version == 6 {
		return slices.Concat(b.data, []byte{0, 0, 0, 0})
	}
	return slices.Concat(b.data, []byte{1})
}

// A method has 0x100 bytes in module 9, and its ID is its row.
func method(kind, time int, id, start uint64, name string) event {
	payload := pack(id, uint64(9), start, uint32(0x100), uint32(0x06000000+id), uint32(8), "C", name, "void ()", uint16(0))
	return event{kind: kind, time: time, thread: 1, payload: payload}
}

func ilMap(kind, time int, id uint64, ils []int32, natives []uint32) event {
	return event{kind: kind, time: time, thread: 1, payload: pack(id, uint64(0), byte(0), uint16(len(ils)), ils, natives, uint16(0))}
}

func module(kind, time int, path string) event {
	return event{kind: kind, time: time, thread: 1, payload: pack(uint64(9), [16]byte{}, path, "", uint16(0), [16]byte{path[0]}, uint32(1))}
}

func sample(time, stack int) event {
	return event{kind: sampled, time: time, thread: 2, stack: stack, payload: pack(uint32(2))}
}
