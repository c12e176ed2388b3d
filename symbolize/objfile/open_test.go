package objfile_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A watchedReader lets a test see or fail each read.
type watchedReader struct {
	data   []byte
	before func(offset int64) error
}

func (w *watchedReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := w.before(offset); err != nil {
		return 0, err
	}
	return bytes.NewReader(w.data).ReadAt(p, offset)
}

func expectOpenError(t *testing.T, path, cause string) {
	t.Helper()
	_, err := objfile.Open(path)
	if failure, ok := errors.AsType[*fs.PathError](err); !ok || failure.Path != path || !strings.Contains(failure.Err.Error(), cause) {
		t.Errorf("got %v, want the path and %q", err, cause)
	}
}

func TestOpenNamesTheCause(t *testing.T) {
	dir, whole := t.TempDir(), fixture.Read(t, "gcc5.elf")
	expectOpenError(t, dir, "directory")
	expectOpenError(t, put(t, dir, "a", nil), "empty")
	expectOpenError(t, put(t, dir, "b", []byte("#!/bin/sh\nexit\n")), "text")
	expectOpenError(t, put(t, dir, "c", []byte{1, 2, 3, 4, 5}), "01 02 03 04")
	for _, size := range []int{2, 5, 40, 64, len(whole) / 2, len(whole) - 1} {
		expectOpenError(t, put(t, dir, "d", whole[:size]), "cut short")
	}
	for _, path := range []string{filepath.Join(dir, "absent"), ""} {
		if _, err := objfile.Open(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q gave %v", path, err)
		}
	}
}

func TestOpenFileLeavesItOpen(t *testing.T) {
	r, err := os.Open(fixture.Path(t, "linked.elf"))
	if err != nil {
		t.Fatal(err)
	}
	f, err := objfile.OpenFile(r)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, f, fixture.Mark(t, "gcc5.elf", "leaf"), inlinedChain...)
	if err := errors.Join(f.Close(), r.Close()); err != nil {
		t.Error(err)
	}
}

func TestDamagedUnitLeavesTheOthers(t *testing.T) {
	const name = "gcc5.elf"
	info := fixture.ELF(t, name).Section(".debug_info")
	// The length, the version and the root entry of the unit of chain.c.
	for _, offset := range []uint64{0, 4, 12} {
		data := fixture.Read(t, name)
		copy(data[info.Offset+offset:], "\xfe\xfe\x7f")
		f := openPath(t, put(t, t.TempDir(), name, data))
		expect(t, f, fixture.Mark(t, name, "leaf"), "outer")
		expect(t, f, fixture.Mark(t, name, "helper"), "helper@helper")
		if damage, ok := errors.AsType[*symbolize.DamageError](errors.Join(f.Info().Problems...)); !ok || damage.Section != ".debug_info" {
			t.Errorf("offset %d: the problems are %v", offset, f.Info().Problems)
		}
	}
}

func TestTruncationWhileOpen(t *testing.T) {
	eachFixture(t, "gcc5.elf zlib.elf", func(t *testing.T, name string) {
		path := put(t, t.TempDir(), name, fixture.Read(t, name))
		cold, warm, leaf := openPath(t, path), openPath(t, path), fixture.Mark(t, name, "leaf")
		expect(t, warm, leaf, inlinedChain...)
		if err := os.Truncate(path, 0); err != nil {
			t.Fatal(err)
		}
		expect(t, warm, leaf, inlinedChain...)
		if _, err := cold.Resolve(nil, leaf); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("got %v", err)
		}
	})
}

func TestFailedReadsAreRetried(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, buildIDPath(t, "gcc5.elf"), fixture.Read(t, "gcc5.debug"))
	put(t, dir, "gcc5.debug", fixture.Read(t, "gcc5.debug"))
	eachFixture(t, "gcc5.elf zlib.elf clang5.elf x86_64.rel stripped.elf linked-no-id.elf", func(t *testing.T, name string) {
		whole := cmp.Or(map[string]string{"stripped.elf": "gcc5.elf", "linked-no-id.elf": "gcc5.elf"}[name], name)
		leaf, flaky := fixture.Mark(t, whole, "leaf"), errors.New("flaky")
		// Each round fails one read further on, until there is none left to fail.
		for failAt, reads := 1, 1; failAt <= reads; failAt++ {
			r := &watchedReader{data: fixture.Read(t, name), before: func(int64) error { return nil }}
			f, err := objfile.OpenReader(r, int64(len(r.data)), objfile.DebugDirs(dir))
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			reads, r.before = 0, func(int64) error {
				if reads++; reads == failAt {
					return flaky
				}
				return nil
			}
			if _, err := f.Resolve(nil, leaf); err != nil && !errors.Is(err, flaky) {
				t.Fatalf("read %d: %v", failAt, err)
			}
			expect(t, f, leaf, inlinedChain...)
		}
	})
}

func TestCloseDuringLookups(t *testing.T) {
	addrs := codeBytes(t, "gcc5.elf")
	for round := range 100 {
		f := open(t, "linked.elf")
		check := func(frames []symbolize.Frame, err error) {
			if err != fs.ErrClosed && (err != nil || frames[0].Source != "dwarf") {
				t.Errorf("got %+v and %v", frames, err)
			}
		}
		var users sync.WaitGroup
		users.Go(func() {
			results, _ := symbolize.Batch(context.Background(), f, addrs)
			for _, r := range results {
				check(r.Frames, r.Err)
			}
		})
		users.Go(func() { f.Info() })
		for _, addr := range addrs[:round%3] {
			check(f.Resolve(nil, addr))
		}
		users.Go(func() { f.Close() })
		for _, addr := range addrs {
			check(f.Resolve(nil, addr))
		}
		users.Wait()
		if _, err := f.Resolve(nil, addrs[0]); err != fs.ErrClosed {
			t.Fatalf("after Close: %v", err)
		}
	}
}

// useEverything asks a file all that can be asked.
func useEverything(t *testing.T, data []byte) {
	f, err := objfile.OpenBytes(data, objfile.DebugDirs(), objfile.Root(fixture.Path(t, "src")))
	if err != nil {
		return
	}
	defer f.Close()
	var addrs []uint64
	for _, name := range []string{".text", ".plt", ".bss"} {
		start, _ := f.SectionAddr(name)
		for i := range uint64(100) {
			addrs = append(addrs, start+3*i)
		}
	}
	results, _ := symbolize.Batch(context.Background(), f, addrs)
	for i, addr := range addrs {
		frames, err := f.Resolve(nil, addr)
		if (err == nil) == (len(frames) == 0) || (results[i].Err == nil) == (len(results[i].Frames) == 0) {
			t.Fatalf("at %#x: %+v and %v, in a batch %+v", addr, frames, err, results[i])
		}
		f.ByAddr(addr)
		f.AddrOfOffset(addr)
	}
	var end uint64
	for r := range symbolize.Ranges(f, 0, math.MaxUint64) {
		if r.Start < end || r.End <= r.Start {
			t.Fatalf("%#x to %#x follows %#x", r.Start, r.End, end)
		}
		end = r.End
	}
	f.ByName("outer")
	f.Info()
}

func TestRandomDamage(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, name := range fixture.Glob(t, "*.elf", "*.rel", "*.debug") {
		whole := fixture.Read(t, name)
		for range 20 {
			data := bytes.Clone(whole)
			for hits := 1 << rng.IntN(6); hits > 0; {
				if at := rng.IntN(len(data)); data[at] != 0 || rng.IntN(8) == 0 { // much is padding
					data[at], hits = byte(rng.Uint32()>>rng.IntN(32)), hits-1
				}
			}
			useEverything(t, data)
		}
	}
}

func FuzzOpen(f *testing.F) {
	for _, name := range fixture.Glob(f, "clang5.elf", "powerpc64.elf", "z*.elf", "riscv64.rel", "i386.rel", "stubs-lld-ibt.elf", "stubs-arm64.elf", "*-mini.elf", "*-bare.elf", "dwz-*.elf", "clang5.debug") {
		f.Add(fixture.Read(f, name))
	}
	f.Fuzz(useEverything)
}
