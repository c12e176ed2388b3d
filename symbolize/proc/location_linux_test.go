package proc_test

import (
	"context"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/store"
)

// patchedProcess returns a live process that has mapped a patched copy of gcc5.elf.
func patchedProcess(t *testing.T) *fake {
	f := newFake(t)
	data, moved := fixture.Patched(t, "gcc5.elf")
	put(t, f.root, "patched", data)
	mappings := load(t, "gcc5.elf", "/patched", bias)
	mappings[1].Offset += moved
	f.add(mappings...)
	return f
}

func TestPatchedCopySharesAStore(t *testing.T) {
	shared := store.New()
	defer shared.Close()
	expectLeafAt(t, record(t, load(t, "gcc5.elf", fixture.Path(t, "gcc5.elf"), bias), proc.Store(shared)), leafAddr(t))
	patched := patchedProcess(t).open(proc.Store(shared))
	expectLeafAt(t, patched, leafAddr(t))

	// Only the original is at hand where the location is resolved.
	frames, err := proc.NewOffline(proc.Store(shared)).Resolve(nil, must(patched.Normalize(leafAddr(t))))
	expectLeaf(t, frames, err)
	for _, m := range patched.Mappings() {
		if m.Path == "/patched" && m.ImageStart != bias {
			t.Errorf("got %+v, want the image at %#x", m, uint64(bias))
		}
	}
}

func TestIndexAloneServesEachKindOfLocation(t *testing.T) {
	id, leaf := buildID(t, fixture.ELF(t, "gcc5.elf")), fixture.Mark(t, "gcc5.elf", "leaf")
	cache := store.Cache(t.TempDir(), 1<<30)
	indexer, server := store.New(cache), store.New(cache)
	defer server.Close()
	must(indexer.IndexOf(store.Build{Key: store.BuildIDKey(must(hex.DecodeString(id))), Open: func(context.Context) (*objfile.File, error) { return objfile.Open(fixture.Path(t, "gcc5.elf")) }}).Resolve(nil, leaf))
	indexer.Close()

	offline := proc.NewOffline(proc.Store(server), proc.DebugDirs())
	locations := []proc.Location{
		{BuildID: id, Offset: leaf}, {BuildID: id, Addr: leaf}, {BuildID: id, Relative: leaf},
		{BuildID: id, Offset: leaf, Addr: leaf + 9, Relative: leaf + 9}, // the offset alone was moved back
	}
	for i, r := range must(offline.Batch(t.Context(), locations)) {
		expectLeaf(t, r.Frames, r.Err)
		frames, err := offline.Resolve(nil, locations[i])
		expectLeaf(t, frames, err)
		if n := testing.AllocsPerRun(100, func() { offline.Resolve(frames[:0], locations[i]) }); n != 0 {
			t.Errorf("%+v takes %v allocations", locations[i], n)
		}
	}
}

func TestGSYMStandsInForAMissingBinary(t *testing.T) {
	offline := proc.NewOffline(proc.DebugDirs(), proc.Finders(debugfind.Path("", fixture.Path(t, "llvm-gcc5.gsym"))))
	defer offline.Close()
	id, leaf := buildID(t, fixture.ELF(t, "gcc5.elf")), fixture.Mark(t, "gcc5.elf", "leaf")
	frames, err := offline.Resolve(nil, proc.Location{BuildID: id, Addr: leaf})
	expectLeaf(t, frames, err)
	if _, err := offline.Resolve(nil, proc.Location{BuildID: id, Offset: leaf}); !errors.Is(err, objfile.ErrNoLayout) {
		t.Errorf("an offset gave %v", err)
	}
}
