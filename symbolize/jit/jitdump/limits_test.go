package jitdump_test

import (
	"bytes"
	"io"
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

func TestLimitOfBytesInWaitingLineTables(t *testing.T) {
	const largest, fields = 16 << 20, 32 // of a record, and what comes before its entries
	zeros := make([]byte, largest-fields)
	// Two of the largest leave room for 64 bytes of entries.
	for size, want := range map[int]string{64: "f|a:7:0", 65: "f|:0:0"} {
		d := newDump(le, amd64, 0)
		entry := d.pack(uint64(0x1000), []uint32{7, 0}, []byte("a\x00"))
		parts := []io.Reader{bytes.NewReader(d.record(2, []uint64{0x1000, 1}, entry, make([]byte, size-len(entry))).data)}
		for _, start := range []uint64{0x2000, 0x3000} {
			parts = append(parts, bytes.NewReader(d.pack([]uint32{2, largest}, []uint64{d.time, start, 1})), bytes.NewReader(zeros))
		}
		d.data = nil
		file, err := jitdump.Read(io.MultiReader(append(parts, bytes.NewReader(d.load(0x1000, 1, "f").data))...))
		if err != nil {
			t.Fatal(err)
		}
		expect(t, file, map[uint64]string{0x1000: want})
	}
}
