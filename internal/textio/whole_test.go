package textio_test

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/textio"
)

func TestLimitOfAWholeText(t *testing.T) {
	if _, err := textio.ReadAll(strings.NewReader(""), 256<<20+1); err != textio.LimitError(256<<20) {
		t.Errorf("got %v", err)
	}
}

func TestLimitOfGrowth(t *testing.T) {
	const stored = 200_000 // so that 100 times that is over the floor of 16 MiB
	for size, want := range map[int]error{100 * stored: nil, 100*stored + 1: textio.LimitError(100 * stored)} {
		var zipped bytes.Buffer
		w, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
		w.Write(make([]byte, size))
		w.Close()
		// Empty members fill it up: each has 18 bytes, a name and an empty block.
		for left := stored - zipped.Len(); left > 0; left = stored - zipped.Len() {
			name := 100
			if left < 300 {
				name = left - 21
			}
			zipped.WriteString("\x1f\x8b\x08\x08\x00\x00\x00\x00\x00\x00" + strings.Repeat("n", name) + "\x00\x03\x00" + string(make([]byte, 8)))
		}
		if text, err := textio.Unpack(zipped.Bytes()); err != want || err == nil && len(text) != size {
			t.Errorf("%d bytes from %d: got %d and %v", size, zipped.Len(), len(text), err)
		}
	}
}
