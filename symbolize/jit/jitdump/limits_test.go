package jitdump_test

import (
	"bytes"
	"testing"

	"github.com/symkit/symkit/symbolize/jit/jitdump"
)

func TestLimitOfWaitingLineTables(t *testing.T) {
	for tables, want := range map[uint64]string{256: "f|a:7:0", 257: "f|:0:0"} {
		d := newDump(le, amd64, 0)
		for i := range tables {
			start := 0x1000 * (1 + i)
			d.lines(start, row{start, 7, 0, "a"})
		}
		file, err := jitdump.Read(bytes.NewReader(d.load(0x1000, 1, "f").data))
		if err != nil {
			t.Fatal(err)
		}
		expect(t, file, map[uint64]string{0x1000: want})
	}
}
