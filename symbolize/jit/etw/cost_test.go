package etw

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/iotest"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

func TestSmallFileStaysInItsBudget(t *testing.T) {
	record := eventBytes(nodeLoad(1, 0x1000, "f"))
	// One match repeats the record.
	const repeats = 100_000
	var stored []byte
	for rest := record; rest != nil; {
		if len(rest) >= 32 {
			stored, rest = append(append(stored, 0, 0, 0, 0), rest[:32]...), rest[32:]
			continue
		}
		match := u16(len(record)-1)<<3 | 7
		stored = append(stored, pack(0, u32(1)<<(31-len(rest)), rest, match, byte(15), byte(255), u16(0), u32(repeats*len(record)))...)
		rest = nil
	}
	buffer := withHeader(stored, u32(72+repeats*len(record)), 0x60)
	file, tr := compressed.file(bytes.Repeat(buffer, 90_000/len(buffer))), NewTracker()
	used := costtest.Allocated(func() { tr.ReadETL(bytes.NewReader(file)) })
	wantName(t, tr.Map(7), 0x1000, "f")
	if err := errors.Join(tr.Problems()...); !errors.Is(err, symbolize.ErrBudget) || used > 256<<20 {
		t.Errorf("%d bytes took %d, and gave %.200v", len(file), used, err)
	}
}

func TestFailedReadIsNoDamage(t *testing.T) {
	file := fixed.file(fixed.buffer(eventBytes(nodeLoad(1, 0x1000, "f"))))
	for _, failure := range []error{io.ErrUnexpectedEOF, fmt.Errorf("connection: %w", io.EOF)} {
		for _, cut := range []int{10, testBufferSize, len(file) - 1} {
			tr := NewTracker()
			if err := tr.ReadETL(io.MultiReader(bytes.NewReader(file[:cut]), iotest.ErrReader(failure))); err != failure || len(tr.Problems()) > 0 {
				t.Errorf("after %d bytes: got %v and %v", cut, err, tr.Problems())
			}
		}
	}
}

func TestMemoryOfAMap(t *testing.T) {
	costtest.CheckMemory(t, func() *jit.Map {
		tr := NewTracker()
		for i := range u64(20_000) {
			tr.ApplyRecord(nodeLoad(i, 0x1000*(1+i), fmt.Sprintf("%060d", i)))
		}
		return tr.Map(7)
	})
}
