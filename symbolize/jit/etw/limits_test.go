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
		{100, 0x30, 72 + 16<<20, "claims to hold"},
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

// How long a script is kept depends on how full its generation was.
func TestLimitOfScripts(t *testing.T) {
	const cost = 4096
	const budget = 16 << 20 / cost // in scripts; a generation takes one more
	url := strings.Repeat("u", cost-64)
	for _, c := range []struct {
		earlier, later int
		want           string
	}{{budget, budget + 1, url}, {budget, budget + 2, ""}, {0, 2*budget + 1, url}, {0, 2*budget + 2, ""}} {
		tr := NewTracker()
		for i := range c.earlier + 1 + c.later {
			tr.Apply(Event{Kind: KindSourceLoad, PID: 1, SourceID: u64(1 + i), Name: url})
		}
		tr.Apply(Event{Kind: KindAdd, PID: 1, SourceID: u64(1 + c.earlier), Start: 1, Size: 1, Name: "f"})
		if code, _ := tr.Map(1).Find(1); code.Name != "f" || code.File != c.want {
			t.Errorf("%d scripts before and %d after: got %q in %.10q", c.earlier, c.later, code.Name, code.File)
		}
	}
}
