package jitdump_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/jit/jitdump"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

var le = binary.LittleEndian

func read(t *testing.T, d *dump, opts ...jit.Option) *jitdump.File {
	t.Helper()
	file, err := jitdump.Read(bytes.NewReader(d.data), opts...)
	if err != nil || len(file.Problems()) > 0 || !jitdump.Detect(d.data) {
		t.Fatal(err, file.Problems())
	}
	return file
}

func expect(t *testing.T, r symbolize.Resolver, answers map[uint64]string) {
	t.Helper()
	for addr, want := range answers {
		got := ""
		if frames, err := r.Resolve(nil, addr); err == nil {
			got = fmt.Sprintf("%s|%s:%d:%d", frames[0].Function, frames[0].File, frames[0].Line, frames[0].Column)
		}
		if got != want {
			t.Errorf("%#x: got %q, want %q", addr, got, want)
		}
	}
}

func sample(order binary.ByteOrder) *dump {
	d := newDump(order, amd64, 0)
	d.lines(0x1000, row{0x1000, 3, 9, "a.c"}, row{0x1010, 4, 0, "\xff"}, row{0x1020, 9, 0, "b.h"})
	d.record(4, []uint64{0, 0, 0}).load(0x2000, 5, "other thread").load(0x1000, 0x30, "f").load(0x1008, 0, "empty")
	return d.move(0x1000, 0x5000, 0x30).move(0x9000, 0x2000, 1).record(99, uint8(1)).record(3)
}

func TestLoadsMovesAndLines(t *testing.T) {
	for _, order := range []binary.ByteOrder{le, binary.BigEndian} {
		file := read(t, sample(order), jit.History(10))
		expect(t, file, map[uint64]string{
			0x1000: "", 0x2004: "other thread|:0:0", 0x500f: "f|a.c:3:0", 0x5010: "f|a.c:4:0", 0x502f: "f|b.h:9:0", 0x5030: "",
		})
		expect(t, file.Map().At(39), map[uint64]string{0x1000: ""})
		expect(t, file.Map().At(59), map[uint64]string{0x1000: "f|a.c:3:0", 0x5000: ""})
		resolvertest.Check(t, file, []uint64{0x2000, 0x5011}, []uint64{0, 0x1000})
		resolvertest.CheckNoAllocs(t, file, []uint64{0x5011, 0})
	}
}

func TestAddressExcess(t *testing.T) {
	llvm := newDump(le, amd64, 0)
	llvm.noVMA = true
	for name, c := range map[string]struct {
		d      *dump
		excess uint64
		column int
	}{
		"V8":                          {newDump(le, amd64, v8Pad), 0x40, 7},
		"V8, 32-bit":                  {newDump(le, i386, v8Pad), 0x34, 7},
		"LLVM":                        {llvm, 0x40, 0},
		"exact, with a long prologue": {newDump(le, amd64, 0), 0, 0},
		"exact, as shown before":      {newDump(le, amd64, 0).lines(0x100, row{0x100, 1, 0, "x"}).load(0x100, 1, "x"), 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c.d.lines(0x1000, row{0x1050 + c.excess, 3, 7, "a"}, row{0x10ff + c.excess, 4, 7, "a"}).load(0x1000, 0x100, "f")
			expect(t, read(t, c.d), map[uint64]string{
				0x104f: "f|:0:0", 0x1050: fmt.Sprint("f|a:3:", c.column), 0x10ff: fmt.Sprint("f|a:4:", c.column),
			})
		})
	}
}

// garble overwrites the start of a path as glibc's free does.
func garble(path string) string {
	b := []byte(path)
	copy(b, "fG\x8c\x08\x00\x00\x00\x00\xc5\xd4E\x82v\xe5\xde\x90")
	return string(b)
}

func TestGarbledPaths(t *testing.T) {
	const own = "/srv/my app/lib/main.js"
	d := newDump(le, amd64, v8Pad)
	add := func(start uint64, name string, files ...string) {
		var rows []row
		for i, file := range files {
			rows = append(rows, row{start + 0x40 + uint64(i), uint32(i + 1), 2, file})
		}
		d.lines(start, rows...).load(start, 16, name)
	}
	add(0x1000, "JS:+get x /a.js:1:1", garble("/a.js"), garble("/a.js"))
	add(0x2000, "JS:*m "+own+":1:1", garble(own), "node:path", garble("/in/the/name/of/no/function.js"), "<unknown>", garble(own))
	add(0x3000, "JS:*two\nlines /a /b.js:1:1", garble("/a /b.js"))
	file := read(t, d)
	for start, want := range map[uint64][]string{
		0x1000: {"/a.js", "/a.js"}, 0x2000: {own, "node:path", "", "", own}, 0x3000: {"/a /b.js"},
	} {
		for i, path := range want {
			if frames, err := file.Resolve(nil, start+uint64(i)); err != nil || frames[0].File != path || frames[0].Line != i+1 {
				t.Errorf("%#x+%d: got %+v, %v; want %q", start, i, frames, err, path)
			}
		}
	}
}

func TestLinesOnlyWhereOffsetsAreOfMachineCode(t *testing.T) {
	const path = "/srv/app/lib/main.js"
	for mark, hasLines := range map[string]bool{"^": false, "~": false, "+": true, "+'": true, "o+": true, "*": true, "*'": true, "o*": true} {
		last := uint64(0x1050)
		if !hasLines {
			last = 0x1400 // bytecode can be longer than the interpreter's entry
		}
		d := newDump(le, amd64, v8Pad).lines(0x1000, row{0x1040, 2, 3, garble(path)}, row{last, 5, 3, garble(path)})
		frames, err := read(t, d.load(0x1000, 0x100, "JS:"+mark+"hot "+path+":1:13")).Resolve(nil, 0x1080)
		want := symbolize.Frame{Function: "JS:" + mark + "hot " + path + ":1:13", File: path, StartLine: 1, Entry: 0x1000, Source: jitdump.Source}
		if hasLines {
			want.Line, want.Column = 5, 3
		}
		if err != nil || frames[0] != want {
			t.Errorf("%s: got %+v and %v, want %+v", mark, frames, err, want)
		}
	}
}

func TestBadRecordsAreSkipped(t *testing.T) {
	for cause, spoil := range map[string]func(*dump){
		"move record cannot":    func(d *dump) { d.record(1, uint64(0)) },
		"too short for a name":  func(d *dump) { d.record(0, []uint64{0, 1, 1, 1 << 63, 0}, []byte("f\x00")) },
		"short for its entries": func(d *dump) { d.record(2, uint64(0x2000), uint64(1<<40)) },
		"outside the code":      func(d *dump) { d.lines(0x2000, row{0x9000, 1, 0, "a"}) },
		"over the limit":        func(d *dump) { d.record(2, make([]byte, 16<<20)) },
	} {
		d := newDump(le, amd64, 0).load(0x1000, 1, "before")
		offset := uint64(len(d.data))
		spoil(d)
		file, err := jitdump.Read(bytes.NewReader(d.load(0x2000, 1, "after").data))
		damage, ok := errors.AsType[*symbolize.DamageError](errors.Join(file.Problems()...))
		if err != nil || !ok || damage.Offset != offset || !strings.Contains(damage.Cause, cause) {
			t.Errorf("%s: got %v, %v", cause, err, file.Problems())
		}
		expect(t, file, map[uint64]string{0x1000: "before|:0:0", 0x2000: "after|:0:0"})
	}
}

func TestBadFiles(t *testing.T) {
	good := string(newDump(le, amd64, 0).load(0x1000, 1, "f").data)
	for cause, data := range map[string]string{
		"no jitdump":        "1000 20 f\n",
		"inside its header": good[:39],
		"version 9":         good[:4] + "\x09" + good[5:],
		"claims 8 bytes":    good[:8] + "\x08" + good[9:],
		"rest of the file":  good + strings.Repeat("\x00\x00\x00\x00\x08\x00\x00\x00", 2),
		"run of zeros":      good + strings.Repeat("\x00", 100),
		"into a record":     good[:len(good)-1],
	} {
		file, err := jitdump.Read(strings.NewReader(data))
		if err = errors.Join(append(file.Problems(), err)...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestResumesAtEveryCut(t *testing.T) {
	d, path := sample(le), filepath.Join(t.TempDir(), "jit-77.dump")
	out, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	file := jitdump.Follow(path)
	firstLoadEnds := bytes.Index(d.data, []byte("other thread\x00")) + 13 + 5
	for i := range d.data {
		out.Write(d.data[i : i+1])
		if err := file.Refresh(); err != nil || len(file.Problems()) > 0 || (file.Map().Len() > 0) != (i+1 >= firstLoadEnds) {
			t.Fatalf("after %d bytes: %v, %v, %d functions", i+1, err, file.Problems(), file.Map().Len())
		}
	}
	expect(t, file, map[uint64]string{0x1000: "", 0x5010: "f|a.c:4:0"})
}

func TestCodeBytesAreNotKept(t *testing.T) {
	d := newDump(le, amd64, 0).load(0x1000, 20<<20, "huge")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	file := read(t, d)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 || file.Map().Len() != 1 {
		t.Errorf("allocated %d bytes for %d functions", used, file.Map().Len())
	}
}

// checkChunking checks that it does not matter where reads cut the data.
func checkChunking(t *testing.T, data []byte) {
	outcome := func(r io.Reader) []any {
		file, err := jitdump.Read(r)
		for code := range file.Map().All() {
			for _, offset := range []uint64{0, code.Size / 2, code.Size - 1} {
				if frames, err := file.Resolve(nil, code.Start+offset); err != nil || frames[len(frames)-1].Function != code.Name {
					t.Fatalf("%+v at %d: got %+v and %v", code, offset, frames, err)
				}
			}
		}
		return []any{err, file.Problems(), slices.Collect(file.Map().All())}
	}
	if whole, cut := outcome(bytes.NewReader(data)), outcome(iotest.OneByteReader(bytes.NewReader(data))); !reflect.DeepEqual(whole, cut) {
		t.Fatalf("%q gives %v at once and %v byte by byte", data, whole, cut)
	}
}

func seeds() [][]byte {
	garbled := newDump(le, amd64, v8Pad).lines(0x1000, row{0x1040, 1, 1, garble("/app/lib/src/main.js")}, row{0x1041, 1, 1, garble("/b.js")})
	return [][]byte{sample(le).data, sample(binary.BigEndian).data, garbled.load(0x1000, 8, "JS:*f /app/lib/src/main.js:1:1").data}
}

func TestDamagedAtRandom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		for _, data := range seeds() {
			data[random.IntN(len(data))] ^= 1 << random.IntN(8)
			checkChunking(t, data)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range seeds() {
		f.Add(data)
	}
	f.Fuzz(checkChunking)
}

func BenchmarkRead(b *testing.B) {
	d := newDump(le, amd64, v8Pad)
	for start := uint64(1 << 20); start < 11<<20; start += 1024 {
		var rows []row
		for i := range uint32(20) {
			rows = append(rows, row{start + 0x40 + 32*uint64(i), i + 1, 1, "file:///srv/app/main.mjs"})
		}
		d.lines(start, rows...).load(start, 1000, "JS:*f file:///srv/app/main.mjs:1:1")
	}
	b.SetBytes(int64(len(d.data)))
	for b.Loop() {
		jitdump.Read(bytes.NewReader(d.data))
	}
}

func Example() {
	// This stands for the file that node --perf-prof writes.
	dump := newDump(le, amd64, v8Pad).lines(0x7000, row{0x7040, 4, 9, "/app/work.js"}).load(0x7000, 0x80, "JS:*hot /app/work.js:2:13")

	file, err := jitdump.Read(bytes.NewReader(dump.data))
	if err != nil {
		fmt.Println(err)
		return
	}
	frames, _ := file.Resolve(nil, 0x7010)
	fmt.Println(frames[0].Function, "at line", frames[0].Line)
	// Output: JS:*hot /app/work.js:2:13 at line 4
}
