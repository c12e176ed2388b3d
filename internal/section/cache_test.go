package section

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
)

func checkCacheAt(t *testing.T, c *Cache, data []byte, offset uint64) {
	there := data[min(offset, uint64(len(data))):]
	want, _, ends := bytes.Cut(there, []byte{0})
	if got, err := c.String(offset); ends && (err != nil || got != string(want)) || !ends && !isDamage(err, "") {
		t.Errorf("String(%d) gives %d bytes, %v; want %d, ends %t", offset, len(got), err, len(want), ends)
	}
	for _, size := range []int{1, 3, 8} {
		little, err := c.Uint(offset, size, false)
		big, _ := c.Uint(offset, size, true)
		var low, high [8]byte
		copy(low[:size], there)
		copy(high[8-size:], there)
		if size > len(there) && isDamage(err, "") {
			continue
		}
		if size > len(there) || err != nil || little != binary.LittleEndian.Uint64(low[:]) || big != binary.BigEndian.Uint64(high[:]) {
			t.Errorf("Uint(%d, %d) gives %#x and %#x, %v; the bytes are %.8x", offset, size, little, big, err, there)
		}
	}
}

// checkCache looks around each block's edge and the end, from two goroutines.
func checkCache(t *testing.T, data []byte, extra uint64) {
	c := NewCache(of(data))
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() {
			checkCacheAt(t, c, data, extra)
			for edge := 0; edge < len(data)+blockSize; edge += blockSize {
				for near := -10; near <= 10; near++ {
					checkCacheAt(t, c, data, uint64(min(edge, len(data))+near))
				}
			}
		})
	}
	group.Wait()
}

func TestCacheAgainstSlice(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 9, blockSize - 1, blockSize, blockSize + 1, blockSize + 8, blockSize + 9, 3 * blockSize, 50000} {
		for _, gap := range []int{1, 2, 30, 5000, math.MaxInt32} {
			checkCache(t, noise(r, size, gap), r.Uint64N(uint64(size)+1))
		}
	}
}

func FuzzCache(f *testing.F) {
	f.Add([]byte("one\x00two"), uint16(600), uint64(3841))
	f.Fuzz(func(t *testing.T, pattern []byte, repeat uint16, offset uint64) {
		checkCache(t, bytes.Repeat(pattern, min(int(repeat), 1<<16/(len(pattern)+1))), offset)
	})
}

func TestCacheKeepsBlocksButNotFailures(t *testing.T) {
	d := &disk{data: []byte("one\x00two\x00"), err: errors.New("offline")}
	c := NewCache(claiming(d, 8))
	if _, err := c.String(0); !errors.Is(err, d.err) {
		t.Errorf("got %v, want the disk's error", err)
	}
	d.err, d.reads = nil, 0
	var got string
	if n := testing.AllocsPerRun(10, func() { got, _ = c.String(4) }); got != "two" || n > 0 || d.reads != 1 {
		t.Errorf("got %q with %d reads and %v allocations each", got, d.reads, n)
	}
}

func TestCacheOfOneHugeString(t *testing.T) {
	const size = 1 << 20
	c := NewCache(of(append(bytes.Repeat([]byte("x"), size), 0)))
	n := allocated(func() {
		for offset := 0; offset < size; offset += blockSize {
			if got, err := c.String(uint64(offset)); len(got) != size-offset {
				t.Fatalf("at %d: %d bytes, %v", offset, len(got), err)
			}
		}
	})
	if n > 20*size {
		t.Errorf("allocated %d bytes for a section of %d", n, size)
	}
}

func TestCacheLimit(t *testing.T) {
	c := NewCache(claiming(new(disk), math.MaxInt64))
	if _, err := c.String(16 << 30); !isDamage(err, "past the end at 0x400000000") {
		t.Errorf("got %v", err)
	}
}
