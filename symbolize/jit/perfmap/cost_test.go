package perfmap_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
)

func TestEntriesAfterAHole(t *testing.T) {
	hole := int64(1 << 20)
	if runtime.GOOS == "linux" {
		hole = 64 << 30
	}
	path, followed := follow(t)
	f, err := os.Create(path)
	must(t, err)
	defer f.Close()
	for offset, text := range map[int64]string{0: "10000 10 before\n", hole + 77: "20000 10 after\n", 2 * hole: "30000 10 last\n"} {
		_, err = f.WriteAt([]byte(text), offset)
		must(t, err)
	}
	finished, err := perfmap.Read(f)
	must(t, err)
	for _, file := range []*perfmap.File{followed, finished} {
		must(t, file.Refresh())
		expect(t, file, map[uint64]string{0x10000: "before", 0x20000: "after", 0x30000: "last"})
		if p := file.Problems(); len(p) != 2 || p[1].(*symbolize.DamageError).Offset != uint64(hole+77+15) {
			t.Errorf("got the problems %v", p)
		}
	}
}

func TestZerosInAStream(t *testing.T) {
	text := "10000 10 before" + strings.Repeat("\x00", 512) + "20000 10 after\n"
	for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		file, err := perfmap.Read(r)
		must(t, err)
		expect(t, file, map[uint64]string{0x10000: "before", 0x20000: "after"})
	}
}

func TestBatchGoesOnAfterItsContext(t *testing.T) {
	const count = 200_000
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%x 10 f%d\n", 0x10000+16*i, i)
	}
	path, file := follow(t)
	must(t, os.WriteFile(path, []byte(text.String()), 0o666))
	last := []uint64{0x10000 + 16*(count-1)}
	for cuts := 0; cuts < 100; cuts++ {
		before := file.Memory()
		results, err := symbolize.Batch(costtest.EndsAfter(8), file, last)
		if err == nil {
			if cuts < 2 || results[0].Err != nil || results[0].Frames[0].Function != "f199999" {
				t.Errorf("got %v after %d cuts", results, cuts)
			}
			return
		}
		if err != context.Canceled || file.Memory() < before {
			t.Fatal(err)
		}
	}
	t.Error("the batch never got through")
}

func TestMemoryWithReusedAddresses(t *testing.T) {
	var text strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&text, "%x 10 kept%d\n10000 10 %0300d\n", 1<<20+16*i, i, i)
	}
	costtest.CheckMemory(t, func() *perfmap.File { return read(t, strings.NewReader(text.String())) })
}

func TestMemoryOfAnUnendedLine(t *testing.T) {
	path, file := follow(t)
	must(t, os.WriteFile(path, bytes.Repeat([]byte("x"), 1<<20), 0o666))
	costtest.CheckMemory(t, func() *perfmap.File {
		must(t, file.Refresh())
		return file
	})
}
