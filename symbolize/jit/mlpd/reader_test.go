package mlpd

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
)

func checkDamage(t *testing.T, err error, cause string) (offset uint64) {
	t.Helper()
	var d *symbolize.DamageError
	if !errors.As(err, &d) || !strings.Contains(d.Cause, cause) {
		t.Fatalf("got %v, want damage with %q", err, cause)
	}
	return d.Offset
}

// everyEvent returns a buffer with each layout of event that Mono's log.c
// writes, and what they say.
func everyEvent(l layout) (b *buffer, want []Event) {
	b = l.buffer(9)
	add := func(tag byte, e Event, fields ...any) {
		e.Tag, e.Time, e.Offset = tag, uint64(2000+len(want)%3), uint64(len(l.file(b)))
		if e.Thread == 0 {
			e.Thread = 9
		}
		b.event(tag, e.Time, fields...)
		want = append(want, e)
	}
	p, o, m, stack, reversed := pointer(0x1234), object(0x8000), methodID(0x44), trace{1, 2}, []uint64{2, 1}
	add(0x00, Event{Kind: KindAllocation, VTable: 0x1234, Addr: 0x8000, Size: 300}, p, o, 300)
	add(0x10, Event{Kind: KindAllocation, VTable: 0x1234, Addr: 0x8000, Size: 8, Stack: reversed}, p, o, 8, stack)
	const huge = 0xffff_ffff_c000_0000 // 3 GiB, as Mono writes it
	add(0x00, Event{Kind: KindAllocation, VTable: 0x1234, Addr: 0x8000, Size: 3 << 30}, p, o, uint64(huge))
	add(0x26, Event{Kind: KindHeapObject, VTable: 0x1234, Addr: 0x8000, Size: 3 << 30}, o, p, uint64(huge), byte(1), 0)
	add(0x11, Event{}, byte(200), byte(200))
	add(0x21, Event{}, 1<<20)
	add(0x31, Event{}, 2, o, o)
	add(0x41, Event{}, 1, 300, o)
	add(0x51, Event{}, 1, 300)
	add(0x61, Event{Stack: reversed}, 1, 300, o, stack)
	add(0x71, Event{Stack: reversed}, 1, 300, stack)
	add(0x81, Event{})
	add(0x91, Event{})
	add(0xa1, Event{}, o)
	add(0xb1, Event{}, o)
	add(0x22, Event{Kind: KindClass, Class: 0x1234, Name: "Ünï"}, byte(1), p, p, "Ünï")
	add(0x22, Event{}, byte(2), p, "a.dll", "mvid")
	add(0x22, Event{}, byte(2), p, "dynamic", "")
	add(0x42, Event{}, byte(2), p, "a.dll")
	add(0x22, Event{}, byte(3), p, p, "a")
	add(0x42, Event{}, byte(3), p, p, "a")
	add(0x42, Event{}, byte(4), p)
	add(0x22, Event{}, byte(5), p)
	add(0x42, Event{}, byte(6), p, p)
	add(0x02, Event{}, byte(4), p, "domain")
	add(0x22, Event{}, byte(4), p)
	add(0x02, Event{Kind: KindThreadName, Thread: 0x1234, Name: "main"}, byte(5), p, "main")
	add(0x42, Event{}, byte(5), p)
	add(0x22, Event{}, byte(6), p, p)
	add(0x22, Event{Kind: KindVTable, VTable: 0x1234, Class: 5}, byte(7), p, p, pointer(5))
	add(0x23, Event{Kind: KindEnter, Method: 0x44}, m)
	add(0x13, Event{Kind: KindLeave, Method: 0x44}, m)
	add(0x14, Event{}, byte(200), 1, methodID(0x99), o)
	add(0x33, Event{Kind: KindLeave, Method: 0x44}, m)
	add(0x43, Event{Kind: KindMethod, Method: 0x44, Addr: 0x1234, Size: 9, Name: "M"}, m, p, 9, "M")
	add(0x04, Event{Kind: KindThrow, Addr: 0x8000}, o)
	add(0x84, Event{Kind: KindThrow, Addr: 0x8000, Stack: reversed}, o, stack)
	add(0x05, Event{}, byte(1), o)
	add(0x85, Event{Stack: reversed}, byte(1), o, stack)
	add(0x06, Event{Kind: KindHeapStart})
	add(0x26, Event{Kind: KindHeapObject, Addr: 0x8000, VTable: 0x1234, Size: 32}, o, p, 32, byte(1), 2, 8, o, 8, o)
	add(0x16, Event{Kind: KindHeapEnd})
	add(0x36, Event{}, 2, p, o, p, o)
	add(0x46, Event{}, p, 64, byte(200), p, "stack")
	add(0x56, Event{}, p)
	add(0x07, Event{Kind: KindSample, Thread: 7, Addr: 0x1234, Stack: stack}, pointer(7), 2, p, pointer(1), stack)
	add(0x17, Event{Kind: KindSymbol, Addr: 0x1234, Name: "sin"}, p, 0, "sin")
	add(0x37, Event{}, 2, 0x8000, "section", "a", 1, 2, 3, 4, 0x100, "b", 1, 2, 3, 5)
	add(0x47, Event{}, 1, 5, "7 bytes", 2, 6, byte(1), "text", 3, 6, byte(0), 4, 0, 300, 0)
	add(0x18, Event{Kind: KindCode, Addr: 0x1234, Size: 4, Name: "unbox trampoline"}, byte(2), p, 4)
	add(0x18, Event{Kind: KindCode, Addr: 0x1234, Size: 4, Name: "jit"}, byte(5), p, 4, "jit")
	add(0x18, Event{Addr: 0x1234, Size: 4}, byte(0), p, 4)
	add(0x0a, Event{}, byte(1))
	add(0x1a, Event{}, "aot")
	return b, want
}

func TestEveryEvent(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		b, events := everyEvent(l)
		r := NewReader(iotest.OneByteReader(bytes.NewReader(l.file(b))))
		header := Header{l.format, l.pointerSize, time.UnixMilli(1_700_000_000_000), uint64(5 * (l.format - 16)), 4321, "log:alloc", "wasm", "browser"}
		if got, err := r.Header(); got != header {
			t.Errorf("got %+v, %v, want %+v", got, err, header)
		}
		for _, want := range events {
			e, err := r.Next()
			if err != nil {
				t.Fatal(err, r.Problems())
			}
			got := *e
			if got.Stack = append([]uint64(nil), e.Stack...); !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
		if _, err := r.Next(); err != io.EOF || r.Incomplete() {
			t.Error(err, r.Incomplete())
		}
	})
}

// A growing file shows only its first size bytes.
type growing struct {
	*bytes.Reader
	size int
}

func (g *growing) Read(p []byte) (int, error) {
	left := g.size - (int(g.Size()) - g.Len())
	if left == 0 {
		return 0, io.EOF
	}
	return g.Reader.Read(p[:min(len(p), left)])
}

func TestHalfWrittenWaits(t *testing.T) {
	l := current
	first, second := l.buffer(1).class(1, 0x500, "A").alloc(2, 0x500, 8), l.buffer(1).alloc(3, 0x500, 16)
	plain, ends := l.file(first, second), []int{len(l.file()), len(l.file(first)), len(l.file(first, second))}
	members := append(zipped(plain[:ends[1]+9]), zipped(plain[ends[1]+9:])...)
	for i, file := range [][]byte{plain, zipped(plain), members} {
		g := &growing{Reader: bytes.NewReader(file)}
		p := New(g)
		for g.size = range len(file) + 1 {
			if err := p.Refresh(); err != nil || len(p.Problems()) > 0 {
				t.Fatal(i, g.size, err, p.Problems())
			}
			if whole := g.size == len(file) || i == 0 && slices.Contains(ends, g.size); p.Incomplete() == whole {
				t.Errorf("file %d at %d bytes: incomplete is %v", i, g.size, whole)
			}
			if i == 0 && g.size >= ends[1] && g.size < ends[2] {
				checkSummary(t, p, "{A 1 8} []")
			}
		}
		checkSummary(t, p, "{A 2 24} []")
	}

	g := &growing{bytes.NewReader(zipped(plain)), 30}
	p := New(struct{ io.Reader }{g})
	before := p.Refresh()
	g.size++
	if err := p.Refresh(); before != nil || !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("following gzip without seeking: %v, then %v", before, err)
	}
}

func TestDamageIsSkipped(t *testing.T) {
	l := current
	good := func() *buffer { return l.buffer(1).alloc(1, 0x500, 8) }
	withLength := func(n int) []byte {
		b := good().bytes()
		le.PutUint32(b[4:], uint32(n))
		return b
	}
	start, end := l.file(l.buffer(1).class(0, 0x500, "A")), len(good().bytes())
	for _, c := range []struct {
		cause string
		data  []byte
		at    int
	}{
		{"0xff is unknown", good().event(0xff, 1).alloc(1, 0x500, 8).bytes(), end},
		{"unknown type of metadata", good().event(0x22, 1, byte(99), pointer(1)).bytes(), end},
		{"past the end", good().event(0x43, 1, methodID(1), pointer(1), 1, byte('x')).bytes(), end},
		{"past the end", good().event(0x36, 1, uint64(math.MaxUint64)).bytes(), end},
		{"past the end", good().event(0x07, 1, pointer(1), 0, uint64(1<<40)).bytes(), end},
		{"1024 frames", good().sample(1, 1, make([]uint64, 1025)...).bytes(), end},
		{"no buffer starts here", append(good().bytes(), make([]byte, 200_000)...), end},
		{"64 MiB", append(withLength(1<<30), good().bytes()...), 0},
		{"runs into the next", withLength(len(good().payload) + 20), end},
	} {
		p, err := Read(bytes.NewReader(slices.Concat(start, c.data, good().bytes())))
		if err != nil || len(p.Problems()) != 1 {
			t.Fatal(c.cause, err, p.Problems())
		}
		if got := checkDamage(t, p.Problems()[0], c.cause); got != uint64(len(start)+c.at) {
			t.Errorf("%s: offset %d, want %d", c.cause, got, len(start)+c.at)
		}
		checkSummary(t, p, "{A 2 16} []")
	}
}

func TestRefusals(t *testing.T) {
	file := current.file(current.buffer(1).class(0, 0x500, "A").alloc(1, 0x500, 8))
	with := func(data []byte, at int, b byte) []byte {
		data = slices.Clone(data)
		data[at] = b
		return data
	}
	for cause, data := range map[string][]byte{
		"ends inside its header": file[:40],
		"not a Mono log profile": []byte("1000 20 main\n"),
		"pointer size 0":         with(file, 7, 0),
		"header text":            with(file, 41, 0xff),
	} {
		_, err := Read(bytes.NewReader(data))
		checkDamage(t, err, cause)
	}
	zip := zipped(file)
	for cause, data := range map[string][]byte{
		"invalid checksum":  with(zip, len(zip)-5, ^zip[len(zip)-5]),
		"the file's budget": append(slices.Clone(zip), bytes.Repeat(zipped(make([]byte, 1<<20)), 4096)...),
	} {
		p, err := Read(bytes.NewReader(data))
		checkDamage(t, err, cause)
		checkSummary(t, p, "{A 1 8} []")
	}
	for _, data := range [][]byte{file, zip} {
		if _, err := Read(io.MultiReader(bytes.NewReader(data[:60]), iotest.ErrReader(io.ErrClosedPipe))); err != io.ErrClosedPipe {
			t.Errorf("a failed read gave %v", err)
		}
	}
}

func TestDetect(t *testing.T) {
	for _, head := range [][]byte{current.file(), zipped(current.file()), fixture.Read(t, "mono/work.mlpd")[:4096]} {
		if !Detect(head) {
			t.Errorf("missed %q", head[:8])
		}
	}
	for _, head := range [][]byte{nil, []byte(gzipMagic), []byte("1000 20 main\n"), zipped([]byte("v8-version,11"))} {
		if Detect(head) {
			t.Errorf("took %q", head)
		}
	}
}

// FuzzRead also checks that reading a file in two parts changes nothing.
func FuzzRead(f *testing.F) {
	for _, l := range []layout{{16, 4}, current} {
		b, _ := everyEvent(l)
		f.Add(l.file(b, b), uint16(200))
		f.Add(zipped(l.file(b)), uint16(100))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		Detect(data)
		whole := New(bytes.NewReader(data))
		if err := whole.Refresh(); err != nil {
			checkDamage(t, err, "")
			return
		}
		g := &growing{bytes.NewReader(data), min(int(cut), len(data))}
		parts := New(g)
		parts.Refresh()
		g.size = len(data)
		parts.Refresh()
		checkSummary(t, parts, summary(whole)...)
		for code := range whole.Map().All() {
			if frames, err := whole.Resolve(nil, code.Start+code.Size-1); err != nil || frames[0].Entry != code.Start {
				t.Fatalf("%+v gave %+v and %v", code, frames, err)
			}
		}
	})
}
