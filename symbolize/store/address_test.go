package store_test

import (
	"context"
	"encoding/hex"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

func TestOffsetsAreConvertedByTheHandlesOwnFile(t *testing.T) {
	p := newProgram(t, "gcc5.elf") // whose offsets are its addresses
	data, moved := fixture.Patched(t, "gcc5.elf")
	path := filepath.Join(t.TempDir(), "patched")
	must(t, os.WriteFile(path, data, 0o666))
	s := newStore(t)
	original := open(t, s, p.path)
	for m, offset := range map[*store.Module]uint64{
		original:         p.leaf,
		open(t, s, path): p.leaf + moved,
		s.Module(p.key, func() (*objfile.File, error) { return objfile.Open(path) }): p.leaf + moved,
		s.Module(p.key, vanished): p.leaf,
	} {
		if addr, err := m.AddrOfOffset(offset); addr != p.leaf || err != nil {
			t.Errorf("offset %#x gave %#x and %v, want %#x", offset, addr, err, p.leaf)
		}
	}
}

// powerpc.elf is linked at a fixed address, so its three kinds of address differ.
func TestIndexAloneTakesEachKindOfAddress(t *testing.T) {
	const name = "powerpc.elf"
	dir, key := t.TempDir(), store.IdentityKey(debugfind.Identity{Key: "release 7"})
	elf, outer := fixture.ELF(t, name), fixture.Symbol(t, name, "outer").Value
	base, text := elf.Progs[1].Vaddr, elf.Section(".text")
	source := func(context.Context) (*objfile.File, error) { return objfile.Open(fixture.Path(t, name)) }
	_, err := cacheIn(t, dir).IndexOf(store.Build{Key: key, Open: source}).Resolve(nil, outer)
	must(t, err)

	s := cacheIn(t, dir)
	for _, r := range []interface {
		AddrOfOffset(uint64) (uint64, error)
		Relative() symbolize.Resolver
	}{s.IndexOf(store.Build{Key: key}), s.ModuleOf(store.Build{Key: key})} {
		if addr, err := r.AddrOfOffset(outer - text.Addr + text.Offset); addr != outer || err != nil {
			t.Errorf("got %#x and %v, want %#x", addr, err, outer)
		}
		results, err := symbolize.Batch(t.Context(), r.Relative(), []uint64{outer - base})
		must(t, err)
		frames, err := r.Relative().Resolve(nil, outer-base)
		if base == 0 || err != nil || frames[len(frames)-1].Entry != outer-base || !slices.Equal(frames, results[0].Frames) {
			t.Errorf("got %v, %v and %v from base %#x", frames, results, err, base)
		}
	}
}

func TestStoredLayouts(t *testing.T) {
	id, _ := hex.DecodeString("989adb955e04ac39dd4b55e9cf9c1b4a540285f3")
	for folder, want := range map[string]error{"cache": objfile.ErrNoLayout, "cache-layout": nil} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(fixture.Path(t, folder))))
		x := cacheIn(t, dir).Index(id, nil)
		addr, err := x.AddrOfOffset(0x2f30) // where readelf has the fourth segment
		if err != want || err == nil && addr != 0x3f30 {
			t.Errorf("%s: got %#x and %v", folder, addr, err)
		}
		if frames, err := x.Relative().Resolve(nil, 0x102a); err != want || err == nil && frames[0].Line != 11 {
			t.Errorf("%s: got %v and %v", folder, frames, err)
		}
	}
}

func TestKeyChoosesTheSlice(t *testing.T) {
	path := fixture.Path(t, "macho/universal.dwarf")
	ids, err := objfile.Identify(path)
	must(t, err)
	for _, id := range ids {
		m := newStore(t).Module(store.IdentityKey(debugfind.Identity{BreakpadID: id.DebugID()}), func() (*objfile.File, error) {
			return objfile.Open(path, objfile.Arch("arm64"))
		})
		must(t, m.Use(func(f *objfile.File) error {
			if got := f.Info().Arch; got != id.Arch {
				t.Errorf("got %s, want %s", got, id.Arch)
			}
			return nil
		}))
	}
}

func TestGSYMAndWasmOpenInTheStore(t *testing.T) {
	s := newStore(t)
	newProgram(t, "gcc5.elf").expect(t, open(t, s, fixture.Path(t, "llvm-gcc5.gsym")))
	files := map[string]bool{}
	for r := range symbolize.Ranges(open(t, s, fixture.Path(t, "wasm/dwarf4.wasm")), 0, math.MaxUint64) {
		must(t, r.Err)
		files[r.Frames[0].File] = true
	}
	if !files["/src/trap.cpp"] {
		t.Errorf("got the files %v", files)
	}
}
