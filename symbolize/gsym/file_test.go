package gsym_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
)

// This file is never made again. The values are those of nm and llvm-symbolizer
// for the program that it was made from.
func TestReleasedFileStaysReadable(t *testing.T) {
	f, err := gsym.Open(fixture.Path(t, "released-1.gsym"))
	if err != nil {
		t.Fatal(err)
	}
	if id := hex.EncodeToString(f.BuildID()); id != "989adb955e04ac39dd4b55e9cf9c1b4a540285f3" {
		t.Errorf("the build ID is %s", id)
	}
	want := program{
		span(0x1003, 0x1004, symbolize.Frame{Function: "guarded", File: "/src/chain.c", Line: 24, Entry: 0x1030}),
		span(0x102a, 0x102b,
			symbolize.Frame{Function: "leaf", File: "/src/chain.h", Line: 11, Entry: 0x1020},
			symbolize.Frame{Function: "middle", File: "/src/chain.c", Line: 7, Entry: 0x1020},
			symbolize.Frame{Function: "outer", File: "/src/chain.c", Line: 12, Entry: 0x1020}),
	}
	for _, addr := range []uint64{0xfff, 0x1003, 0x102a, 0x108b} {
		sameAt(t, f, want, addr)
	}
	covered := map[string]uint64{}
	for r := range symbolize.Ranges(f, 0, 1<<64-1) {
		if r.Err != nil {
			t.Fatal(r.Err)
		}
		covered[r.Frames[len(r.Frames)-1].Function] += r.End - r.Start
	}
	for name, size := range map[string]uint64{"fail": 3, "outer": 14, "guarded": 11 + 5, "parent": 6, "_start": 44, "helper": 11} {
		if covered[name] != size {
			t.Errorf("%s has %d bytes, want %d", name, covered[name], size)
		}
	}
	if err := errors.Join(f.Close(), f.Close()); err != nil {
		t.Error(err)
	}
	if _, err := f.Resolve(nil, 0x102a); err != fs.ErrClosed {
		t.Errorf("after Close got error %v", err)
	}
}

func TestFilesThatLLVMWrote(t *testing.T) {
	for _, name := range []string{"gcc5", "clang5", "powerpc"} {
		f := open(t, fixture.Read(t, "llvm-"+name+".gsym"))
		frames, err := f.Resolve(nil, fixture.Mark(t, name+".elf", "leaf"))
		if err != nil || len(frames) != 3 {
			t.Fatalf("%s: got %+v and error %v", name, frames, err)
		}
		for i, want := range [][2]string{{"leaf", "leaf"}, {"middle", "middle-calls"}, {"outer", "outer-calls"}} {
			file, line := fixture.Line(t, want[1])
			got := frames[i]
			if got.Function != want[0] || path.Base(got.File) != file || got.Line != line || got.Entry != fixture.Symbol(t, name+".elf", "outer").Value {
				t.Errorf("%s: got %+v, want %s at %s:%d", name, got, want[0], file, line)
			}
		}
	}
}

func TestBadHeaders(t *testing.T) {
	good := fixture.Read(t, "released-1.gsym")
	set := func(at int, value ...byte) []byte { return slices.Concat(good[:at], value, good[at+len(value):]) }
	for _, c := range []struct {
		data []byte
		is   error // or else damage
		text string
	}{
		{nil, gsym.ErrFormat, "not a GSYM"},
		{fixture.Read(t, "gcc5.elf"), gsym.ErrFormat, "not a GSYM"},
		{set(4, 2), gsym.ErrVersion, "version 2: only version 1"},
		{good[:47], nil, "cut short"},
		{good[:200], nil, "cut short"},
		{set(6, 3), nil, "3 bytes"},
		{set(7, 21), nil, "limit of 20"},
		{set(16, 255, 255, 255, 255), nil, "4294967295 functions"},
	} {
		_, err := gsym.OpenBytes(c.data)
		_, damaged := errors.AsType[*symbolize.DamageError](err)
		if err == nil || !strings.Contains(err.Error(), c.text) || damaged != (c.is == nil) || c.is != nil && !errors.Is(err, c.is) {
			t.Errorf("got error %v, want %q", err, c.text)
		}
	}
}

func TestCutFileAnswersUpToTheCut(t *testing.T) {
	data := fixture.Read(t, "released-1.gsym")
	f := open(t, data[:len(data)-10])
	sameAt(t, f, open(t, data), 0x102a)
	if _, err := f.Resolve(nil, 0x1089); !strings.Contains(err.Error(), "past the end") {
		t.Errorf("got error %v", err)
	}
}

// withRecord returns a file of count functions, 16 bytes apart, that share one
// record with the given part.
func withRecord(count int, kind uint32, part []byte) []byte {
	u32 := binary.LittleEndian.AppendUint32
	stringsAt := uint32(48 + 8*count + 4)
	out := append([]byte("MYSG\x01\x00\x04\x00"), make([]byte, 8)...)
	out = append(u32(u32(u32(out, uint32(count)), stringsAt), 4), make([]byte, 20)...)
	for i := range count {
		out = u32(out, uint32(16*i))
	}
	for range count {
		out = u32(out, stringsAt+4)
	}
	out = append(u32(out, 0), "\x00f\x00\x00"...)
	out = append(u32(u32(u32(u32(out, 16), 1), kind), uint32(len(part))), part...)
	return u32(u32(out, 0), 0)
}

func TestLimitOfNesting(t *testing.T) {
	const level = "\x01\x00\x10\x01\x01\x00\x00\x00\x00\x00" // one range, with inner calls
	for calls, ok := range map[int]bool{1024: true, 1025: false} {
		tree := strings.Repeat(level, 1+calls) + strings.Repeat("\x00", 1+calls)
		frames, err := open(t, withRecord(1, 2, []byte(tree))).Resolve(nil, 0)
		if ok && len(frames) != 1+calls || !ok && (err == nil || !strings.Contains(err.Error(), "limit of 1024")) {
			t.Errorf("%d calls: got %d frames and error %v", calls, len(frames), err)
		}
	}
}

func TestLimitOfSharedRecords(t *testing.T) {
	data := withRecord(4000, 99, make([]byte, 1<<20)) // a kind that is skipped
	f := open(t, data)
	var err error
	answered := 0
	for ; answered < 4000 && err == nil; answered++ {
		_, err = f.Resolve(nil, uint64(16*answered))
	}
	if answered < 50 || answered > 500 || !errors.Is(err, symbolize.ErrBudget) {
		t.Errorf("after %d lookups got error %v", answered, err)
	}
}

func TestWarmLookupAllocatesNothing(t *testing.T) {
	f := open(t, fixture.Read(t, "released-1.gsym"))
	frames, _ := f.Resolve(nil, 0x102a)
	if n := testing.AllocsPerRun(100, func() {
		frames, _ = f.Resolve(frames[:0], 0x102a)
		f.Resolve(frames, 0x5000)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// use asks a file that may be damaged for all it has, and indexes it again.
func use(t *testing.T, data []byte) {
	f, err := gsym.OpenBytes(data)
	if err != nil {
		return
	}
	var next uint64
	for r := range f.ResolveRanges(0, math.MaxUint64) {
		if r.Start < next || r.Start >= r.End {
			t.Fatalf("the range %#x to %#x follows %#x", r.Start, r.End, next)
		}
		next = r.End
		for _, addr := range []uint64{r.Start, r.End - 1} {
			if frames, err := f.Resolve(nil, addr); !slices.Equal(frames, r.Frames) || (err == nil) != (r.Err == nil) {
				t.Fatalf("at %#x: got %+v and error %v, but the listing has %+v", addr, frames, err, r)
			}
		}
	}
	open(t, write(t, f))
}

func TestRandomDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for _, name := range fixture.Glob(t, "*.gsym") {
		good := fixture.Read(t, name)
		for range 500 {
			data := bytes.Clone(good)
			for range 1 + random.IntN(4) {
				data[random.IntN(len(data))] = byte(random.Uint32())
			}
			use(t, data)
		}
	}
}

func FuzzOpen(f *testing.F) {
	for _, name := range fixture.Glob(f, "*.gsym") {
		f.Add(fixture.Read(f, name))
	}
	f.Fuzz(use)
}
