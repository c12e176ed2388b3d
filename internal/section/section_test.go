package section

import (
	"bytes"
	"errors"
	"io"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

// A disk counts its reads, and fails them with err if that is set.
type disk struct {
	data  []byte
	err   error
	reads int
}

func (d *disk) ReadAt(p []byte, offset int64) (int, error) {
	if d.reads++; d.err != nil {
		clear(p)
		return 0, d.err
	}
	return bytes.NewReader(d.data).ReadAt(p, offset)
}

func claiming(r io.ReaderAt, size int64) *Section {
	return New(".test", io.NewSectionReader(r, 0, size))
}

func of(data []byte) *Section { return claiming(bytes.NewReader(data), int64(len(data))) }

func isDamage(err error, cause string) bool {
	damage, ok := errors.AsType[*symbolize.DamageError](err)
	return ok && strings.Contains(damage.Cause, cause)
}

func allocated(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestSlice(t *testing.T) {
	s := of([]byte("abcdef"))
	part, err := s.Slice(2, 3)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := part.All(); string(got) != "cde" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, r := range [][2]uint64{{2, 5}, {7, 0}, {1, math.MaxUint64}, {math.MaxUint64, 2}} {
		if _, err := s.Slice(r[0], r[1]); !isDamage(err, "run past its end") {
			t.Errorf("Slice%d: %v", r, err)
		}
	}
	if got, err := New(".absent", nil).All(); len(got) > 0 || err != nil {
		t.Errorf("an absent section gives %q, %v", got, err)
	}
}

func TestFailuresAreNotDamage(t *testing.T) {
	d := &disk{err: errors.New("offline")}
	if _, err := claiming(d, 9).All(); !errors.Is(err, d.err) || isDamage(err, "") {
		t.Errorf("got %v, want the disk's error", err)
	}
	d.err = &symbolize.DamageError{Cause: "bad compression"}
	if _, err := claiming(d, 9).All(); !isDamage(err, "bad compression") {
		t.Errorf("got %v, want the reader's damage", err)
	}
}

func TestSizeIsOnlyAClaim(t *testing.T) {
	for size, cause := range map[int64]string{5: "cut short", MaxRead: "cut short", MaxRead + 1: "exceed the limit"} {
		var err error
		if n := allocated(func() { _, err = claiming(strings.NewReader("abcd"), size).All() }); n > 1<<20 || !isDamage(err, cause) {
			t.Errorf("a claim of %d bytes took %d and gave %v, want %q", size, n, err, cause)
		}
	}
}
