package etw

import (
	"bytes"
	"math/rand"
	"strings"
	"testing"
	"testing/quick"
)

func quickConfig(n int) *quick.Config {
	return &quick.Config{MaxCount: n, Rand: rand.New(rand.NewSource(1))}
}

func TestExpand(t *testing.T) {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	for _, c := range []struct {
		src, want string
		err       error
	}{
		{"\x3f\x00\x00\x00" + letters, letters, nil},
		{"\xff\xff\xff\x1fabc\x17\x00\x0f\xff\x26\x01", strings.Repeat("abc", 100), nil},
		{"\x00\x00\x00\x00ab", "ab", errXpressCut},
		{"\xff\xff\xff\x7fa\x07\x00\x0f", "a", errXpressCut},
		{"\xff\xff\xff\x7fa\x08\x00", "a", errXpressDistance},
		{"\xff\xff\xff\x7fa\x07\x00\x0f\xff\x01\x00", "a", errXpressLength},
	} {
		dst := make([]byte, len(c.want))
		if c.err != nil {
			dst = make([]byte, 100)
		}
		if n, err := expand(dst, []byte(c.src)); err != c.err || string(dst[:n]) != c.want {
			t.Errorf("expand(%q) = %q, %v; want %q, %v", c.src, dst[:n], err, c.want, c.err)
		}
	}
}

func roundTrips(data []byte) bool {
	dst := make([]byte, len(data))
	n, err := expand(dst, compress(data))
	return err == nil && bytes.Equal(dst[:n], data)
}

func TestExpandUndoesCompress(t *testing.T) {
	for _, n := range []int{0, 3, 4, 10, 11, 25, 26, 27, 280, 281, 282, 65539, 65540, 65541, 200000} {
		if !roundTrips(append(make([]byte, n), bytes.Repeat([]byte{1}, n)...)) {
			t.Errorf("runs of %d bytes do not come back", n)
		}
	}
	if err := quick.Check(func(parts [][]byte, times uint8) bool {
		var data []byte
		for i, part := range parts {
			data = append(data, bytes.Repeat(part, 1+(i+int(times))%9)...)
		}
		return roundTrips(data)
	}, quickConfig(200)); err != nil {
		t.Error(err)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add(compress([]byte(strings.Repeat("abc", 100))), u16(300))
	f.Fuzz(func(t *testing.T, src []byte, size u16) {
		if n, err := expand(make([]byte, size), src); (err == nil) != (n == int(size)) {
			t.Errorf("%d of %d bytes, with error %v", n, size, err)
		}
		if !roundTrips(src) {
			t.Error("the data does not come back")
		}
	})
}
