package textio_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/textio"
)

func TestLimitOfAWholeText(t *testing.T) {
	if _, err := textio.ReadAll(strings.NewReader(""), 256<<20+1); err != textio.LimitError(256<<20) {
		t.Errorf("got %v", err)
	}
}

func gzipped(data []byte) []byte {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	w.Write(data)
	w.Close()
	return zipped.Bytes()
}

func TestGrowthIsLimitedByTheBudget(t *testing.T) {
	member := gzipped(bytes.Repeat([]byte("a"), 1<<20)) // of about 1 KB
	if text, err := textio.Unpack(bytes.Repeat(member, 8)); err != nil || len(text) != 8<<20 {
		t.Errorf("8 MiB: got %d bytes and %v", len(text), err)
	}
	if text, err := textio.Unpack(bytes.Repeat(member, 90)); !errors.Is(err, budget.ErrExceeded) || text != nil {
		t.Errorf("90 MiB: got %d bytes and %v", len(text), err)
	}
}

// Only a stream that ends early gives a part, since it cannot be told from one that is cut.
func TestFlippedBitGivesNoWrongText(t *testing.T) {
	var want []byte
	for i := range 300 {
		want = fmt.Appendf(want, "%d:function%d\n", i, i*i)
	}
	sound := gzipped(want)
	for at := 2; at < len(sound); at++ {
		data := bytes.Clone(sound)
		data[at] ^= 1 << (at % 8)
		text, err := textio.Unpack(data)
		if !bytes.HasPrefix(want, text) && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("byte %d: wrong text with the error %v", at, err)
		}
	}
}

func TestLines(t *testing.T) {
	for text, want := range map[string]string{
		"":                  "",
		"a\n\nbc":           "0a 2 3bc ",
		"a\r\n\rb\r\r\nc\r": "0a 3 4b 6 8c ",
		"\r\n\n\r":          "0 2 3 ",
	} {
		got := ""
		for offset, line := range textio.Lines([]byte(text)) {
			got += fmt.Sprintf("%d%s ", offset, line)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
