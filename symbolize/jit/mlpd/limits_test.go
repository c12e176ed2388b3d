package mlpd

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestLimitOfAName(t *testing.T) {
	name := strings.Repeat("n", 16<<10)
	for _, given := range []string{name, name + "x"} {
		checkSummary(t, mustRead(t, current.file(current.buffer(1).class(0, 0x500, given).alloc(1, 0x500, 8))), "{"+name+" 1 8} []")
	}
}

func TestLimitsOfLengths(t *testing.T) {
	for past := range uint32(2) {
		header, b := current.file(), current.buffer(1).alloc(1, 0x500, 8).bytes()
		le.PutUint32(b[4:], 64<<20+past)
		p, _ := Read(bytes.NewReader(slices.Concat(header, b)))
		if got := fmt.Sprint(p.Problems()); strings.Contains(got, "limit of 64 MiB") != (past == 1) {
			t.Errorf("a buffer of 64 MiB and %d: got %s", past, got)
		}
		le.PutUint32(header[38:], 16<<10+past)
		if _, err := Read(bytes.NewReader(header)); strings.Contains(fmt.Sprint(err), "limit of 16384") != (past == 1) {
			t.Errorf("a text of 16 KiB and %d: got %v", past, err)
		}
	}
}

func TestLimitOfAStackFromCalls(t *testing.T) {
	const enter = 0x23
	b := current.buffer(1).method(0, 1, 0, 0, "Outer").method(0, 2, 0, 0, "F").class(0, 0x500, "T").event(enter, 1, methodID(1))
	for range 128 {
		b.event(enter, 2, methodID(2))
	}
	checkSummary(t, mustRead(t, current.file(b.alloc(3, 0x500, 8))), "{T 1 8} "+fmt.Sprint(slices.Repeat([]string{"F"}, 128)))
}

func TestLimitOfInflating(t *testing.T) {
	least := bytes.Repeat(zipped(make([]byte, 1<<20)), 16) // about a thousandth of what it holds
	for past := range 2 {
		n, err := io.Copy(io.Discard, newInflater(least, bytes.NewReader(zipped(make([]byte, past)))))
		if n < 16<<20 || (err != nil) != (past == 1) {
			t.Errorf("16 MiB and %d: got %d bytes and %v", past, n, err)
		}

		// As if 1 MiB had been read already, and had given all but the last byte.
		stored := zipped([]byte{0})
		z := newInflater(nil, bytes.NewReader(stored))
		z.consumed, z.inflated = uint64(1<<20-len(stored)), uint64(256<<20-1+past)
		z.delivered = z.inflated
		if _, err = io.Copy(io.Discard, z); past == 1 {
			checkDamage(t, err, "limit of 256 times")
		} else if err != nil {
			t.Errorf("256 times the size: got %v", err)
		}
	}
}
