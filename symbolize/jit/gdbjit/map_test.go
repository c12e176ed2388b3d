package gdbjit_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/gdbjit"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// loaded returns an object as LLVM registers it: with the addresses of its
// sections written in, and nothing relocated. Its .text is at base.
func loaded(t testing.TB, name string, base uint64) []byte {
	data, raw := fixture.Read(t, name), fixture.ELF(t, name)
	word := 4 * int(raw.Class)
	headers := len(data) - len(raw.Sections)*(16+6*word) // clang puts them last
	for i, s := range raw.Sections {
		if addr := base + uint64(i)<<12; s.Flags&2 != 0 {
			if s.Name == ".text" {
				addr = base
			}
			copy(data[headers+i*(16+6*word)+8+word:], number(raw.ByteOrder, word, addr))
		}
	}
	return data
}

func number(order binary.ByteOrder, size int, n uint64) []byte {
	b := make([]byte, 8)
	if order.PutUint64(b, n); order == binary.BigEndian {
		return b[8-size:]
	}
	return b[:size]
}

// A memory is a process whose descriptor is at 0x10.
type memory struct {
	gdbjit.Process
	data    []byte
	entries []int
}

func (m *memory) ReadAt(p []byte, addr int64) (int, error) {
	return bytes.NewReader(m.data).ReadAt(p, addr)
}

func newMemory(p gdbjit.Process) *memory {
	m := &memory{Process: p}
	m.Memory, m.Descriptor = m, 0x10
	return m
}

// list lays the memory out anew, with the first of objects at the head.
func (m *memory) list(objects ...[]byte) {
	m.data, m.entries = make([]byte, 0x40), nil
	copy(m.data[0x10:], number(m.ByteOrder, 4, 1))
	link := 0x18 + m.WordSize
	for _, object := range objects {
		entry := len(m.data)
		m.data = slices.Concat(m.data, make([]byte, 0x20), object)
		sizeAt := map[bool]int{false: 2*m.WordSize + 8, true: 12}[m.Packed]
		copy(m.data[link:], number(m.ByteOrder, m.WordSize, uint64(entry)))
		copy(m.data[entry+2*m.WordSize:], number(m.ByteOrder, m.WordSize, uint64(entry+0x20)))
		copy(m.data[entry+sizeAt:], number(m.ByteOrder, 8, uint64(len(object))))
		link, m.entries = entry, append(m.entries, entry)
	}
}

var amd64 = gdbjit.Process{WordSize: 8, ByteOrder: binary.LittleEndian}

func refresh(t *testing.T, r *gdbjit.Reader) {
	t.Helper()
	if err := r.Refresh(); err != nil {
		t.Fatal(err)
	}
}

func expectLeaf(t *testing.T, r *gdbjit.Reader, name string, base uint64) {
	t.Helper()
	frames, err := r.Map().Resolve(nil, base+fixture.Mark(t, name, "leaf"))
	_, inner := fixture.Line(t, "leaf")
	_, outer := fixture.Line(t, "outer-calls")
	if err != nil || len(frames) != 3 || frames[0].Function != "leaf" || frames[0].Line != inner ||
		frames[2].Function != "outer" || frames[2].Line != outer || frames[2].Entry != base+fixture.Symbol(t, name, "outer").Value || frames[2].Source != gdbjit.Source {
		t.Errorf("got %+v and %v", frames, err)
	}
}

func TestEveryLayout(t *testing.T) {
	for name, p := range map[string]gdbjit.Process{
		"x86_64.rel":  amd64,
		"i386.rel":    {WordSize: 4, ByteOrder: binary.LittleEndian, Packed: true},
		"powerpc.rel": {WordSize: 4, ByteOrder: binary.BigEndian},
		"s390x.rel":   {WordSize: 8, ByteOrder: binary.BigEndian},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMemory(p)
			m.list(loaded(t, name, 0x7000_0000), loaded(t, name, 0x5000_0000))
			r := gdbjit.NewReader(m.Process)
			refresh(t, r)
			hits, misses := []uint64{0x7000_0004, 0x5000_0008}, []uint64{4, 0x6000_0000}
			resolvertest.Check(t, r.Map(), hits, misses)
			resolvertest.CheckNoAllocs(t, r.Map(), append(hits, misses...))
			expectLeaf(t, r, name, 0x7000_0000)
			expectLeaf(t, r, name, 0x5000_0000)
		})
	}
}

func TestFollowsTheList(t *testing.T) {
	const name = "x86_64.rel"
	m := newMemory(amd64)
	r := gdbjit.NewReader(m.Process)
	m.list(loaded(t, name, 1<<40), loaded(t, name, 2<<40))
	refresh(t, r)
	m.list(loaded(t, name, 3<<40), loaded(t, name, 2<<40)) // a new object in the place of an old one
	refresh(t, r)
	if _, err := r.Map().Resolve(nil, 1<<40); err != symbolize.ErrNotFound {
		t.Errorf("unregistered code gave %v", err)
	}
	expectLeaf(t, r, name, 2<<40)
	expectLeaf(t, r, name, 3<<40)
	m.list()
	if refresh(t, r); r.Map().Len() != 0 || r.Problems() != nil {
		t.Errorf("%d functions are left, with problems %v", r.Map().Len(), r.Problems())
	}
}

func TestBrokenListLosesNothing(t *testing.T) {
	const name = "x86_64.rel"
	for cause, next := range map[string]uint64{"circle": 0x40, "reading memory at 0xdead0000": 0xdead0000, "no such address": 1 << 63} {
		m := newMemory(amd64)
		r := gdbjit.NewReader(m.Process)
		m.list(loaded(t, name, 1<<40))
		refresh(t, r)
		m.list(loaded(t, name, 2<<40))
		binary.LittleEndian.PutUint64(m.data[m.entries[0]:], next)
		if err := r.Refresh(); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
		expectLeaf(t, r, name, 1<<40)
		expectLeaf(t, r, name, 2<<40)
	}
	m := newMemory(amd64)
	m.data = make([]byte, 0x40)
	if _, ok := errors.AsType[*symbolize.DamageError](gdbjit.NewReader(m.Process).Refresh()); !ok {
		t.Error("zeros pass for a descriptor")
	}
}

func TestBadObjectsAreSkipped(t *testing.T) {
	const name = "x86_64.rel"
	m := newMemory(amd64)
	m.list([]byte("not an object"), []byte("huge"), loaded(t, name, 1<<40))
	binary.LittleEndian.PutUint64(m.data[m.entries[1]+24:], 256<<20+1)
	r := gdbjit.NewReader(m.Process)
	refresh(t, r)
	expectLeaf(t, r, name, 1<<40)
	if p := fmt.Sprint(r.Problems()); !strings.Contains(p, "limit of 268435456") || !strings.Contains(p, "0x60: not an ELF") {
		t.Errorf("the problems are %s", p)
	}
}

func useMemory(t *testing.T, data []byte) {
	m := newMemory(amd64)
	m.data = data
	r := gdbjit.NewReader(m.Process)
	r.Refresh()
	for code := range r.Map().All() {
		if frames, err := r.Map().Resolve(nil, code.Start+code.Size/2); err != nil || frames[0].Entry != code.Start {
			t.Fatalf("%+v gave %+v and %v", code, frames, err)
		}
	}
}

func TestRandomDamage(t *testing.T) {
	rng, m := rand.New(rand.NewPCG(1, 1)), newMemory(amd64)
	m.list(loaded(t, "x86_64.rel", 1<<40))
	for range 1000 {
		data := slices.Clone(m.data)
		for range 8 {
			data[rng.IntN(len(data))] = byte(rng.Uint32())
		}
		useMemory(t, data)
	}
}

func FuzzRefresh(f *testing.F) {
	m := newMemory(amd64)
	m.list(loaded(f, "x86_64.rel", 1<<40))
	f.Add(m.data)
	f.Fuzz(useMemory)
}
