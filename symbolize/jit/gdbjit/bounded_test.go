package gdbjit_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/gdbjit"
)

type readerFunc func(p []byte, addr int64) (int, error)

func (f readerFunc) ReadAt(p []byte, addr int64) (int, error) { return f(p, addr) }

// relink makes the list start at an entry, as a JIT does that adds or removes at its head.
func (m *memory) relink(entry int) {
	binary.LittleEndian.PutUint64(m.data[0x20:], uint64(m.entries[entry]))
}

func manyObjects(t *testing.T, count uint64) *memory {
	var objects [][]byte
	for i := range count {
		objects = append(objects, loaded(t, "x86_64.rel", (1+i)<<32))
	}
	m := newMemory(amd64)
	m.list(objects...)
	return m
}

func TestBoundedReaderWalksOnlyAfterAChange(t *testing.T) {
	const name = "x86_64.rel"
	m, reads := manyObjects(t, 50), 0
	m.Memory = readerFunc(func(p []byte, addr int64) (int, error) {
		reads++
		return m.ReadAt(p, addr)
	})
	m.relink(1)
	r := gdbjit.NewBoundedReader(m.Process)
	refresh(t, r)
	expectLeaf(t, r, name, 50<<32)
	reads = 0
	refresh(t, r)
	if reads > 4 {
		t.Errorf("an unchanged list took %d reads", reads)
	}
	m.relink(0)
	refresh(t, r)
	expectLeaf(t, r, name, 1<<32)

	binary.LittleEndian.PutUint64(m.data[m.entries[8]:], uint64(m.entries[10]))
	const unregister = 2
	m.data[0x14] = unregister
	refresh(t, r)
	if _, err := r.Resolve(nil, 10<<32); err != symbolize.ErrNotFound {
		t.Errorf("code that left the middle of the list gave %v", err)
	}
	expectLeaf(t, r, name, 11<<32)
}

func TestInterruptedRefreshGoesOn(t *testing.T) {
	m := manyObjects(t, 3)
	for cut := range 14 {
		left := cut
		m.Memory = readerFunc(func(p []byte, addr int64) (int, error) {
			if left == 0 {
				return 0, context.Canceled
			}
			left--
			return m.ReadAt(p, addr)
		})
		r := gdbjit.NewBoundedReader(m.Process)
		if err := r.Refresh(); err != nil && !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		left = -1
		refresh(t, r)
		for i := range uint64(3) {
			expectLeaf(t, r, "x86_64.rel", (1+i)<<32)
		}
		if r.Problems() != nil {
			t.Errorf("cut at read %d: %v", cut, r.Problems())
		}
	}
}

func TestBoundedReaderLimitsItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := 0
		r := gdbjit.NewBoundedReader(gdbjit.Process{Descriptor: 0x10, Memory: readerFunc(func(p []byte, addr int64) (int, error) {
			reads++
			clear(p)
			if addr == 0x10 {
				p[0], p[16] = 1, 0x40
			} else if addr >= 0x40 { // an endless list of objects that cannot be read
				binary.LittleEndian.PutUint64(p, uint64(addr)+32)
				p[23], p[24] = 0x80, 1
			}
			return len(p), nil
		})})
		const seconds = 20
		for range 10 * seconds {
			if err := r.Refresh(); !strings.Contains(fmt.Sprint(err), "limit of 131072 entries") {
				t.Fatalf("got %v", err)
			}
			time.Sleep(100 * time.Millisecond)
		}
		// Each read counts as 1 KiB or more, and the last refresh may overdraw.
		if first, most := 1<<20, 1<<20+seconds<<14+1<<17; reads <= first || reads > most {
			t.Errorf("%d reads, want over %d and at most %d", reads, first, most)
		}
	})
}
