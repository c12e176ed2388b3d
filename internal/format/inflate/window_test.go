package inflate

import (
	"io"
	"runtime"
	"strings"
	"testing"
)

func TestZstdWindowFollowsTheSection(t *testing.T) {
	// The descriptor is 8 times the exponent over 1 KiB (RFC 8878): this asks for 2 GiB.
	const frame = "\x28\xb5\x2f\xfd\x00\xa8" + "\x09\x00\x00x"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := io.ReadAll(open(t, Zstd, strings.NewReader(frame), len(frame), 1))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; string(got) != "x" || used > 2<<20 {
		t.Errorf("got %q and %v, with %d bytes allocated", got, err, used)
	}
}

func TestZstdWindowIsCounted(t *testing.T) {
	const window = 8 << 20
	frame := "\x28\xb5\x2f\xfd\x00\x68" + strings.Repeat("\x02\x00\x10x", 100) // runs of 128 KiB
	g := new(Group)
	r := openIn(t, g, ".debug_info", Zstd, strings.NewReader(frame), len(frame), 100<<17)
	if _, err := r.ReadAt(make([]byte, 1), 0); err != nil || g.Memory.Bytes() < window {
		t.Errorf("got %v, and %d bytes counted", err, g.Memory.Bytes())
	}
}
