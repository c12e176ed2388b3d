package mlpd

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

var le = binary.LittleEndian

// A layout writes profiles in one format and pointer size.
type layout struct{ format, pointerSize int }

var current = layout{17, 8}

func eachLayout(t *testing.T, test func(*testing.T, layout)) {
	for _, l := range []layout{{16, 4}, {16, 8}, {17, 4}, {17, 8}} {
		t.Run(fmt.Sprintf("format%d-pointer%d", l.format, l.pointerSize), func(t *testing.T) { test(t, l) })
	}
}

// file gives format 16 the shorter header of profiler version 2.
func (l layout) file(buffers ...*buffer) []byte {
	major := byte(l.format - 14)
	b := append(le.AppendUint32(nil, 0x4D505A01), major, 0, byte(l.format), byte(l.pointerSize))
	b = le.AppendUint64(b, 1_700_000_000_000)
	if major >= 3 {
		b = le.AppendUint64(b, 5)
	}
	b = le.AppendUint16(le.AppendUint32(le.AppendUint64(b, 26), 4321), 0)
	for _, s := range []string{"log:alloc\x00", "wasm\x00", "browser\x00"} {
		b = append(le.AppendUint32(b, uint32(len(s))), s...)
	}
	for _, one := range buffers {
		b = append(b, one.bytes()...)
	}
	return b
}

// The bases are high, so that differences are negative, or wrap in 32 bits.
const pointerBase, objectBase, methodBase, timeBase = 0xf000_0000, 0x1e00_0000, 0xe000_0000, 1000

type buffer struct {
	layout
	thread, time, lastMethod uint64
	payload                  []byte
}

func (l layout) buffer(thread uint64) *buffer {
	return &buffer{layout: l, thread: thread, time: timeBase, lastMethod: methodBase}
}

func (b *buffer) bytes() []byte {
	out := le.AppendUint32(le.AppendUint32(nil, 0x4D504C01), uint32(len(b.payload)))
	for _, n := range []uint64{timeBase, pointerBase, objectBase, b.thread, methodBase} {
		out = le.AppendUint64(out, n)
	}
	return append(out, b.payload...)
}

// These say how a field is written. An int is a ULEB, and a byte or string is itself.
type (
	pointer  uint64
	object   uint64
	methodID uint64
	trace    []uint64
)

func (b *buffer) event(tag byte, time uint64, fields ...any) *buffer {
	b.payload = binary.AppendUvarint(append(b.payload, tag), time-b.time)
	b.time = time
	for _, f := range fields {
		b.field(f)
	}
	return b
}

func (b *buffer) field(f any) {
	switch f := f.(type) {
	case byte:
		b.payload = append(b.payload, f)
	case int:
		b.field(uint64(f))
	case uint64:
		b.payload = binary.AppendUvarint(b.payload, f)
	case string:
		b.payload = append(append(b.payload, f...), 0)
	case pointer:
		b.difference(uint64(f) - pointerBase)
	case object:
		b.difference(uint64(f)>>3 - objectBase)
	case methodID:
		b.difference(uint64(f) - b.lastMethod)
		b.lastMethod = uint64(f)
	case trace:
		b.field(len(f))
		for _, m := range f {
			b.field(methodID(m))
		}
	default:
		panic(f)
	}
}

func (b *buffer) difference(d uint64) {
	n := int64(d)
	if b.pointerSize == 4 {
		n = int64(int32(d))
	}
	for ; n < -64 || n > 63; n >>= 7 {
		b.payload = append(b.payload, byte(n)|0x80)
	}
	b.payload = append(b.payload, byte(n)&0x7f)
}

func (b *buffer) method(time, id, start uint64, size int, name string) *buffer {
	return b.event(0x43, time, methodID(id), pointer(start), size, name)
}

// class names a class, and gives it a vtable.
func (b *buffer) class(time, vtable uint64, name string) *buffer {
	b.event(0x22, time, byte(1), pointer(vtable+8), pointer(1), name)
	return b.event(0x22, time, byte(7), pointer(vtable), pointer(1), pointer(vtable+8))
}

// alloc and sample both take the stack innermost first.
func (b *buffer) alloc(time, vtable uint64, size int, stack ...uint64) *buffer {
	stack = slices.Clone(stack)
	slices.Reverse(stack)
	return b.event(0x10, time, pointer(vtable), object(0x8000), size, trace(stack))
}

func (b *buffer) sample(time, addr uint64, stack ...uint64) *buffer {
	return b.event(0x07, time, pointer(77), 1, pointer(addr), trace(stack))
}

func (b *buffer) heapObject(time, vtable uint64, size int) *buffer {
	return b.event(0x26, time, object(0x8000), pointer(vtable), size, byte(1), 1, 16, object(0x9000))
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Write(data)
	w.Close()
	return out.Bytes()
}

func mustRead(t testing.TB, data []byte) *Profile {
	t.Helper()
	p, err := Read(bytes.NewReader(data))
	if err != nil || len(p.Problems()) > 0 || p.Incomplete() {
		t.Fatalf("error %v, problems %v, incomplete %v", err, p.Problems(), p.Incomplete())
	}
	return p
}

func names(stack []symbolize.Frame) (all []string) {
	for _, f := range stack {
		all = append(all, f.Function)
	}
	return all
}

// summary has a line for each total of a profile.
func summary(p *Profile) (lines []string) {
	for _, s := range p.Samples() {
		line := fmt.Sprintf("%d at %#x %v", s.Count, s.Addr, names(s.Stack))
		if s.Native {
			line += " native " + s.Guess
		}
		lines = append(lines, line)
	}
	for _, a := range p.Allocations() {
		lines = append(lines, fmt.Sprint(a.Total, names(a.Stack)))
	}
	for _, s := range p.HeapShots() {
		lines = append(lines, fmt.Sprint(s))
	}
	return lines
}

func checkSummary(t *testing.T, p *Profile, want ...string) {
	t.Helper()
	if got := summary(p); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
