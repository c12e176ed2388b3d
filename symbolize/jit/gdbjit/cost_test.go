package gdbjit_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize/jit/gdbjit"
)

func TestOverlappingObjectsAreCopiedOnce(t *testing.T) {
	const name = "x86_64.rel"
	m := newMemory(amd64)
	m.list(append([][]byte{loaded(t, name, 1<<40)}, make([][]byte, 1000)...)...)
	for i, entry := range m.entries[1:] { // each a little longer than the first
		copy(m.data[entry+16:], m.data[m.entries[0]+16:][:8])
		binary.LittleEndian.PutUint64(m.data[entry+24:], uint64(m.entries[1]+i))
	}
	r := gdbjit.NewReader(m.Process)
	refresh(t, r)
	expectLeaf(t, r, name, 1<<40)
	if r.Memory() > 1<<20 || !strings.Contains(fmt.Sprint(r.Problems()), "overlaps") {
		t.Errorf("it takes %d bytes, with the problems %.200v", r.Memory(), r.Problems())
	}
}

func TestNewerVersionIsNoDamage(t *testing.T) {
	m := newMemory(amd64)
	m.list()
	m.data[0x10] = 2
	if err := gdbjit.NewReader(m.Process).Refresh(); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func TestMemory(t *testing.T) {
	const name, count = "x86_64.rel", 200
	var objects [][]byte
	for i := range uint64(count) {
		objects = append(objects, loaded(t, name, (1+i)<<32))
	}
	m := newMemory(amd64)
	m.list(objects...)
	for _, lookups := range []uint64{0, count} {
		costtest.CheckMemory(t, func() *gdbjit.Reader {
			r := gdbjit.NewReader(m.Process)
			refresh(t, r)
			for i := range lookups {
				expectLeaf(t, r, name, (1+i)<<32)
			}
			return r
		})
	}
}

// A session of Julia has tens of thousands of objects.
func TestLinesOfASmallObjectTakeLittleMemory(t *testing.T) {
	const count = 20
	r := gdbjit.NewBoundedReader(manyObjects(t, count).Process)
	refresh(t, r)
	for i := range uint64(count) {
		expectLeaf(t, r, "x86_64.rel", (1+i)<<32)
	}
	if each := r.Memory() / count; each > 40<<10 {
		t.Errorf("an object takes %d bytes", each)
	}
}
