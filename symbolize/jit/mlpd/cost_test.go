package mlpd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize"
)

func TestSmallFileStaysInItsBudget(t *testing.T) {
	const enter = 0x23
	deep := current.buffer(1)
	for range 128 {
		deep.event(enter, 0, methodID(2))
	}
	same, shots := current.buffer(1), current.buffer(1)
	for i := range uint64(1000) {
		same.alloc(0, 0x500, 8)
		shots.event(enter, 0, methodID(3)).alloc(0, 0x500+8*i, 8)
	}
	for name, data := range map[string][]byte{
		"work":   slices.Concat(current.file(deep), bytes.Repeat(same.bytes(), 1000)),
		"zeros":  slices.Concat(current.file(), make([]byte, 64<<20)),
		"stacks": slices.Concat(current.file(deep), bytes.Repeat(shots.bytes(), 500)),
	} {
		var err error
		packed := zipped(data)
		used := costtest.Allocated(func() { _, err = Read(bytes.NewReader(packed)) })
		if !errors.Is(err, symbolize.ErrBudget) || used > 256<<20 {
			t.Errorf("%s: %d bytes took %d, and gave %v", name, len(packed), used, err)
		}
	}
}

func TestNewerFormatIsNoDamage(t *testing.T) {
	file := current.file()
	file[6] = 18
	if _, err := Read(bytes.NewReader(file)); !errors.Is(err, errors.ErrUnsupported) || errors.As(err, new(*symbolize.DamageError)) {
		t.Errorf("got %v", err)
	}
}

// As a cut HTTP response does, the reader tells of its failure only once.
func TestFailedReadIsNoEndOfFile(t *testing.T) {
	file := current.file(current.buffer(1).class(0, 0x500, "T").alloc(1, 0x500, 8))
	for _, data := range [][]byte{file, zipped(file)} {
		for _, failure := range []error{io.ErrUnexpectedEOF, fmt.Errorf("connection: %w", io.EOF)} {
			for cut := range len(data) {
				done := false
				_, err := Read(readerFunc(func(p []byte) (int, error) {
					if done {
						return 0, io.EOF
					}
					done = true
					return copy(p, data[:cut]), failure
				}))
				if err != failure {
					t.Fatalf("after %d bytes: got %v, want %v", cut, err, failure)
				}
			}
		}
	}
}

func TestMemory(t *testing.T) {
	names, stacks := current.buffer(1), current.buffer(1)
	for i := range uint64(20_000) {
		names.method(i, 1+i, 0x1000+16*i, 16, fmt.Sprintf("%060d", i))
		stacks.alloc(i, 0x500, 8, slices.Repeat([]uint64{1 + i}, 30)...)
	}
	for _, b := range []*buffer{names, stacks} {
		data := current.file(b)
		costtest.CheckMemory(t, func() *Profile { return mustRead(t, data) })
	}
}
