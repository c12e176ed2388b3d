package jitdump_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/jit/jitdump"
)

func TestRecordsAfterAHole(t *testing.T) {
	hole := int64(32 << 20)
	if runtime.GOOS == "linux" {
		hole = 64 << 30
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		d := newDump(order, amd64, 0).load(0x1000, 16, "before")
		first := d.data
		d.data = nil
		d.load(0x2000, 256-56-6, "after").load(0x3000, 16, "last") // the low byte of one size is 0
		for name, cut := range map[string][]byte{
			"between records": nil,
			"in a line table": d.pack([]uint32{2, 16 << 20}, []uint64{0, 0x2000, 1 << 19}),
			"in code":         d.pack([]uint32{0, 58 + 1<<20}, []uint64{0, 0, 1 << 30, 1 << 30, 1 << 20, 0}, []byte("f\x00")),
		} {
			f, err := os.Create(filepath.Join(t.TempDir(), "jit-77.dump"))
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			f.Write(slices.Concat(first, cut))
			f.WriteAt(d.data, hole+int64(len(cut)))
			file := jitdump.Follow(f.Name())
			expect(t, file, map[uint64]string{0x1000: "before|:0:0", 0x2000: "after|:0:0", 0x3000: "last|:0:0"})
			if p := file.Problems(); len(p) != 1 || !strings.Contains(p[0].Error(), "a hole") {
				t.Errorf("%s: got the problems %v", name, p)
			}
		}
		checkChunking(t, slices.Concat(first, make([]byte, 1000), d.data))
	}
}

func TestNewerVersionIsNoDamage(t *testing.T) {
	d := newDump(le, amd64, 0)
	d.data[4] = 3
	_, err := jitdump.Read(bytes.NewReader(d.data))
	if !errors.Is(err, errors.ErrUnsupported) || errors.As(err, new(*symbolize.DamageError)) {
		t.Errorf("got %v", err)
	}
}

func TestMemory(t *testing.T) {
	for name, add := range map[string]func(d *dump, start uint64, path string){
		"waiting tables": func(d *dump, start uint64, path string) { d.lines(start, row{start, 1, 0, path}) },
		"paths":          func(d *dump, start uint64, path string) { d.lines(start, row{start, 1, 0, path}).load(start, 1, "f") },
		"history":        func(d *dump, _ uint64, path string) { d.load(0x1000, 1, path) },
	} {
		t.Run(name, func(t *testing.T) {
			d, path := newDump(le, amd64, 0), filepath.Join(t.TempDir(), "jit-77.dump")
			for i := range uint64(1000) {
				add(d, 0x1000*(1+i), fmt.Sprintf("%04000d", i))
			}
			os.WriteFile(path, d.data, 0o666)
			costtest.CheckMemory(t, func() *jitdump.File {
				file := jitdump.Follow(path, jit.History(1000))
				file.Refresh()
				return file
			})
		})
	}
}

func TestPathsOfDeadCodeAreForgotten(t *testing.T) {
	d := newDump(le, amd64, 0)
	for i := range 2000 {
		d.lines(0x1000, row{0x1000, 1, 0, fmt.Sprintf("%04000d", i)}).load(0x1000, 1, "f")
	}
	path := filepath.Join(t.TempDir(), "jit-77.dump")
	os.WriteFile(path, d.data, 0o666)
	if file := jitdump.Follow(path); file.Refresh() != nil || file.Memory() > 2<<20 {
		t.Errorf("one function takes %d bytes", file.Memory())
	}
}
