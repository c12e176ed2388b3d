package mlpd

import (
	"bytes"
	"fmt"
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
