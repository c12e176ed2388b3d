package inflate

import (
	"io"
	"strings"
	"testing"
)

func TestLimitOfAZstdWindow(t *testing.T) {
	// The descriptor is 8 times the exponent over 1 KiB, plus eighths (RFC 8878).
	for descriptor, ok := range map[string]bool{"\x88": true, "\x89": false} {
		frame := "\x28\xb5\x2f\xfd\x00" + descriptor + "\x09\x00\x00" + "x"
		r, err := New("s", Zstd, io.NewSectionReader(strings.NewReader(frame), 0, int64(len(frame))), 1, nil)
		got := make([]byte, 1)
		if err == nil {
			_, err = r.ReadAt(got, 0)
		}
		if (string(got) == "x") != ok || !ok && !strings.Contains(err.Error(), "window size") {
			t.Errorf("descriptor %x: got %q and %v", descriptor, got, err)
		}
	}
}
