package etw

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestLimitsOfABuffer(t *testing.T) {
	for _, c := range []struct {
		stored, field int
		limit         u32
		cause         string
	}{
		{100, 0, 16 << 20, "limit of 16777216"},
		{100, 0x30, 72 + 128<<10, "claims to hold"},
		{1000, 0x30, 72 + 256*1000, "claims to hold"},
	} {
		for past := range u32(2) {
			buffer, tr := patch(withHeader(make([]byte, c.stored), 100, 0x60), c.field, c.limit+past), NewTracker()
			err := tr.ReadETL(bytes.NewReader(compressed.file(buffer)))
			if got := fmt.Sprint(err, tr.Problems()); strings.Contains(got, c.cause) != (past == 1) {
				t.Errorf("%d and %d: got %s", c.limit, past, got)
			}
		}
	}
}
