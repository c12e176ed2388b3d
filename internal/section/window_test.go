package section

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

// noise returns random bytes, of which about one in gap is NUL.
func noise(r *rand.Rand, size, gap int) []byte {
	data := make([]byte, size)
	for i := range data {
		if r.IntN(gap) > 0 {
			data[i] = byte(1 + r.IntN(255))
		}
	}
	return data
}

// One window serves two sections, one of them cut short, from disks that
// sometimes fail.
func TestWindowAgainstSlices(t *testing.T) {
	const size = 3000
	r, offline := rand.New(rand.NewPCG(1, 2)), errors.New("offline")
	disks := []*disk{{data: noise(r, size, 200)}, {data: noise(r, size-500, 200)}}
	sections := []*Section{claiming(disks[0], size), claiming(disks[1], size)}
	var w Window
	for range 50000 {
		which := min(r.IntN(8), 1) ^ r.IntN(2)&r.IntN(2)
		d, s := disks[which], sections[which]
		if d.err = nil; r.IntN(10) == 0 {
			d.err = offline
		}
		offset, need, ahead := r.Uint64N(size+20), 1+r.Uint64N(400), r.Uint64N(2000)
		there := d.data[min(int(offset), len(d.data)):]
		var got []byte
		var err error
		var fits bool
		if r.IntN(2) == 0 {
			got, err = w.Read(s, offset, need, ahead)
			fits = need <= uint64(len(there))
		} else {
			err = w.Parse(s, offset, min(offset+need, size), ahead/100, func(data []byte) bool {
				got = data
				return bytes.IndexByte(data, 0) >= 0
			})
			there = there[:min(int(need), len(there))]
			need = uint64(bytes.IndexByte(there, 0) + 1)
			fits = need > 0
		}
		switch {
		case d.err != nil && errors.Is(err, offline):
		case !fits && (isDamage(err, "") || which == 1 && errors.Is(err, io.ErrUnexpectedEOF)):
		case !fits || err != nil || uint64(len(got)) < need || !bytes.HasPrefix(there, got):
			t.Fatalf("%d bytes at %d of section %d (fits %t): got %d bytes, %v", need, offset, which, fits, len(got), err)
		}
	}
}

func TestWindowReadsAheadWhenReadingOn(t *testing.T) {
	const size = 1 << 20
	d := &disk{data: make([]byte, size)}
	s := claiming(d, size)
	var w Window
	for offset := uint64(0); offset < size; offset += 16 {
		if _, err := w.Read(s, offset, 16, 16); err != nil {
			t.Fatal(err)
		}
	}
	if most := size/maxAhead + 13; d.reads > most { // 13 sizes up to maxAhead
		t.Errorf("%d reads, want at most %d", d.reads, most)
	}
}
